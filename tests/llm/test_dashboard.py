"""The admin shows the cache hit rate and the cost that the server billed."""

import re
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.urls import reverse
from django.utils.html import strip_tags

from dddk_django import TaskAgent, migrations, track
from dddk_django.analytics.aggregation import aggregate_new_events
from dddk_django.models.rollups import Rollup
from dddk_django.testing import Conversation


def test_dashboard_and_transcript_show_cache_use_and_cost(
    start_vendor, override_config, admin_client
):
    server = start_vendor("anthropic")
    prices = {"INPUT": 1_000, "OUTPUT": 0, "CACHED_INPUT": 100, "CACHE_WRITE": 1_250}
    override_config(LLM={"default": server.alias | {"PRICES": prices}})
    for _ in range(2):
        chat = Conversation(TaskAgent(system_prompt="Be brief. " * 600))
        chat.say("Hi")
        chat.say("Bye")

    def get_page_text(url):
        return re.sub(r"\s+", " ", strip_tags(admin_client.get(url).text))

    text = get_page_text(reverse("admin:dddk_django_dashboard"))
    cached_tokens = sum(completion.cached_tokens for completion in server.completions)
    input_tokens = sum(completion.input_tokens for completion in server.completions)
    assert f"Cache hit rate {cached_tokens / input_tokens:.1%}" in text
    assert f"Spend {server.billed_input / 1_000:.2f}" in text
    assert f"Per conversation {server.billed_input / 2_000:.2f}" in text

    text = get_page_text(reverse("admin:dddk_django_agentsession_change", args=[chat.session.pk]))
    assert "Thinking tokens" in text


@pytest.mark.database
def test_migration_sums_the_cached_tokens_of_aggregated_events(db):
    for payload in ({"model": "a", "cached_tokens": 7}, {"cached_tokens": 5}, {"model": "a"}):
        track("agent_llm_call", payload=payload)
    aggregate_new_events()
    track("agent_llm_call", payload={"cached_tokens": 100})
    rows = Rollup.objects.order_by("pk").values_list("cached_tokens", flat=True)
    expected = list(rows.all())
    assert set(expected) == {0, 5, 7, 12}
    Rollup.objects.update(cached_tokens=0)
    [path] = Path(migrations.__file__).parent.glob("*_rollup_cached_tokens.py")
    migration = import_module(f"{migrations.__name__}.{path.stem}")
    migration.sum_cached_tokens(apps, SimpleNamespace(connection=connection))
    assert list(rows.all()) == expected
