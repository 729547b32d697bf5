"""Invariants of the turn log."""

import contextlib
import random
from collections import Counter

import pytest
from django.utils import timezone

from dddk_django import AgentSession, DddkError, IntentEvent, signals
from dddk_django.conversations.log import write_session
from dddk_django.models import Turn
from dddk_django.models.turn_data import AssistantData, ToolResultData
from dddk_django.runs import session_control
from dddk_django.support import takeover
from dddk_django.testing import Conversation
from tests.site.agents import cancel_order, opening_hours
from tests.site.models import Order

pytestmark = pytest.mark.database
TOOL_CALLS = [
    ("opening_hours", {}),
    ("cancel_order", {"id": "12345"}),
    ("ask_user_choice", {"question": "Which?", "options": ["A", "B"]}),
    ("missing", "{"),
]


@pytest.mark.parametrize("seed", range(8))
def test_random_operations_leave_one_result_per_call_and_one_answer_per_question(
    agent_factory, model, customer, order, admin_user, seed
):
    rng = random.Random(seed)
    for _ in range(200):
        rng.choice(
            [
                lambda: model.will_reply("", *rng.choices(TOOL_CALLS, k=rng.randint(1, 3))),
                lambda: model.will_reply("Hm.", rng.choice(TOOL_CALLS)),
                lambda: model.will_say("Done."),
                lambda: model.will_fail(after="Oh"),
            ]
        )()
    conversation = Conversation(
        agent_factory(cancel_order, opening_hours, allow_present=True), customer
    )
    operations = [
        lambda: conversation.say(rng.choice(["Hello", "a"])),
        lambda: conversation.say("Again"),
        lambda: conversation.pick("B"),
        conversation.approve,
        conversation.dismiss,
        lambda: AgentSession.objects.exclude(deadline=None).update(deadline=timezone.now()),
        lambda: (
            takeover.send_staff_reply(conversation.session, admin_user, "Hi"),
            takeover.hand_back_session(conversation.session, admin_user),
        ),
    ]
    for _ in range(40):
        with contextlib.suppress(DddkError):
            rng.choice(operations)()
    session_control.close_session(AgentSession.objects.get())

    turns = list(Turn.objects.order_by("number"))
    assert [turn.number for turn in turns] == list(range(1, len(turns) + 1))
    replies = [turn.get_data(AssistantData) for turn in turns if turn.kind == "assistant"]
    results = [turn.get_data(ToolResultData) for turn in turns if turn.kind == "tool"]
    call_ids = [call.id for reply in replies for call in reply.calls]
    assert call_ids == [result.call_id for result in results]
    event_counts = Counter(IntentEvent.objects.values_list("kind", flat=True))
    assert event_counts["agent_asked"] == event_counts["agent_answered"]
    assert (
        event_counts["agent_run_started"]
        == event_counts["agent_run_completed"] + event_counts["agent_run_stopped"]
    )
    assert (
        Order.objects.get().cancellations == IntentEvent.objects.filter(answer="approved").count()
    )


def test_write_through_a_stale_session_appends_after_newer_turns(db):
    stale_session = AgentSession.objects.named("a")
    for text in ("first", "second"):
        write_session(stale_session, lambda change, text=text: change.append_turn("user", text))
    assert list(Turn.objects.values_list("number", "text")) == [(1, "first"), (2, "second")]


def test_intent_signal_is_sent_after_commit_and_ignores_receiver_errors(
    agent_factory, model, django_capture_on_commit_callbacks, override_config
):
    override_config(LLM={"default": {"MODEL": "m", "PRICES": {"INPUT": 2, "OUTPUT": "10"}}})
    received_events = []

    def record_event_and_raise(event, **kwargs):
        received_events.append(event)
        raise RuntimeError

    signals.intent_recorded.connect(record_event_and_raise)
    model.will_say("Fine.")
    with django_capture_on_commit_callbacks(execute=True):
        assert agent_factory().ask("Hi") == "Fine."
        assert received_events == []
    assert received_events == list(IntentEvent.objects.order_by("pk"))
    assert received_events[1].payload["cost"] == "0.0004"
