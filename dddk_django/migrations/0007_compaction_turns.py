from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("dddk_django", "0006_portable_schema")]

    operations = [
        migrations.AlterField(
            model_name="turn",
            name="kind",
            field=models.CharField(
                choices=[
                    ("user", "visitor"),
                    ("queued", "queued message"),
                    ("assistant", "agent"),
                    ("tool", "tool result"),
                    ("started", "tool started"),
                    ("wait", "question"),
                    ("surface", "surface"),
                    ("answer", "answer"),
                    ("notice", "notice"),
                    ("staff", "staff"),
                    ("feedback", "feedback"),
                    ("compaction", "compaction"),
                ],
                max_length=16,
                verbose_name="kind",
            ),
        ),
    ]
