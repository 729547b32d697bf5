import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import dddk_django.db.schema
import dddk_django.models.routing


class Migration(migrations.Migration):
    dependencies = [
        ("dddk_django", "0009_rollup_cached_tokens"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="agentsession",
            name="reopenable_until",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.CreateModel(
            name="Case",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting_for_staff", "Waiting for staff"),
                            ("waiting_for_customer", "Waiting for the customer"),
                            ("resolved", "Resolved"),
                        ],
                        default="waiting_for_staff",
                        max_length=24,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("summary", models.TextField(blank=True)),
                ("page_url", models.TextField(blank=True)),
                ("language", models.CharField(blank=True, max_length=35)),
                ("guest_name", models.CharField(blank=True, max_length=100)),
                ("guest_email", models.CharField(blank=True, max_length=254)),
                (
                    "opened_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                ("status_changed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("first_reply_at", models.DateTimeField(blank=True, null=True)),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cases",
                        to="dddk_django.agentsession",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="CaseNote",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField()),
                ("is_from_email_link", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    dddk_django.models.routing.UserForeignKey(
                        blank=True,
                        null=True,
                        on_delete=dddk_django.models.routing.set_null_if_shared,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notes",
                        to="dddk_django.case",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="OutgoingEmail",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=32)),
                ("turn_number", models.PositiveIntegerField()),
                ("due_at", models.DateTimeField(null=True)),
                ("attempt_count", models.PositiveSmallIntegerField(default=0)),
                ("claim", models.CharField(blank=True, max_length=32)),
                ("sent_at", models.DateTimeField(null=True)),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="dddk_django.agentsession",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["status", "status_changed_at"], name="dddk_case_status"),
        ),
        migrations.AddIndex(
            model_name="outgoingemail",
            index=dddk_django.db.schema.PartialIndex(
                condition=models.Q(("due_at__isnull", False)),
                fields=["due_at"],
                name="dddk_email_due",
            ),
        ),
        dddk_django.db.schema.UseBinaryCollation("case"),
        dddk_django.db.schema.UseBinaryCollation("casenote"),
        dddk_django.db.schema.UseBinaryCollation("outgoingemail"),
    ]
