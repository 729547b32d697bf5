from django.db import migrations, models

import dddk_django.db.vectors
from dddk_django.db.schema import UseBinaryCollation


class Migration(migrations.Migration):
    dependencies = [
        ("dddk_django", "0007_compaction_turns"),
    ]

    operations = [
        migrations.CreateModel(
            name="KnowledgeAnswer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("question", models.CharField(max_length=255, verbose_name="question")),
                ("answer", models.TextField(verbose_name="answer")),
                (
                    "url",
                    models.CharField(
                        blank=True,
                        help_text="The page that a citation opens.",
                        max_length=2000,
                        verbose_name="link",
                    ),
                ),
                ("knowledge_base", models.CharField(max_length=100, verbose_name="knowledge base")),
                ("language", models.CharField(blank=True, max_length=35, verbose_name="language")),
                ("site", models.CharField(blank=True, max_length=255, verbose_name="site")),
                ("is_published", models.BooleanField(default=True, verbose_name="published")),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="last changed")),
            ],
            options={
                "verbose_name": "help answer",
                "verbose_name_plural": "help answers",
            },
        ),
        migrations.CreateModel(
            name="KnowledgeIndex",
            fields=[
                ("key", models.BigIntegerField(primary_key=True, serialize=False)),
                ("revision", models.BigIntegerField(default=0)),
                ("signature", models.BigIntegerField(default=0)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Passage",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("index_key", models.BigIntegerField()),
                ("item_key", models.BigIntegerField()),
                ("document_key", models.BigIntegerField(db_index=True)),
                ("fingerprint", models.BigIntegerField()),
                ("source", models.TextField()),
                ("item_id", models.TextField()),
                ("document_id", models.TextField()),
                ("title", models.TextField()),
                ("url", models.TextField()),
                ("text", models.TextField()),
                ("site", models.TextField()),
                ("language", models.TextField()),
                ("analyzer", models.TextField()),
                ("terms", models.BinaryField()),
                ("embedding", dddk_django.db.vectors.VectorField(null=True)),
                ("embedding_key", models.BigIntegerField(default=0)),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        fields=["index_key", "embedding_key", "id"], name="dddk_passage_state"
                    ),
                    models.Index(fields=["item_key"], name="dddk_passage_item"),
                ],
            },
        ),
        UseBinaryCollation("KnowledgeAnswer"),
        UseBinaryCollation("Passage"),
    ]
