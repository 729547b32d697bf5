from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dddk_django", "0003_base_managers"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="rollup",
            name="dddk_tally_cell",
        ),
        migrations.RemoveIndex(
            model_name="rollup",
            name="dddk_tally_rank",
        ),
        migrations.AddField(
            model_name="agentsession",
            name="host",
            field=models.CharField(
                blank=True, db_default="", default="", editable=False, max_length=255
            ),
        ),
        migrations.AddField(
            model_name="agentsession",
            name="site",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                editable=False,
                max_length=255,
                verbose_name="site",
            ),
        ),
        migrations.AddField(
            model_name="intentevent",
            name="site",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                editable=False,
                max_length=255,
                verbose_name="site",
            ),
        ),
        migrations.AddField(
            model_name="rollup",
            name="site",
            field=models.CharField(db_default="", max_length=255),
        ),
        migrations.AddIndex(
            model_name="agentsession",
            index=models.Index(fields=["site", "updated_at"], name="dddk_session_site"),
        ),
        migrations.AddIndex(
            model_name="rollup",
            index=models.Index(
                fields=["parent", "cell", "agent", "site", "topic", "events", "shown"],
                name="dddk_tally_rank",
            ),
        ),
        migrations.AddConstraint(
            model_name="rollup",
            constraint=models.UniqueConstraint(
                fields=("topic", "cell", "agent", "site"), name="dddk_tally_cell"
            ),
        ),
    ]
