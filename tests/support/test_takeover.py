import pytest

from dddk_django import AgentSession, DddkError, escalate_to_human, signals
from dddk_django.models import Turn
from dddk_django.support import takeover
from dddk_django.testing import Conversation

pytestmark = pytest.mark.database


def test_takeover_discards_the_streaming_reply_and_blocks_the_agent(
    agent_factory, model, admin_user, transactional_db
):
    session = AgentSession.objects.named("a")
    agent = agent_factory(session=session)
    gate = model.will_hold("I think", " you should")
    model.will_say("Welcome back.")
    stream = agent.stream_ask("Help")
    next(stream)
    takeover.send_staff_reply(session, admin_user, "I have refunded you.")
    gate.set()
    with pytest.raises(DddkError, match="taken over"):
        list(stream)
    with pytest.raises(DddkError, match="taken over"):
        agent.ask("Hello?")
    assert not Turn.objects.filter(kind="assistant").exists()
    takeover.hand_back_session(session, admin_user)
    agent.ask("Thanks")
    assert "I have refunded you." in model.requests[-1].messages[-2].text


def test_escalated_signal_is_sent_once_for_each_case(
    agent_factory, model, admin_user, transactional_db
):
    reasons = []

    def record_reason(reason, **kwargs):
        reasons.append(reason)

    signals.escalated.connect(record_reason)
    conversation = Conversation(agent_factory(escalate_to_human))
    for reason in ("Wants a refund", "Something else", "wants a REFUND"):
        model.will_call("escalate_to_human", reason=reason).will_say("Right.")
    conversation.say("A person, please")
    conversation.say("Hello?")
    takeover.hand_back_session(conversation.session, admin_user)
    assert AgentSession.objects.get().escalated_at is None
    conversation.say("A person again, please")
    assert reasons == ["Wants a refund", "wants a REFUND"]
    assert not Turn.objects.filter(kind="tool", data__ok=False).exists()
    cases = conversation.session.cases.order_by("pk").values_list("reason", "status")
    assert list(cases) == [("Wants a refund", "resolved"), ("wants a REFUND", "waiting_for_staff")]


@pytest.mark.django_db(transaction=True)
def test_takeover_during_a_tool_call_keeps_the_call_in_the_log(agent_factory, model, admin_user):
    def refund_order(ctx):
        takeover.take_over_session(ctx.agent_session, admin_user)

    model.will_call("refund_order")
    with pytest.raises(DddkError, match="taken over"):
        agent_factory(refund_order).ask("Refund me")
    assert Turn.objects.get(kind="assistant").typed_data.calls[0].name == "refund_order"
    assert "unknown" in Turn.objects.get(kind="tool").text
