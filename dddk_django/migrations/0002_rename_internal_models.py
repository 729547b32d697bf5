from django.db import migrations


class Migration(migrations.Migration):
    """Renames three model classes. Their tables keep their names, so no SQL is run."""

    dependencies = [("dddk_django", "0001_initial")]

    operations = [
        migrations.AlterModelTable("Meter", "dddk_django_meter"),
        migrations.AlterModelTable("Tally", "dddk_django_tally"),
        migrations.AlterModelTable("TallyVersion", "dddk_django_tallyversion"),
        migrations.RenameModel("Meter", "QuotaCounter"),
        migrations.RenameModel("Tally", "Rollup"),
        migrations.RenameModel("TallyVersion", "RollupVersion"),
    ]
