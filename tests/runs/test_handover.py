"""Which runs an exiting process may hand over. tests/production/test_wsgi.py moves a real one."""

import pytest
from django.contrib.auth.models import AnonymousUser

from dddk_django import AgentSession
from dddk_django.models import Turn
from dddk_django.runs.handover import UNCLAIMED_LEASE, claim_run, offer_run
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.session_control import request_stop
from dddk_django.runs.triggers import submit_message
from tests.site.agents import support

CALLER = Caller(support, AnonymousUser(), "en", alias="support")


@pytest.fixture
def session(db):
    return submit_message(AgentSession.objects.named("support"), CALLER, "Hi").session


def test_run_is_claimed_once_and_moves_once(session):
    offer_run(session)
    offered_session = AgentSession.objects.get()
    run = claim_run(offered_session, CALLER)
    assert claim_run(offered_session, CALLER) is None
    offer_run(run.session)
    assert AgentSession.objects.get().lease == run.session.lease != UNCLAIMED_LEASE


def test_run_with_a_pending_tool_call_is_not_offered(session):
    data = {"calls": [{"id": "a", "name": "opening_hours", "arguments": "{}"}], "nonce": "a"}
    Turn.objects.create(session=session, number=2, kind="assistant", data=data)
    AgentSession.objects.update(last_turn=2)
    offer_run(AgentSession.objects.get())
    assert AgentSession.objects.get().lease == session.lease


def test_stop_during_a_handover_ends_the_run(session):
    offer_run(session)
    request_stop(AgentSession.objects.get())
    assert claim_run(AgentSession.objects.get(), CALLER) is None
    assert not AgentSession.objects.get().lease
    assert Turn.objects.get(kind="notice").data["code"] == "stopped"
