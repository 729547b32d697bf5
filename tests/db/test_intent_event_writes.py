import pytest
from django.db import connection

from dddk_django.analytics.aggregation import aggregate_new_events
from dddk_django.models import AgentSession, IntentEvent
from dddk_django.models.rollups import KIND, Topic, get_topic_key

pytestmark = pytest.mark.database


def get_event_counts():
    aggregate_new_events()
    kinds = Topic.objects.filter(parent=get_topic_key((KIND,)))
    return dict(kinds.values_list("text", "events"))


@pytest.fixture
def event(db):
    event = IntentEvent.objects.create(kind="old")
    assert get_event_counts() == {"old": 1}
    return event


@pytest.mark.parametrize("update_fields", [["kind"], ["kind", "tallied"]])
def test_upsert_replaces_the_counts_of_the_stored_event(event, update_fields):
    events = (IntentEvent(pk=pk, kind="new") for pk in (event.pk, event.pk + 100))
    key = ["id"] if connection.features.supports_update_conflicts_with_target else None
    IntentEvent.objects.bulk_create(
        events, update_conflicts=True, update_fields=update_fields, unique_fields=key
    )
    assert get_event_counts() == {"new": 2}


def test_ignored_conflict_keeps_the_counts(event):
    IntentEvent.objects.bulk_create([IntentEvent(pk=event.pk, kind="new")], ignore_conflicts=True)
    assert get_event_counts() == {"old": 1}


def test_bulk_update_replaces_the_counts(event):
    event.kind = "new"
    IntentEvent.objects.bulk_update([event], ["kind"])
    assert get_event_counts() == {"new": 1}


def test_related_manager_updates_the_conversation_count(event):
    session, conversations = (
        AgentSession.objects.named("a"),
        Topic.objects.filter(text="conversations"),
    )
    session.intents.add(event)
    aggregate_new_events()
    assert conversations.get().events == 1
    session.intents.clear()
    aggregate_new_events()
    assert not conversations.exists()
