"""The stored conversations open in the widget and continue.

Every socket connects with a ticket signed by commit 1501202.
"""

import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from dddk_django.models import AgentSession, Turn, Wait
from tests.upgrade.agents import side_effects, support_agent
from tests.upgrade.database import read_fixture
from tests.upgrade.transcripts import TRANSCRIPT_TEXT, assert_text_in_order
from tests.upgrade.widget import continue_conversation, get_channel_group_name, open_widget

pytestmark = pytest.mark.database

EXPECTED = read_fixture("expected")
# The package adds this sentence to each request. It is not stored.
RELEASED_HAND_BACK_RULE = "Do not escalate the same matter again."
HAND_BACK_RULE = "Escalate the same matter again only if the visitor asks for a person."


@pytest.fixture
def unexpired_deadlines(upgraded_database):
    """Move the stored deadlines, which are all in the past, to one hour from now."""
    deadline = timezone.now() + timedelta(hours=1)
    AgentSession.objects.exclude(deadline=None).update(deadline=deadline)


def open_conversation(name):
    return open_widget(name, **EXPECTED["conversations"][name])


def normalize_history(messages):
    """Sort the keys of JSON within message text, because PostgreSQL's jsonb reorders them."""

    def sort_keys(match):
        return json.dumps(json.loads(match[0]), sort_keys=True)

    return [
        message | {"text": re.sub(r"\{.*\}", sort_keys, message["text"])}
        for message in json.loads(json.dumps(messages))
    ]


async def assert_conversation_continues(widget, model):
    history = await continue_conversation(widget, model)
    expected_history = EXPECTED["histories"][widget.session_name]
    for message in expected_history:
        message["text"] = message["text"].replace(RELEASED_HAND_BACK_RULE, HAND_BACK_RULE)
    assert normalize_history(history) == normalize_history(expected_history)
    session = await widget.get_session()
    last_turn = await session.turns.aget(number=session.last_turn)
    assert (last_turn.kind, last_turn.text, session.waiting_on) == ("assistant", "Continued.", None)


async def test_widget_renders_every_transcript(unexpired_deadlines):
    for name in EXPECTED["conversations"]:
        async with open_conversation(name) as widget:
            assert_text_in_order(widget.first_frame["html"], TRANSCRIPT_TEXT[name])


@pytest.mark.parametrize(
    ("name", "expected_result", "expected_side_effects"),
    [
        ("open_surface", "Happy birthday", []),
        ("open_choice", "Express", []),
        ("open_approval", "Order 3001 is cancelled.", [("cancel_order", "customer", "3001")]),
        ("open_form", "We will call 555-0199.", [("book_callback", "555-0199")]),
        ("open_page", 'Done on "Reorder".', []),
        ("open_reply", "The blue one", []),
        ("open_delegated_approval", 'Done on "Reorder".', []),
    ],
)
async def test_answering_open_wait_resumes_run(
    unexpired_deadlines, model, name, expected_result, expected_side_effects
):
    async with open_conversation(name) as widget:
        assert widget.first_frame["open"] == [(await widget.get_session()).waiting_on]
        await assert_conversation_continues(widget, model)
    assert expected_result in model.requests[0].messages[-1].text
    assert side_effects == expected_side_effects


async def test_new_message_sends_stored_history_to_model(upgraded_database, model):
    for name in EXPECTED["histories"]:
        if not name.startswith("open_"):
            async with open_conversation(name) as widget:
                await assert_conversation_continues(widget, model)
    assert side_effects == []


async def test_answering_pushed_surface_starts_run(upgraded_database, model):
    model.will_say("A grinder it is.")
    async with open_conversation("pushed") as widget:
        await widget.send_answer(turn=max(widget.first_frame["open"]), value="grinder")
        assert (await widget.get_session()).pinned.keys() == {"banner"}
    assert '"value":"grinder"' in model.requests[0].messages[-1].text


def test_python_api_resumes_open_approval(unexpired_deadlines, model):
    model.will_say("It is cancelled.")
    wait = Wait.objects.get(session__name="open_approval")
    assert support_agent.resume(wait, True) == "It is cancelled."
    assert side_effects == [("cancel_order", "customer", "3001")]


async def test_overdue_approval_and_lease_expire_on_connect(upgraded_database, model):
    async with open_conversation("open_approval") as widget:
        assert widget.first_frame["open"] == []
    answer = await Turn.objects.aget(session__name="open_approval", kind="answer")
    assert (answer.data["ended"], side_effects) == ("expired", [])

    model.will_say("Here are the recent orders.")
    async with open_conversation("leased") as widget:
        assert "This reply was interrupted." in widget.first_frame["html"]
        await widget.run_frame("retry")
    assert model.requests[0].messages[-1].text == "List my orders\n\nOnly the recent ones"


async def test_guest_identity_tags_are_unchanged(upgraded_database):
    """A browser discards its unsent messages if the tags differ from those that it stored."""
    async with open_conversation("questions") as widget:
        identity_tags = {key: widget.first_frame[key] for key in ("owner", "adopts")}
    assert identity_tags == EXPECTED["guest_identity_tags"]


def test_channel_group_name_is_unchanged(upgraded_database):
    """Old and new processes must share one group during a rolling deployment."""
    assert get_channel_group_name() == EXPECTED["channel_group"]
