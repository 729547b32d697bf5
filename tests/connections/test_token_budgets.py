"""Each owner's daily token budget, which is checked before every model call."""

import pytest
from asgiref.sync import sync_to_async

from dddk_django import AgentSession, llm, tool
from dddk_django.errors import TokenBudgetExceeded
from dddk_django.models import Turn
from tests.client import Visitor
from tests.site.agents import opening_hours, support

pytestmark = pytest.mark.database


async def test_one_guest_cannot_exhaust_the_shared_budget(live_url, visitor, model, monkeypatch):
    monkeypatch.setattr("dddk_django.testing.model._USAGE", llm.Usage(1_000_000, 0))
    model.otherwise = "Fine."
    for client in (visitor, await sync_to_async(Visitor)(live_url)):
        async with client.open_tab() as tab:
            assert await tab.send_message("Hi") is None
            await tab.wait_for_reply("Fine.")
            assert "today's limit" in await tab.send_message("Again")


@pytest.mark.parametrize(
    ("client_name", "setting", "expected_text"),
    [
        ("visitor", "TOKENS_PER_GUEST_PER_DAY", "Please sign in."),
        ("authenticated_visitor", "TOKENS_PER_USER_PER_DAY", "try again tomorrow"),
    ],
)
async def test_run_ends_in_the_round_that_exceeds_the_budget(
    visitor, authenticated_visitor, model, override_config, client_name, setting, expected_text
):
    override_config(LIMITS={setting: 200})
    model.will_call("opening_hours").will_call("opening_hours").will_say("Not requested.")
    async with (visitor if client_name == "visitor" else authenticated_visitor).open_tab() as tab:
        await tab.send_message("Hi")
        await tab.wait_for_reply(expected_text)
        assert not any(frame.get("retry") for frame in tab.frames)
        assert expected_text in await tab.send_message("Again")
    kinds = [turn.kind async for turn in Turn.objects.order_by("number")]
    assert kinds == ["user", "assistant", "tool", "assistant", "tool", "notice"]


async def test_queued_message_is_checked_when_its_run_starts(visitor, model, override_config):
    override_config(LIMITS={"TOKENS_PER_GUEST_PER_DAY": 100})
    gate = model.will_hold("Thinking")
    async with visitor.open_tab() as tab:
        await tab.send_message("First")
        assert await tab.send_message("Second") is None
        gate.set()
        await tab.wait_for_reply("limit for guests")
    assert len(model.requests) == 1


@pytest.mark.parametrize("action", ["dismiss", "decline", "type"])
async def test_cancellation_succeeds_with_an_exhausted_budget(
    visitor, model, override_config, monkeypatch, action
):
    @tool(confirm=True)
    def delete_cart():
        """Delete the cart."""

    monkeypatch.setattr(support, "tools", {**support.tools, "delete_cart": delete_cart})
    override_config(LIMITS={"TOKENS_PER_GUEST_PER_DAY": 100})
    model.will_call("callback_form" if action == "dismiss" else "delete_cart")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hi")
        await tab.wait_for_reply("Phone" if action == "dismiss" else "Decline")
        number = (await Turn.objects.aget(kind="wait")).number
        if action == "dismiss":
            assert await tab.send_answer(number, cancelled=True) is None
        elif action == "decline":
            assert "limit" in await tab.send_answer(number, "approve")
            assert await tab.send_answer(number, "decline") is None
        else:
            assert await tab.send_message("Decline") is None
        await tab.wait_for_reply("limit for guests")
    assert len(model.requests) == 1
    assert (await AgentSession.objects.aget()).waiting_on is None


def test_python_api_charges_the_user_but_not_the_server(
    agent_factory, model, customer, override_config
):
    override_config(LIMITS={"TOKENS_PER_USER_PER_DAY": 100, "ANONYMOUS_TOKENS_PER_DAY": 100})
    agent, session = agent_factory(opening_hours), AgentSession.objects.named("a", customer)
    model.will_call("opening_hours").otherwise = "Fine."
    with pytest.raises(TokenBudgetExceeded, match="tomorrow"):
        agent.ask("Hi", session=session)
    assert [agent.ask("Hi"), agent.ask("Hi")] == ["Fine.", "Fine."]
    override_config(LIMITS={})
    assert agent.ask("Again", session=session) == "Fine."
