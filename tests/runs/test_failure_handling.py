"""Runs under rollbacks, lost leases, and slow or failing tools."""

import time

import pytest
from django.db import transaction

from dddk_django import AgentSession, DddkError, IntentEvent, ToolError
from dddk_django.concurrency.executors import get_server_executors
from dddk_django.models import Owner
from dddk_django.quotas import get_anonymous_tokens_today
from dddk_django.runs import session_control
from dddk_django.runs.recovery import expire_overdue_sessions
from dddk_django.testing import Conversation
from tests.site.agents import cancel_order
from tests.site.models import Order, Product

pytestmark = pytest.mark.database


@pytest.mark.django_db(transaction=True)
def test_approval_is_rejected_inside_an_atomic_block(agent_factory, model, order, customer):
    conversation = Conversation(agent_factory(cancel_order), customer)
    model.will_call("cancel_order", id="12345").will_say("Done.")
    conversation.say("Cancel")
    with transaction.atomic(), pytest.raises(DddkError, match="non_atomic_requests"):
        conversation.approve()
    assert Order.objects.get().cancellations == 0
    assert conversation.approve().text == "Done."


@pytest.mark.django_db(transaction=True)
def test_usage_of_an_aborted_reply_is_recorded(agent_factory, model):
    session = AgentSession.objects.get_open_or_new(Owner(visitor="guest"), "a")
    session.save()
    model.will_hold("So far")
    stream = agent_factory().stream_ask("Hi", session=session)
    next(stream)
    session_control.close_session(AgentSession.objects.get())
    with pytest.raises(DddkError):
        list(stream)
    assert IntentEvent.objects.get(kind="agent_llm_call").payload["estimated"]
    assert get_anonymous_tokens_today() > 0


def test_failed_tool_query_does_not_break_the_callers_transaction(agent_factory, model, products):
    def create_duplicate():
        Product.objects.create(sku="g1", price=1)

    def create_and_raise():
        Product.objects.create(sku="kept", price=1)
        raise ToolError("No.")

    model.will_reply("", ("create_duplicate", {}), ("create_and_raise", {})).will_say("Sorry.")
    assert agent_factory(create_duplicate, create_and_raise).ask("Go") == "Sorry."
    assert "internal error" in model.results[0]
    assert Product.objects.filter(sku="kept").exists()


@pytest.mark.django_db(transaction=True)
def test_slow_sync_tool_under_ask_keeps_its_lease_and_result(agent_factory, model, override_config):
    override_config(LEASE_SECONDS=1.5, LIMITS={"TOOL_SECONDS": 0.1})

    def exceed_lease_duration():
        time.sleep(2)  # Longer than LEASE_SECONDS, so the lease must be renewed meanwhile.
        return get_server_executors().database.submit(expire_overdue_sessions).result()

    model.will_call("exceed_lease_duration").will_say("Done.")
    assert agent_factory(exceed_lease_duration).ask("Go") == "Done."
    assert model.results == ["0"]
