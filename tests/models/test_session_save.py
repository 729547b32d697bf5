"""`AgentSession.save()` writes only the fields that were changed on the instance."""

from copy import copy

import pytest
from django.utils import timezone

from dddk_django import AgentSession


@pytest.fixture
def session(db):
    return AgentSession.objects.named("support")


def get_stored_value(field_name):
    return AgentSession.objects.values_list(field_name, flat=True).get()


@pytest.mark.parametrize(
    "load_session",
    [
        lambda created: created,
        lambda created: AgentSession.objects.get(),
        lambda created: AgentSession.objects.only("title", "staff").get(),
    ],
    ids=["created", "loaded", "deferred"],
)
def test_stale_save_keeps_concurrent_changes(session, customer, load_session):
    stale_session, now = load_session(session), timezone.now()
    assert stale_session.visitor == ""  # Loads the field if it is deferred.
    changes = {"staff": customer.pk, "user": customer.pk, "visitor": "v"}
    changes |= {"escalated_at": now, "closed_at": now}
    AgentSession.objects.update(**changes)
    stale_session.title = "Important"
    stale_session.save()
    assert AgentSession.objects.values("title", *changes).get() == changes | {"title": "Important"}


def test_assigned_deferred_field_is_saved(session):
    deferred_session = AgentSession.objects.only("name").get()
    deferred_session.title = "Important"
    deferred_session.save()
    assert get_stored_value("title") == "Important"


@pytest.mark.django_db(transaction=True)
def test_second_save_does_not_repeat_the_first(session):
    session.title = "First"
    session.save()
    AgentSession.objects.update(title="Concurrent")
    session.save()
    assert get_stored_value("title") == "Concurrent"
    session.title = ""
    session.save()
    assert get_stored_value("title") == ""


@pytest.mark.parametrize("fields", [None, ["staff"], ["staff_id"]])
def test_refreshed_field_is_not_saved(session, customer, fields):
    AgentSession.objects.update(staff=customer)
    session.refresh_from_db(fields=fields)
    AgentSession.objects.update(staff=None)
    session.save()
    assert get_stored_value("staff") is None


@pytest.mark.django_db(transaction=True)
def test_partial_refresh_and_partial_save_keep_other_changes_pending(session):
    session.title, session.agent = "Important", "sales"
    session.refresh_from_db(fields=["staff"])
    session.save(update_fields=["agent"])
    assert (get_stored_value("title"), get_stored_value("agent")) == ("", "sales")
    AgentSession.objects.update(agent="billing")
    session.save()
    assert (get_stored_value("title"), get_stored_value("agent")) == ("Important", "billing")


def test_update_fields_writes_an_unchanged_field(session, customer):
    AgentSession.objects.update(staff=customer)
    session.save(update_fields=["staff"])
    assert get_stored_value("staff") is None


def test_json_run_state_is_saved_only_through_update_fields(session):
    session.queued.append(1)
    session.save()
    assert get_stored_value("queued") == []
    session.save(update_fields=["queued"])
    assert get_stored_value("queued") == [1]


def test_saving_a_copy_keeps_the_change_pending_on_the_original(session):
    session.title = "Important"
    copy(session).save()
    AgentSession.objects.update(title="")
    session.save()
    assert get_stored_value("title") == "Important"


def test_save_in_a_tool_does_not_repeat_the_writes_of_the_run(session, agent_factory, model):
    def save_session(ctx) -> None:
        AgentSession.objects.update(title="Concurrent")
        ctx.agent_session.save()

    model.will_call("save_session").will_say("Done.")
    agent_factory(save_session).ask("First message", session=session)
    assert model.results == ["null"]
    assert get_stored_value("title") == "Concurrent"
