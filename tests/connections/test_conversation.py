"""Messages, answers and session changes over a live WebSocket."""

import asyncio
import json
import threading

import pytest
from asgiref.sync import sync_to_async
from django.utils import timezone

from dddk_django import AgentSession, IntentEvent, tool
from dddk_django.connections.transport import CloseCode
from dddk_django.llm import UserMessage
from dddk_django.models import Turn
from dddk_django.runs.waits.surface import CHANGED_NOTE
from tests.client import Visitor, wait_until
from tests.site.agents import support
from tests.site.models import Product

pytestmark = pytest.mark.database
GIFT_SURFACE = {"root": {"kind": "OptionGroup", "options": [{"sku": "g1"}, {"sku": "g2"}]}}


def get_wait_number():
    return (
        AgentSession.objects.exclude(waiting_on=None).values_list("waiting_on", flat=True).first()
    )


def get_turn_kinds():
    return list(Turn.objects.order_by("pk").values_list("kind", flat=True))


async def wait_until_idle():
    await wait_until(lambda: not AgentSession.objects.exclude(lease="").exists())


async def test_reply_streams_and_tool_arguments_are_not_sent(authenticated_visitor, model, order):
    model.will_call("lookup_order", id="12345").will_say("It is **on its way**.")
    async with authenticated_visitor.open_tab() as tab:
        assert await tab.send_message("Where is it?") is None
        await tab.wait_for_text("<strong>on its way</strong>")
        await wait_until_idle()
    assert model.results == ['{"status":"open"}']
    assert "Looking up order" in tab.html
    assert "12345" not in tab.html


async def test_connecting_creates_no_session(visitor):
    async with visitor.open_tab() as tab:
        assert tab.session is None
    assert not await AgentSession.objects.aexists()


async def test_run_survives_a_disconnect_and_a_new_tab_gets_the_draft(visitor, model):
    gate = model.will_hold("First half,", " second half.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hello")
        await tab.wait_for_text("First half,")
    async with visitor.open_tab() as tab:
        assert "First half," in tab.html
        gate.set()
        await tab.wait_for_text("second half.")


async def test_updates_reach_only_the_owners_tabs(visitor, model, live_url):
    other_visitor = await sync_to_async(Visitor)(live_url)
    model.will_say("Secret reply.").will_say("Other reply.")
    async with (
        visitor.open_tab() as first_tab,
        visitor.open_tab() as second_tab,
        other_visitor.open_tab() as other_tab,
    ):
        await first_tab.send_message("Secret question")
        await second_tab.wait_for_text("Secret reply.")
        await other_tab.send_message("Hello")
        await other_tab.wait_for_text("Other reply.")
    assert "Secret question" in second_tab.html
    assert "Secret" not in other_tab.html


async def test_duplicate_message_is_stored_once(visitor, model):
    model.will_say("Once.")
    async with visitor.open_tab() as first_tab, visitor.open_tab() as second_tab:
        refusals = await asyncio.gather(
            first_tab.send_message("Hi", id="same"), second_tab.send_message("Hi", id="same")
        )
        await first_tab.wait_for_text("Once.")
        await wait_until_idle()
        assert [*refusals, await first_tab.send_message("Hi", id="same")] == [None, None, None]
    assert await sync_to_async(get_turn_kinds)() == ["user", "assistant"]


async def test_messages_sent_during_a_run_are_queued(visitor, model):
    gate = model.will_hold("One", " done.")
    model.will_say("Both done.")
    async with visitor.open_tab() as tab:
        await tab.send_message("first")
        await tab.wait_for_text("One")
        await tab.send_message("second")
        await tab.send_message("third")
        gate.set()
        await tab.wait_for_text("Both done.")
    texts = [message.text for message in model.requests[-1].messages]
    assert texts == ["first", "One done.", "second\n\nthird"]
    assert len(model.requests) == 2


async def test_stop_stores_the_partial_reply_and_retry_omits_it(visitor, model):
    model.will_hold("Half a thought")
    model.will_say("A whole one.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Think")
        await tab.wait_for_text("Half a thought")
        await tab.send_frame("stop")
        await tab.wait_for_text("You stopped this reply.")
        await tab.send_frame("retry")
        await tab.wait_for_text("A whole one.")
    assert (await Turn.objects.aget(data__partial=True)).text == "Half a thought"
    assert model.requests[-1].messages == [UserMessage("Think")]


async def test_model_error_is_logged_hidden_and_retried_once(visitor, model, caplog):
    model.will_fail(after="So far").will_say("Recovered.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hello")
        await tab.wait_for_text("something went wrong")
        await tab.send_frame("retry")
        await tab.wait_for_text("Recovered.")
        await wait_until_idle()
        await tab.send_frame("retry")
    assert len(model.requests) == 2
    assert "The scripted model failed." in caplog.text
    assert "scripted" not in tab.html


async def test_new_session_has_no_history_and_lets_the_run_finish(visitor, model):
    gate = model.will_hold("Old", " tail")
    model.will_say("Fresh.")
    async with visitor.open_tab() as tab:
        await tab.send_message("first")
        await tab.wait_for_text("Old")
        await tab.send_frame("new")
        gate.set()
        await tab.send_message("second")
        await tab.wait_for_text("Fresh.")
    assert model.requests[-1].messages == [UserMessage("second")]
    assert "tail" not in tab.html
    await wait_until(Turn.objects.filter(text="Old tail", session__title="first").exists)


async def test_reloaded_surface_is_current_and_accepts_one_answer(visitor, model, products):
    model.will_call("present_surface", surface=GIFT_SURFACE).will_say("Good choice.")
    async with visitor.open_tab() as tab:
        await tab.send_message("A gift?")
        await tab.wait_for_text("$120.00")
    await Product.objects.filter(sku="g2").aupdate(price=99)
    turn = await wait_until(get_wait_number)
    async with visitor.open_tab() as first_tab, visitor.open_tab() as second_tab:
        assert "$99.00" in first_tab.html
        refusals = await asyncio.gather(
            first_tab.send_answer(turn, "g2"), second_tab.send_answer(turn, "g2")
        )
        await second_tab.wait_for_text("Good choice.")
    assert refusals.count(None) == 1
    changes = {"note": CHANGED_NOTE, "current_text": "Burr grinder $99.00"}
    assert list(map(json.loads, model.results)) == [{"value": "g2", "cancelled": False, **changes}]
    event = await IntentEvent.objects.aget(kind="agent_answered")
    assert (event.answer, event.via, event.agent) == ("g2", "gesture", "support")


async def test_duplicate_typed_answer_is_not_stored_as_a_message(visitor, model, products):
    model.will_call("present_surface", surface=GIFT_SURFACE).will_say("Good choice.")
    async with visitor.open_tab() as tab:
        await tab.send_message("A gift?")
        await tab.wait_for_text("Burr grinder")
        await tab.send_message("burr GRINDER", id="same")
        await tab.wait_for_text("Good choice.")
        await tab.send_message("burr GRINDER", id="same")
    assert (await sync_to_async(get_turn_kinds)()).count("user") == 1


async def test_queued_message_prevents_a_wait(visitor, model, products):
    model.will_reply(
        "Let me think " * 8, ("present_surface", {"surface": GIFT_SURFACE}), pause=0.03
    )
    model.will_say("As you wish.")
    async with visitor.open_tab() as tab:
        await tab.send_message("A gift?")
        await tab.send_message("Never mind")
        await tab.wait_for_text("As you wish.")
    assert not await IntentEvent.objects.filter(kind="agent_asked").aexists()
    assert model.requests[-1].messages[-1] == UserMessage("Never mind")


async def test_concurrent_approvals_run_the_tool_once(authenticated_visitor, model, order):
    model.will_call("cancel_order", id="12345").will_say("Cancelled.")
    async with (
        authenticated_visitor.open_tab() as first_tab,
        authenticated_visitor.open_tab() as second_tab,
        authenticated_visitor.open_tab() as third_tab,
    ):
        await first_tab.send_message("Cancel it")
        for tab in (first_tab, second_tab, third_tab):
            await tab.wait_for_text("Approve")
        turn = await wait_until(get_wait_number)
        await asyncio.gather(
            *(tab.send_answer(turn, "approve") for tab in (first_tab, second_tab, third_tab))
        )
        await first_tab.wait_for_text("Cancelled.")
    await order.arefresh_from_db()
    assert order.cancellations == 1


async def test_approval_expires_while_connected(
    authenticated_visitor, model, order, override_config
):
    override_config(APPROVAL_SECONDS=0.2, POLL_SECONDS=0.1)
    model.will_call("cancel_order", id="12345")
    async with authenticated_visitor.open_tab() as tab:
        await tab.send_message("Cancel it")
        await wait_until(IntentEvent.objects.filter(kind="confirm_action", answer="expired").exists)
        wait = await Turn.objects.aget(kind="wait")
        await tab.wait_for_text("Approve")
        assert "expired" in await tab.send_answer(wait.number, "approve")
    await order.arefresh_from_db()
    assert order.cancellations == 0


async def test_invalid_form_is_rendered_with_its_errors_and_input(visitor, model):
    model.will_call("callback_form", phone="555").will_say("Talk soon.")
    async with visitor.open_tab(locale="de") as tab:
        await tab.send_message("Call me")
        await tab.wait_for_text('value="555"')
        turn = await wait_until(get_wait_number)
        assert "Sundays" in await tab.send_answer(
            turn, fields={"phone": ["777"], "day": ["3.1.2027"]}
        )
        assert 'value="777"' in tab.html
        assert await tab.send_answer(turn, fields={"phone": ["777"], "day": ["4.1.2027"]}) is None
        await tab.wait_for_text("Talk soon.")
    assert model.results == ["Booked for 2027-01-04."]


@pytest.mark.parametrize("is_async", [False, True])
async def test_slow_tool_does_not_block_other_sessions(
    visitor, authenticated_visitor, model, is_async
):
    has_started, can_finish = threading.Event(), threading.Event()

    def block_thread():
        has_started.set()
        return can_finish.wait(30)

    async def block_task():
        return await sync_to_async(block_thread)()

    handle = support.register_tool(tool(block_task if is_async else block_thread))
    model.will_call("block_task" if is_async else "block_thread").will_call("opening_hours")
    model.will_say("Quick.").will_say("At last.")
    try:
        async with visitor.open_tab() as first_tab, authenticated_visitor.open_tab() as second_tab:
            await first_tab.send_message("Take your time")
            await wait_until(has_started.is_set)
            await second_tab.send_message("Hours?")
            await second_tab.wait_for_text("Quick.")
            can_finish.set()
            await first_tab.wait_for_text("At last.")
    finally:
        can_finish.set()
        handle.remove()


async def test_enabled_subtitle_shows_the_tool_label(visitor, model, monkeypatch):
    monkeypatch.setattr(support, "enable_subtitle", True)
    model.will_call("sleep_briefly").will_say("Awake.")

    async def sleep_briefly():
        await asyncio.sleep(0.3)

    handle = support.register_tool(tool(sleep_briefly, label="Napping"))
    async with visitor.open_tab() as tab:
        await tab.send_message("Sleep")
        await tab.wait_for_text("Awake.")
    handle.remove()
    assert "Napping…" in str(tab.frames)


async def test_pushed_surface_persists_and_its_answer_starts_a_run(
    authenticated_visitor, model, customer
):
    surface = {"root": {"kind": "Button", "label": "Tell me more", "value": "more"}}
    model.will_say("Gladly.")
    async with authenticated_visitor.open_tab() as tab:
        session = await AgentSession.objects.anamed("support", customer)
        turn = await sync_to_async(session.present)(surface, placement="banner")
        await tab.wait_for_text("Tell me more")
    async with authenticated_visitor.open_tab() as tab:
        assert "Tell me more" in tab.html
        assert await tab.send_answer(turn.number, "more") is None
        await tab.wait_for_text("Gladly.")
    assert '"value":"more"' in model.requests[0].messages[-1].text


async def test_expired_lease_leaves_a_retryable_notice(authenticated_visitor, model, customer):
    model.will_say("Sorry about that.")
    session = await AgentSession.objects.anamed("support", customer)
    await Turn.objects.acreate(session=session, number=1, kind="user", text="Hello?")
    await AgentSession.objects.aupdate(last_turn=1, lease="dead", deadline=timezone.now())
    async with authenticated_visitor.open_tab() as tab:
        assert "interrupted" in tab.html
        await tab.send_frame("retry")
        await tab.wait_for_text("Sorry about that.")


async def test_lease_is_renewed_during_a_long_reply(visitor, model, override_config):
    override_config(LEASE_SECONDS=1.5, POLL_SECONDS=0.1)
    model.will_say("word " * 30 + "end", pause=0.1)
    async with visitor.open_tab() as tab:
        await tab.send_message("Go on")
        await tab.wait_for_run_end()
    assert await sync_to_async(get_turn_kinds)() == ["user", "assistant"]


async def test_long_session_opens_on_its_last_page(authenticated_visitor, customer):
    session = await AgentSession.objects.anamed("support", customer)
    turns = [
        Turn(session=session, number=number, kind="user", text=f"<{number}>")
        for number in range(1, 201)
    ]
    await Turn.objects.abulk_create(turns)
    await AgentSession.objects.aupdate(last_turn=200)
    async with authenticated_visitor.open_tab() as tab:
        assert "&lt;200&gt;" in tab.html
        assert "&lt;140&gt;" not in tab.html
        await tab.send_frame("older", before=141)
        assert "&lt;140&gt;" in tab.html


async def test_login_transfers_the_session_and_keeps_the_older_one_open(visitor, model, customer):
    older_session = await AgentSession.objects.anamed("support", customer)
    model.will_say("Hello, stranger.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hi")
        await tab.wait_for_text("Hello, stranger.")
        await visitor.client.aforce_login(customer)
        assert await tab.wait_for_close() == CloseCode.SIGNED_OUT
    async with visitor.open_tab() as new_tab:
        assert "Hello, stranger." in new_tab.html
    assert new_tab.frames[0]["adopts"] == tab.frames[0]["owner"] != new_tab.frames[0]["owner"]
    await older_session.arefresh_from_db()
    assert (older_session.closed_at, older_session.is_current) == (None, False)


async def test_reply_continues_streaming_after_login(visitor, model, customer):
    gate = model.will_hold("First half,", " second half.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hi")
        await tab.wait_for_text("First half,")
        await visitor.client.aforce_login(customer)
    async with visitor.open_tab() as tab:
        await tab.wait_for_text("First half,")
        gate.set()
        await tab.wait_for_reply("First half, second half.")
