from typing import Any

from django.db import migrations, models

from dddk_django.db.schema import PartialIndex, UseBinaryCollation
from dddk_django.sites.tenants import has_tenant_users

TEXT_MODELS = ["AgentSession", "IntentEvent", "Lexicon", "OpenSocket", "QuotaCounter", "Rollup"]
TEXT_MODELS += ["Topic", "TransportBuffer", "Turn"]


def replace_index(model_name: str, name: str, field: str, **lookup: Any) -> list[Any]:
    index = PartialIndex(fields=[field], name=name, condition=models.Q(**lookup))
    return [migrations.RemoveIndex(model_name, name), migrations.AddIndex(model_name, index)]


def drop_user_constraints(apps: Any, schema_editor: Any) -> None:
    """Version 0.1.0 referenced the public schema's user table, which lacks the tenants' users."""
    if not has_tenant_users():
        return
    connection, quote_name = schema_editor.connection, schema_editor.quote_name
    table = apps.get_model("dddk_django", "AgentSession")._meta.db_table
    with connection.cursor() as cursor:
        constraints = connection.introspection.get_constraints(cursor, table)
    for name, constraint in constraints.items():
        if constraint["foreign_key"]:
            sql = f"ALTER TABLE {quote_name(table)} DROP CONSTRAINT {quote_name(name)}"
            schema_editor.execute(sql)


class Migration(migrations.Migration):
    dependencies = [("dddk_django", "0005_transport_buffer")]

    operations = [
        migrations.SeparateDatabaseAndState(  # The existing indexes serve on every vendor.
            state_operations=[
                *replace_index("agentsession", "dddk_deadline", "deadline", deadline__isnull=False),
                *replace_index(
                    "agentsession", "dddk_escalated_at", "escalated_at", escalated_at__isnull=False
                ),
                *replace_index("agentsession", "dddk_staff", "staff", staff__isnull=False),
                *replace_index("intentevent", "dddk_intent_first", "session", tallied=2),
            ]
        ),
        *replace_index("intentevent", "dddk_intent_new", "created_at", tallied=0),
        *map(UseBinaryCollation, TEXT_MODELS),
        migrations.RunPython(drop_user_constraints, migrations.RunPython.noop),
    ]
