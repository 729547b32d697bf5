from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("shop", "0002_refunds"),
    ]

    operations = [
        migrations.AddField(
            model_name="returnrequest",
            name="photo",
            field=models.ImageField(blank=True, upload_to="returns", verbose_name="photo"),
        ),
    ]
