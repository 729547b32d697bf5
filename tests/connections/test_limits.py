"""The `LIMITS` settings in one process. tests/production checks the quotas across processes."""

import threading
from datetime import timedelta

import pytest
from asgiref.sync import sync_to_async
from django.utils import timezone

from dddk_django import AgentSession, quotas, tool
from dddk_django.connections.transport import CloseCode
from dddk_django.models import Turn
from dddk_django.transports.websocket import WidgetConsumer
from tests.client import Visitor, wait_until
from tests.site.agents import support

pytestmark = pytest.mark.database


@pytest.fixture
def set_limits(override_config):
    return lambda **limits: override_config(LIMITS=limits)


@pytest.fixture
def frozen_time(monkeypatch):
    """A one-item list with the value of `timezone.now()`, which only the test changes."""
    now = [timezone.now()]
    monkeypatch.setattr(timezone, "now", lambda: now[0])
    return now


@pytest.fixture
def register_tool():
    handles = []
    yield lambda function: handles.append(support.register_tool(tool(function)))
    for handle in handles:
        handle.remove()


async def test_message_length_is_limited_to_8000_characters(visitor, model):
    model.otherwise = "Fine."
    async with visitor.open_tab() as tab:
        assert "too long" in await tab.send_message("é" * 8_001)
        assert not await Turn.objects.aexists()
        assert await tab.send_message("é" * 8_000) is None
        await tab.wait_for_run_end()


async def test_oversized_frame_is_refused_and_the_connection_stays_open(visitor):
    async with visitor.open_tab() as tab:
        assert "too much" in await tab.send_message("x" * 300_000)
        assert await tab.send_frame("ping") is None


async def test_message_rate_is_limited_per_owner(
    authenticated_visitor, visitor, model, set_limits, frozen_time
):
    set_limits(MESSAGES_PER_MINUTE=2)
    model.otherwise = "Fine."
    async with (
        authenticated_visitor.open_tab() as first_tab,
        authenticated_visitor.open_tab(session="other") as second_tab,
        visitor.open_tab() as other_tab,
    ):
        assert [
            await first_tab.send_message("1", id="a"),
            await first_tab.send_message("1", id="a"),
        ] == [None, None]
        assert await second_tab.send_message("2") is None
        assert "very quickly" in await first_tab.send_message("refused")
        assert await other_tab.send_message("3") is None
        frozen_time[0] += timedelta(minutes=1)
        assert await first_tab.send_message("4") is None
        await wait_until(lambda: not AgentSession.objects.exclude(lease="", queued=[]).exists())
    assert not await Turn.objects.filter(text="refused").aexists()


async def test_anonymous_rate_limit_is_shared_and_exempts_users(
    live_url, authenticated_visitor, model, set_limits, frozen_time
):
    set_limits(ANONYMOUS_MESSAGES_PER_MINUTE=2)
    model.otherwise, refusals = "Fine.", []
    for client in [
        *[await sync_to_async(Visitor)(live_url) for _ in range(3)],
        authenticated_visitor,
    ]:
        async with client.open_tab() as tab:
            refusals.append(await tab.send_message("Hi") or await tab.wait_for_run_end())
    assert [bool(refusal) for refusal in refusals] == [False, False, True, False]
    assert "very busy" in refusals[2]


async def test_anonymous_visitors_share_a_daily_token_budget(
    visitor, authenticated_visitor, model, set_limits
):
    set_limits(ANONYMOUS_TOKENS_PER_DAY=100)
    model.will_call("ask_user_choice", question="Which?", options=["a", "b"]).will_say("Fine.")
    async with visitor.open_tab() as anonymous_tab, authenticated_visitor.open_tab() as user_tab:
        await anonymous_tab.send_message("Hi")
        [turn] = (await anonymous_tab.wait_for_frame(lambda frame: frame.get("open")))["open"]
        assert "today's limit" in await anonymous_tab.send_answer(turn, "a")
        assert "today's limit" in await anonymous_tab.send_message("Again")
        await user_tab.send_message("Hi")
        await user_tab.wait_for_run_end()
    assert await sync_to_async(quotas.get_anonymous_tokens_today)() == 120


async def test_retry_counts_toward_the_message_rate(visitor, model, set_limits, frozen_time):
    set_limits(MESSAGES_PER_MINUTE=1)
    model.will_fail()
    async with visitor.open_tab() as tab:
        await tab.send_message("Hi")
        await tab.wait_for_run_end()
        assert "very quickly" in await tab.send_frame("retry")


async def test_connection_slots_are_limited_per_owner_and_released(
    visitor, authenticated_visitor, set_limits
):
    set_limits(SOCKETS_PER_OWNER=2)
    async with (
        visitor.open_tab(),
        visitor.open_tab(),
        visitor.open_tab() as third_tab,
        authenticated_visitor.open_tab() as other_tab,
    ):
        assert "too many tabs" in third_tab.frames[0]["refused"]
        assert await third_tab.wait_for_close() == CloseCode.TOO_MANY_CONNECTIONS
        assert other_tab.frames[0]["reset"]
    await wait_until(lambda: not quotas.OpenSocket.objects.exists())
    assert not WidgetConsumer.open_consumers


async def test_expired_connection_slot_is_not_counted(
    authenticated_visitor, customer, set_limits, frozen_time
):
    set_limits(SOCKETS_PER_OWNER=1)
    await sync_to_async(quotas.acquire_connection_slot)(f"user:{customer.pk}")
    frozen_time[0] += timedelta(seconds=quotas.CONNECTION_SLOT_SECONDS + 1)
    async with authenticated_visitor.open_tab() as tab:
        assert tab.frames[0]["reset"]


async def test_tool_result_length_and_duration_are_limited(
    visitor, model, set_limits, register_tool
):
    set_limits(TOOL_RESULT_LENGTH=500, TOOL_SECONDS=2)
    can_finish = threading.Event()

    def return_long_text():
        return "x" * 100_000

    def block_thread():
        return can_finish.wait(60)

    register_tool(return_long_text)
    register_tool(block_thread)
    model.will_reply("", ("return_long_text", {}), ("block_thread", {})).will_say("Sorry.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Go")
        await tab.wait_for_text("Sorry.")
    can_finish.set()
    truncated_result, timeout_result = model.results
    assert 400 < len(truncated_result) < 700
    assert "took too long" in timeout_result


async def test_overlong_reply_is_truncated_and_retryable(visitor, model, set_limits):
    set_limits(REPLY_LENGTH=100)
    model.will_say("again " * 10_000)
    async with visitor.open_tab() as tab:
        await tab.send_message("Go")
        await tab.wait_for_frame(lambda frame: frame.get("retry"))
    assert len((await Turn.objects.aget(kind="assistant")).text) <= 100
