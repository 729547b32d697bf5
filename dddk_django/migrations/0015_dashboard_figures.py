from django.db import migrations, models

from dddk_django.db.schema import PartialIndex, ReplaceIndex, UseBinaryCollation


class Migration(migrations.Migration):
    dependencies = [
        ("dddk_django", "0014_attachments"),
    ]

    operations = [
        migrations.CreateModel(
            name="EventLexicon",
            fields=[
                ("block", models.BigIntegerField(primary_key=True, serialize=False)),
                ("texts", models.TextField()),
                ("labels", models.TextField()),
                ("masks", models.TextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="FirstReply",
            fields=[],
            options={
                "verbose_name": "first staff replies",
                "verbose_name_plural": "first staff replies",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("dddk_django.case",),
        ),
        migrations.CreateModel(
            name="ReplyReview",
            fields=[],
            options={
                "verbose_name": "review queue",
                "verbose_name_plural": "review queue",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("dddk_django.intentevent",),
        ),
        migrations.AddField(
            model_name="intentevent",
            name="counted_at",
            field=models.DateTimeField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="intentevent",
            name="labels",
            field=models.TextField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="intentevent",
            name="tags",
            field=models.TextField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="rollup",
            name="unanswered",
            field=models.BigIntegerField(db_default=0),
        ),
        # The stored rollups get format 0, so the next aggregation rebuilds them.
        migrations.AddField(
            model_name="rollupversion",
            name="format",
            field=models.PositiveSmallIntegerField(default=0),
        ),
        migrations.AddIndex(
            model_name="intentevent",
            index=PartialIndex(
                condition=models.Q(("counted_at__isnull", False)),
                fields=["counted_at"],
                name="dddk_intent_counted",
            ),
        ),
        ReplaceIndex(
            model_name="intentevent",
            index=PartialIndex(
                condition=models.Q(("tallied", 2)),
                fields=["session", "created_at", "agent", "site"],
                name="dddk_intent_first",
            ),
        ),
        UseBinaryCollation("IntentEvent"),
        UseBinaryCollation("EventLexicon"),
    ]
