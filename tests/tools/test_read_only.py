import asyncio
import threading

import pytest

from dddk_django import AgentSession, LLMError, ToolError, ask_visitor, tool
from dddk_django.errors import TokenBudgetExceeded
from dddk_django.models import Turn
from dddk_django.pieces import ChoiceList, OptionGroup, Text
from dddk_django.testing import Conversation
from tests.client import TIMEOUT_SECONDS, wait_until
from tests.site.agents import opening_hours, support

pytestmark = pytest.mark.database


def build_barrier_tool(call_count):
    """Return a tool that succeeds only if `call_count` calls run at the same time."""
    barrier = threading.Barrier(call_count, timeout=TIMEOUT_SECONDS)

    @tool(read_only=True)
    def check_stock(index: int) -> str:
        barrier.wait()
        if index == 2:
            raise ToolError("Closed.")
        return f"Stock {index}"

    return check_stock


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("is_async", [False, True])
def test_consecutive_read_only_calls_run_concurrently(agent_factory, model, is_async):
    def reserve_stock() -> int:
        return Turn.objects.filter(kind="tool").count()

    calls = [("check_stock", {"index": index}) for index in range(4)]
    model.will_reply("", *calls, ("reserve_stock", {}), *calls).will_say("Done.")
    agent = agent_factory(build_barrier_tool(4), reserve_stock)
    assert (asyncio.run(agent.aask("Go")) if is_async else agent.ask("Go")) == "Done."
    results = ["Stock 0", "Stock 1", '{"error":"Closed."}', "Stock 3"]
    assert model.results == [*results, "4", *results]


def test_read_only_calls_see_the_callers_transaction_and_no_earlier_commit(agent_factory, model):
    @tool(read_only=True)
    def list_kinds() -> list[str]:
        return list(Turn.objects.values_list("kind", flat=True))

    model.will_reply("", ("list_kinds", {}), ("list_kinds", {})).will_say("Done.")
    agent_factory(list_kinds).ask("Go")
    assert model.results == ['["user"]'] * 2


async def test_stop_ends_concurrent_calls_and_keeps_finished_results(model, visitor):
    release = threading.Event()

    @tool(read_only=True, label="Checking")
    def check_stock(is_slow: bool) -> str:
        return "Late" if is_slow and release.wait(TIMEOUT_SECONDS) else "In stock"

    handle = support.register_tool(check_stock)
    model.will_reply("", *(("check_stock", {"is_slow": slow}) for slow in (True, False, True)))
    model.will_say("Yes?")
    try:
        async with visitor.open_tab() as tab:
            await tab.send_message("Go")
            await tab.wait_for_text('class="turn step"')
            await tab.send_frame("stop")
            await wait_until(lambda: not AgentSession.objects.get().lease)
            await tab.send_message("Hello")
            await tab.wait_for_reply("Yes?")
    finally:
        release.set()
        handle.remove()
    assert ["Not run" in result for result in model.results] == [True, False, True]


@tool(read_only=True)
def suggest_gifts(skus: list[str]):
    return ask_visitor(OptionGroup(label="Which?", options=[{"sku": sku} for sku in skus]))


def test_ask_visitor_needs_one_model_call_and_returns_the_pick(agent_factory, model, products):
    conversation = Conversation(agent_factory(suggest_gifts))
    model.will_call("suggest_gifts", skus=["g1", "g2"]).will_say("Good choice.")
    exchange = conversation.say("A gift")
    assert (len(model.requests), exchange.wait.placement) == (1, "inline")
    assert "Burr grinder" in exchange.html
    assert conversation.say("burr grinder").text == "Good choice."
    assert model.results == ['{"value":"g2","cancelled":false}']
    assert '{"g1":"Pour-over kit","g2":"Burr grinder"}' in model.requests[-1].messages[-1].metadata


def test_questions_of_one_round_are_asked_in_order(agent_factory, model, products):
    @tool(read_only=True)
    async def ask_size():
        return ask_visitor(ChoiceList(label="Size?", options=["S", "L"]), placement="modal")

    conversation = Conversation(agent_factory(suggest_gifts, ask_size))
    gift_calls = [("suggest_gifts", {"skus": skus}) for skus in (["g1"], ["missing"])]
    model.will_reply("", gift_calls[0], ("ask_size", {}), gift_calls[1]).will_say("Done.")
    assert conversation.say("A gift").wait.question == "Which?"
    assert conversation.pick("g1").wait.placement == "modal"
    assert conversation.dismiss().text == "Done."
    assert [result[:10] for result in model.results] == ['{"value":"', '{"value":n', '{"error":"']


def test_ask_visitor_only_shows_a_surface_with_nothing_to_answer(agent_factory, model):
    def show_note():
        return ask_visitor([Text(text="Sold out.")])

    model.will_call("show_note").will_say("Sorry.")
    assert agent_factory(show_note).ask("A gift") == "Sorry."
    with pytest.raises(ValueError, match="subtitle, modal, dock, inline, not 'toast'"):
        ask_visitor(Text(text="Hi"), placement="toast")


def test_empty_reply_is_a_failure_unless_a_tool_succeeded(agent_factory, model):
    agent = agent_factory(opening_hours, session=AgentSession.objects.named("a"))
    model.will_call("opening_hours").will_say("").will_call("missing").will_say("")
    assert agent.ask("Hours?") == ""
    assert not Turn.objects.filter(kind="notice").exists()
    with pytest.raises(LLMError, match="empty"):
        agent.ask("And now?")


@tool(read_only=True, label="Reading")
def read_stock() -> str:
    return "In stock"


@tool(read_only=True)
def show_stock() -> Text:
    return Text(text="In stock")


@pytest.mark.parametrize(
    ("replies", "expected_counts"),
    [
        ([("", "read_stock")], [1, 1]),
        ([("", "read_stock", "read_stock")], [1, 1]),
        ([("", "read_stock")] * 3, [1, 1, 5, 5]),
        ([("Checking.", "read_stock")], [1, 3]),
        ([("", "show_stock")], [1, 4]),
        ([("", "opening_hours", "read_stock")], [1, 4]),
        ([("", "read_stock"), ("", "opening_hours")], [1, 1, 5]),
    ],
)
def test_only_one_silent_read_only_step_is_stored_with_the_next_reply(
    agent_factory, model, replies, expected_counts
):
    stored_counts = []

    def count_turns(ctx):
        stored_counts.append(Turn.objects.count())
        return ""

    for text, *names in replies:
        model.will_reply(text, *((name, {}) for name in names))
    model.will_say("Done.")
    agent_factory(read_stock, show_stock, opening_hours, system_prompt=count_turns).ask("Go")
    assert stored_counts == expected_counts
    assert Turn.objects.filter(kind="tool").count() == sum(len(reply) - 1 for reply in replies)


def test_unstored_step_counts_toward_the_budget_and_is_stored_on_failure(
    agent_factory, model, customer, override_config
):
    override_config(LIMITS={"TOKENS_PER_USER_PER_DAY": 1})
    model.will_call("read_stock")
    with pytest.raises(TokenBudgetExceeded):
        agent_factory(read_stock).ask("Go", user=customer)
    kinds = Turn.objects.order_by("number").values_list("kind", flat=True)
    assert list(kinds) == ["user", "assistant", "tool", "notice"]


async def test_unstored_step_is_shown_as_finished_while_the_reply_streams(model, visitor):
    handle = support.register_tool(read_stock)
    gate = model.will_call("read_stock").will_hold("It is ", "here.")
    try:
        async with visitor.open_tab() as tab:
            await tab.send_message("Go")
            await tab.wait_for_text("It is")
            async with visitor.open_tab() as second_tab:
                await second_tab.wait_for_text("It is")
                assert 'class="turn step"' in second_tab.html
            assert 'class="turn step"' in tab.html
            gate.set()
            await tab.wait_for_reply("It is here.")
    finally:
        handle.remove()
