from collections import Counter

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

# These functions define the stored keys, so they never change.
from dddk_django.analytics.time_cells import get_cell, get_slot, get_spans
from dddk_django.models.rollups import get_topic_key

LLM_CALLS = ("kind", "agent_llm_call")
PENDING = 0
MAX_AMOUNT = 10**11


def sum_cached_tokens(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Fill the new column from the events that the rollups already include."""
    rollups, events = (
        apps.get_model("dddk_django", name)._base_manager.using(schema_editor.connection.alias)
        for name in ("Rollup", "IntentEvent")
    )
    calls = events.filter(kind=LLM_CALLS[1]).exclude(tallied=PENDING)
    rows = calls.values_list("payload", "created_at", "agent", "site")
    sums = Counter[tuple[tuple[str, ...], int, str, str]]()
    for payload, created_at, agent, site in rows.iterator():
        token_count = payload.get("cached_tokens") if isinstance(payload, dict) else None
        if isinstance(token_count, int) and 0 < token_count < MAX_AMOUNT:
            model = payload.get("model")
            for path in (LLM_CALLS, (*LLM_CALLS, model if isinstance(model, str) else "")):
                for span in get_spans(len(path)):
                    sums[path, get_cell(get_slot(created_at), span), agent, site] += token_count
    for (topic_path, cell, agent, site), token_count in sums.items():
        rollup = rollups.filter(topic=get_topic_key(topic_path), cell=cell, agent=agent, site=site)
        rollup.update(cached_tokens=token_count)


class Migration(migrations.Migration):
    dependencies = [("dddk_django", "0008_knowledge")]

    operations = [
        migrations.AddField(
            model_name="rollup",
            name="cached_tokens",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.RunPython(sum_cached_tokens, migrations.RunPython.noop),
    ]
