import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import dddk_django.models.routing
from dddk_django.db.schema import UseBinaryCollation


class Migration(migrations.Migration):
    dependencies = [
        ("dddk_django", "0013_staff_approvals"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="FileChunk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(db_index=True, max_length=255)),
                ("content", models.BinaryField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("turn_number", models.PositiveIntegerField(null=True)),
                ("visitor", models.CharField(blank=True, max_length=32)),
                ("site", models.CharField(blank=True, max_length=255)),
                ("is_from_staff", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("name", models.CharField(max_length=255)),
                ("content_type", models.CharField(max_length=100)),
                ("size", models.PositiveBigIntegerField()),
                ("width", models.PositiveIntegerField(default=0)),
                ("height", models.PositiveIntegerField(default=0)),
                ("page_count", models.PositiveIntegerField(default=0)),
                ("storage_alias", models.CharField(blank=True, max_length=100)),
                ("path", models.CharField(max_length=255)),
                ("preview_path", models.CharField(blank=True, max_length=255)),
                ("encryption_key", models.CharField(blank=True, max_length=64)),
                (
                    "session",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attachments",
                        to="dddk_django.agentsession",
                    ),
                ),
                (
                    "uploader",
                    dddk_django.models.routing.UserForeignKey(
                        null=True,
                        on_delete=dddk_django.models.routing.cascade_if_shared,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "attachment",
                "verbose_name_plural": "attachments",
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        UseBinaryCollation("FileChunk"),
        UseBinaryCollation("Attachment"),
    ]
