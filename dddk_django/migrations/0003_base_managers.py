from django.conf import settings
from django.db import migrations

from dddk_django.models import routing


class Migration(migrations.Migration):
    dependencies = [
        ("dddk_django", "0002_rename_internal_models"),
    ]

    operations = [
        # A database that has the user table keeps its constraints, so the schema is unchanged.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name="agentsession",
                    name="staff",
                    field=routing.UserForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=routing.set_null_if_shared,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="taken over by",
                    ),
                ),
                migrations.AlterField(
                    model_name="agentsession",
                    name="user",
                    field=routing.UserForeignKey(
                        blank=True,
                        null=True,
                        on_delete=routing.cascade_if_shared,
                        related_name="agent_sessions",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ]
        ),
        migrations.AlterModelOptions(
            name="agentsession",
            options={
                "base_manager_name": "objects",
                "permissions": [
                    ("take_over_agentsession", "Can take over and reply to conversations")
                ],
                "verbose_name": "conversation",
                "verbose_name_plural": "conversations",
            },
        ),
        migrations.AlterModelOptions(
            name="intentevent",
            options={
                "base_manager_name": "objects",
                "verbose_name": "intent event",
                "verbose_name_plural": "intent events",
            },
        ),
        migrations.AlterModelOptions(
            name="turn",
            options={
                "base_manager_name": "objects",
                "verbose_name": "turn",
                "verbose_name_plural": "turns",
            },
        ),
    ]
