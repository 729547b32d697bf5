"""A session of any size, or with a malformed turn, opens and is answered on daphne."""

import json
import re
import threading

import pytest
from asgiref.sync import sync_to_async

from dddk_django import AgentSession
from dddk_django.connections import backpressure, feed, frame_encoding
from dddk_django.models import Turn
from dddk_django.widget import update_renderer

pytestmark = pytest.mark.database
DAPHNE_MESSAGE_LIMIT = 2**20
CJK_TEXT = "漢" * 8_000


async def store_turns(user, turns, **session_fields):
    session = await AgentSession.objects.anamed("support", user)
    for number, turn in enumerate(turns, 1):
        turn.session, turn.number = session, number
    await Turn.objects.abulk_create(turns)
    await AgentSession.objects.aupdate(last_turn=len(turns), **session_fields)


def build_exchanges(count):
    return [Turn(kind=kind, text=CJK_TEXT) for kind in ("user", "assistant") * count]


def get_turn_numbers(html):
    return [int(number) for number in re.findall(r' id="t(\d+)"', html)]


@pytest.mark.parametrize("text", ['"', "\\", "\x00", "漢", "a😀", "\ud800"], ids=ascii)
def test_fragments_are_below_the_message_limit_and_join_to_the_frame(text):
    frame = {"html": text * 400_000}
    messages = frame_encoding.encode_frame(frame)
    assert max(len(message.encode()) for message in messages) < DAPHNE_MESSAGE_LIMIT
    assert json.loads("".join(json.loads(message)["fragment"] for message in messages)) == frame


async def test_large_transcript_is_paged_by_bytes_and_answered(
    authenticated_visitor, customer, model, monkeypatch
):
    monkeypatch.setattr(backpressure, "MAX_SENT_CHARACTERS", 100_000)
    await store_turns(customer, build_exchanges(22))
    model.will_say("Still here.")
    async with authenticated_visitor.open_tab() as tab:
        page = tab.frames[0]
        numbers = get_turn_numbers(page["html"])
        while page["before"]:
            assert await tab.send_frame("older", before=page["before"]) is None
            page = await tab.wait_for_frame(lambda frame: "older" in frame)
            numbers[:0] = get_turn_numbers(page["html"])
        await tab.send_message("Hello?")
        await tab.wait_for_reply("Still here.")
    assert numbers == list(range(1, 45))
    assert max(tab.message_sizes) < 1.1 * feed.MAX_PAGE_BYTES


async def test_turn_larger_than_every_connection_limit_is_delivered(
    authenticated_visitor, customer, model, monkeypatch
):
    monkeypatch.setattr(backpressure, "MAX_UNREAD_CHARACTERS", 100_000)
    monkeypatch.setattr(backpressure, "MAX_SENT_CHARACTERS", 200_000)
    monkeypatch.setattr(backpressure, "FRAMES_PER_BURST", 3)
    html = "<option>漢</option>" * 100_000
    await store_turns(customer, [Turn(kind="surface", data={"type": "surface", "html": html})])
    model.will_say("Still here.")
    async with authenticated_visitor.open_tab(max_size=DAPHNE_MESSAGE_LIMIT) as tab:
        assert tab.html.count("<option>") == 100_000
        for received_count in range(1, len(tab.message_sizes) + 1):
            assert await tab.send_frame("ping", received=received_count) is None
        await tab.send_message("Hello?")
        await tab.wait_for_reply("Still here.")


async def test_all_queued_messages_are_in_the_first_frame(authenticated_visitor, customer):
    turns = [Turn(kind="queued", text=CJK_TEXT) for _ in range(70)]
    await store_turns(customer, turns, queued=list(range(1, 71)), lease="lease")
    async with authenticated_visitor.open_tab(max_size=DAPHNE_MESSAGE_LIMIT) as tab:
        assert get_turn_numbers(tab.html) == list(range(1, 71))


async def test_catch_up_delivers_every_missed_turn(authenticated_visitor, customer):
    await store_turns(customer, [])
    async with authenticated_visitor.open_tab(max_size=DAPHNE_MESSAGE_LIMIT) as tab:
        await store_turns(customer, build_exchanges(25), version=9)
        session = await AgentSession.objects.aget()
        event = feed.SessionChanged(stamp=(session.pk, session.version))
        await sync_to_async(feed.hub.publish_event)(session.topic, event)
        await tab.wait_for_text('id="t50"')
    assert get_turn_numbers(tab.html) == list(range(1, 51))


async def test_large_pages_are_rendered_on_a_worker_thread(
    authenticated_visitor, customer, monkeypatch
):
    thread_names, render_turn = [], update_renderer.render_turn

    def record_thread(*args):
        thread_names.append(threading.current_thread().name)
        return render_turn(*args)

    monkeypatch.setattr(update_renderer, "render_turn", record_thread)
    await store_turns(customer, build_exchanges(4))
    async with authenticated_visitor.open_tab() as tab:
        await tab.send_frame("older", before=tab.frames[0]["before"])
    assert [name.startswith("dddk-") for name in thread_names] == [True] * 8


async def test_malformed_turns_are_logged_and_replaced(
    authenticated_visitor, customer, model, caplog
):
    malformed_turns = [
        Turn(kind="notice", data={"code": "unknown"}),
        Turn(kind="answer", data={}),
        Turn(kind="wait", data={}),
        Turn(kind="assistant", data=["not", "an", "object"]),
        Turn(kind="surface", data={"html": 1}),
        Turn(kind="queued", data={"tab": 1}),
    ]
    turns = [*malformed_turns, Turn(kind="user", text="Intact")]
    await store_turns(customer, turns, waiting_on=3, pinned={"banner": 5}, queued=[6])
    async with authenticated_visitor.open_tab() as tab:
        assert tab.html.count("This message could not be shown.") == 6
        assert "Intact" in tab.html
        assert "surfaces" not in tab.frames[0]
        await tab.send_frame("older", before=7)
        assert tab.html.count("This message could not be shown.") == 12
        model.will_say("Still here.")
        await tab.send_message("Hello?")
        await tab.wait_for_reply("Still here.")
    assert "Could not render turn 3 of session" in caplog.text
