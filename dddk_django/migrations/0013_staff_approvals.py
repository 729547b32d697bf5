import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import dddk_django.db.schema


class Migration(migrations.Migration):
    dependencies = [
        ("dddk_django", "0012_read_position"),
    ]

    operations = [
        migrations.CreateModel(
            name="StaffApproval",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("turn_number", models.PositiveIntegerField()),
                ("permission", models.CharField(max_length=255)),
                ("call_digest", models.CharField(max_length=64)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting for approval"),
                            ("deferred", "Approved, not run yet"),
                            ("running", "Approved, running"),
                            ("succeeded", "Approved and done"),
                            ("failed", "Approved, but failed"),
                            ("unknown", "Approved, outcome unknown"),
                            ("declined", "Declined by staff"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("status_changed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("approver_id", models.CharField(blank=True, max_length=255)),
                ("approver_name", models.CharField(blank=True, max_length=255)),
                ("decided_at", models.DateTimeField(blank=True, null=True)),
                ("outcome", models.TextField(blank=True)),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="staff_approvals",
                        to="dddk_django.agentsession",
                    ),
                ),
            ],
            options={
                "verbose_name": "staff approval",
                "verbose_name_plural": "staff approvals",
                "default_permissions": (),
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(
                        fields=["status", "status_changed_at"], name="dddk_approval_status"
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("session", "turn_number"), name="dddk_approval_turn"
                    )
                ],
            },
        ),
        dddk_django.db.schema.UseBinaryCollation("staffapproval"),
    ]
