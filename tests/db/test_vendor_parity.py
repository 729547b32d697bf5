"""Each database compares, stores and locks in the same way."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.apps import apps
from django.core import checks
from django.db import NotSupportedError, connection, connections, models, transaction

from dddk_django import AgentSession, track
from dddk_django.analytics.aggregation import aggregate_new_events
from dddk_django.analytics.queries import RollupQuery
from dddk_django.analytics.scope import ReportScope
from dddk_django.conversations.log import write_session
from dddk_django.models import Turn
from dddk_django.models.quotas import QuotaCounter
from dddk_django.models.rollups import KIND
from dddk_django.pieces import Text
from dddk_django.quotas import try_consume_rate_limit

pytestmark = pytest.mark.database
SIMILAR_STRINGS = ["help", "Help", "hélp", "help ", "help🙂", "help🎁"]


def test_similar_names_are_distinct_sessions(customer):
    sessions = [AgentSession.objects.named(name, customer) for name in SIMILAR_STRINGS]
    assert [AgentSession.objects.get(pk=s.pk).name for s in sessions] == SIMILAR_STRINGS


def test_similar_idempotency_keys_are_distinct(db):
    def append_turns(change):
        for key in SIMILAR_STRINGS:
            change.append_turn(Turn.Kind.USER, key, once=key)

    write_session(AgentSession.objects.named("a"), append_turns)
    assert [Turn.objects.get(once=key).text for key in SIMILAR_STRINGS] == SIMILAR_STRINGS


def test_similar_agents_have_distinct_rollups(db):
    for agent in SIMILAR_STRINGS:
        track("visit", agent=agent)
    aggregate_new_events()
    for agent in SIMILAR_STRINGS:
        totals = RollupQuery(ReportScope.from_day_count(2, agent)).get_totals([(KIND, "visit")])
        assert totals[KIND, "visit"].events == 1


def test_no_text_column_has_the_default_mysql_collation(db):
    """A migration that adds a text field needs `UseBinaryCollation`."""
    collations = {}
    for model in apps.get_app_config("dddk_django").get_models():
        with connection.cursor() as cursor:
            columns = connection.introspection.get_table_description(cursor, model._meta.db_table)
        fields = model._meta.local_concrete_fields
        names = {f.column for f in fields if isinstance(f, models.CharField | models.TextField)}
        collations |= {(model, c.name): c.collation or "" for c in columns if c.name in names}
    is_binary = connection.vendor == "mysql"
    assert collations
    assert [key for key, name in collations.items() if name.endswith("_bin") != is_binary] == []


def test_deeply_nested_json_is_stored(db):
    payload = json.loads('{"a":' * 60 + "1" + "}" * 60)
    event = track("nested", payload=payload)
    event.refresh_from_db()
    assert event.payload == payload


def test_presented_turn_has_a_key_if_bulk_insert_returns_none(db, monkeypatch):
    monkeypatch.setattr(type(connection.features), "can_return_rows_from_bulk_insert", False)
    turn = AgentSession.objects.named("a").present(Text(text="Hello"))
    assert turn.pk == Turn.objects.get().pk


def test_transactions_that_create_one_counter_do_not_deadlock(transactional_db):
    barrier = threading.Barrier(4)

    def consume_rate_limits(_index):
        try:
            for round_number in range(10):
                barrier.wait(30)
                with transaction.atomic():
                    assert try_consume_rate_limit(f"round-{round_number}", 100)
        except BaseException:
            barrier.abort()
            raise
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(consume_rate_limits, range(4)))
    assert sum(QuotaCounter.objects.values_list("amount", flat=True)) == 40


def test_model_checks_report_nothing(db):
    configs = [apps.get_app_config("dddk_django")]
    assert checks.run_checks(configs, tags=[checks.Tags.models], databases=["default"]) == []


def test_unknown_vendor_is_named_in_the_error(db, monkeypatch):
    monkeypatch.setattr(connections["default"], "vendor", "oracle")
    with pytest.raises(NotSupportedError, match="vendor 'oracle'"):
        aggregate_new_events()
