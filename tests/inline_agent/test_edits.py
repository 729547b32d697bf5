"""Edit requests over a WebSocket."""

import pytest
from asgiref.sync import sync_to_async

from dddk_django import AgentSession, IntentEvent, quotas
from dddk_django.models import Intent, Turn
from tests.client import wait_until

pytestmark = pytest.mark.database


async def request_edit(tab, text="teh cat", action="fix", **fields):
    """Return the edited text, or the reason for the refusal."""
    if refusal := await tab.send_frame("edit", text=text, action=action, **fields):
        return refusal
    await tab.wait_for_frame(lambda frame: frame is tab.frames[-1])
    final_frame = await tab.wait_for_frame(lambda frame: "edited" in frame or "refused" in frame)
    return final_frame.get("edited") or final_frame["refused"]


def get_llm_call_events():
    return list(IntentEvent.objects.filter(kind=Intent.LLM_CALL))


async def test_edit_streams_and_stores_its_cost_but_no_text(staff_visitor, model):
    gate = model.will_hold("the ", "cat")
    async with staff_visitor.open_tab(agent="editor") as tab:
        assert await tab.send_frame("edit", text="teh cat", action="fix") is None
        assert await tab.wait_for_frame(lambda frame: "delta" in frame) == {"delta": "the "}
        gate.set()
        assert await tab.wait_for_frame(lambda frame: "edited" in frame) == {"edited": "the cat"}
    assert "House style for ada." in model.requests[0].system
    assert not await AgentSession.objects.aexists() and not await Turn.objects.aexists()
    (event,) = [row async for row in IntentEvent.objects.values()]
    assert (event["kind"], event["agent"]) == (Intent.LLM_CALL, "editor")
    assert float(event["payload"]["cost"]) == 0.0002  # From the PRICES of the "cheap" alias.
    assert "cat" not in str(event.values())


async def test_edit_request_contains_no_earlier_edit(staff_visitor, model):
    model.will_say("First.").will_say("Second.")
    async with staff_visitor.open_tab(agent="editor") as tab:
        assert await request_edit(tab, "private") == "First."
        assert await request_edit(tab, "other", "tone", choice="friendly") == "Second."
    (message,) = model.requests[1].messages
    assert "other" in message.text and "tone friendly" in message.text
    assert "private" not in repr(model.requests[1]) and "First" not in repr(model.requests[1])


async def test_editing_is_staff_only_by_default(visitor, authenticated_visitor, model):
    for client in (visitor, authenticated_visitor):
        async with client.open_tab(agent="editor") as tab:
            assert await tab.wait_for_close() == 4403
    async with authenticated_visitor.open_tab() as tab:
        assert await request_edit(tab) == "That is no longer available."
    assert model.requests == []


async def test_inline_agent_refuses_chat_messages(visitor, model):
    async with visitor.open_tab(agent="public") as tab:
        assert await tab.send_message("Write my essay") == "This chat is not available to you."
    assert model.requests == [] and not await AgentSession.objects.aexists()


@pytest.mark.parametrize(
    ("agent", "fields", "expected"),
    [
        ("editor", {"text": " \n"}, "select some text"),
        ("editor", {"text": "x" * 8_001}, "at most 8,000 characters"),
        ("editor", {"action": "instruction"}, "say what to change"),
        ("editor", {"action": "instruction", "instruction": "x" * 501}, "too long"),
        ("editor", {"action": "tone", "choice": "a sonnet"}, "no longer available"),
        ("editor", {"action": "unknown"}, "no longer available"),
        ("public", {"action": "instruction", "instruction": "Rhyme"}, "no longer available"),
    ],
)
async def test_invalid_request_is_refused_without_a_model_call(
    staff_visitor, model, agent, fields, expected
):
    async with staff_visitor.open_tab(agent=agent) as tab:
        assert expected in await request_edit(tab, **fields)
    assert model.requests == []


async def test_edits_and_messages_share_the_rate_limit(
    staff_visitor, model, override_config, monkeypatch
):
    override_config(LIMITS={"MESSAGES_PER_MINUTE": 2})
    now = quotas.timezone.now()
    monkeypatch.setattr(quotas.timezone, "now", lambda: now)
    model.otherwise = "Fine."
    async with staff_visitor.open_tab() as chat_tab, staff_visitor.open_tab(agent="editor") as tab:
        await chat_tab.send_message("Hello")
        await chat_tab.wait_for_text("Fine.")
        assert await request_edit(tab) == "Fine."
        assert "very quickly" in await request_edit(tab)
    assert [turn.text async for turn in Turn.objects.order_by("number")] == ["Hello", "Fine."]


async def test_anonymous_edit_counts_against_the_anonymous_token_budget(
    visitor, model, override_config
):
    override_config(LIMITS={"ANONYMOUS_TOKENS_PER_DAY": 100})
    model.will_say("the cat")
    async with visitor.open_tab(agent="public") as tab:
        assert await request_edit(tab) == "the cat"
        assert await sync_to_async(quotas.get_anonymous_tokens_today)() == 120
        assert "today's limit" in await request_edit(tab)


async def test_disconnect_cancels_the_model_call_and_records_usage(staff_visitor, model):
    model.will_hold("the ")
    async with staff_visitor.open_tab(agent="editor") as tab:
        await tab.send_frame("edit", text="teh cat", action="fix")
        await tab.wait_for_frame(lambda frame: "delta" in frame)
    (event,) = await wait_until(get_llm_call_events)
    assert event.payload["ok"] is False and event.payload["input_tokens"] > 0


async def test_failed_or_empty_reply_is_reported_as_an_error(staff_visitor, model):
    model.will_fail(after="the").will_say(" ")
    async with staff_visitor.open_tab(agent="editor") as tab:
        assert "went wrong" in await request_edit(tab)
        assert "went wrong" in await request_edit(tab)
