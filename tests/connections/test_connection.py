"""`Connection` over an in-memory transport, with no server, socket or channel layer."""

import asyncio
import json
from contextlib import asynccontextmanager
from typing import Literal

import pytest
from django.contrib.sessions.backends.db import SessionStore

from dddk_django.connections import backpressure
from dddk_django.connections.chat_handlers import HANDLERS
from dddk_django.connections.connection import Connection
from dddk_django.connections.frames import ClientFrame
from dddk_django.connections.transport import CloseCode
from dddk_django.host.snapshot import RequestSnapshot
from dddk_django.models import AgentSession, Turn
from dddk_django.models.owners import VISITOR_KEY
from dddk_django.models.quotas import OpenSocket
from dddk_django.widget.ticket import Ticket
from tests.client import TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.django_db(transaction=True)
TICKET = Ticket("support", "support", "en", "UTC")


class MemoryTransport:
    def __init__(self):
        self.is_closed, self.close_code = False, None
        self.frames = asyncio.Queue()

    async def send_frame(self, text):
        self.frames.put_nowait(json.loads(text))

    async def close(self, code):
        self.is_closed, self.close_code = True, code


@asynccontextmanager
async def open_connection(signed_ticket=None, handlers=HANDLERS):
    django_session = SessionStore()
    await django_session.aset(VISITOR_KEY, "0123456789abcdef" * 2)
    await django_session.asave()
    connection = Connection(MemoryTransport(), handlers)
    try:
        cookies = {"sessionid": django_session.session_key}
        snapshot = RequestSnapshot({"HTTP_HOST": "localhost"}, "http", cookies)
        await connection.open(signed_ticket or TICKET.to_signed_string(), snapshot)
        yield connection
    finally:
        connection.release_resources()
    await wait_until(lambda: not OpenSocket.objects.exists())


async def submit_frame(connection, frame_type, **fields):
    await connection.receive_frame(json.dumps({"type": frame_type, **fields}))


async def wait_for_frame(connection, predicate):
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while not predicate(frame := await connection.transport.frames.get()):
            pass
    return frame


async def wait_for_reply(connection, text):
    """Wait for the frame that contains `text` as a stored reply."""
    await wait_for_frame(
        connection, lambda frame: text in frame.get("html", "") and frame.get("busy") is False
    )


async def test_message_is_acknowledged_and_answered(model):
    reply_gate = model.will_hold("Hello", " there.")
    async with open_connection() as connection:
        assert (await connection.transport.frames.get())["reset"] is True
        await submit_frame(connection, "say", id="m1", text="Hi")
        await wait_for_frame(connection, lambda frame: frame == {"ack": "m1"})
        reply_gate.set()
        await wait_for_reply(connection, "Hello there.")
    turns = [(turn.kind, turn.text) async for turn in Turn.objects.order_by("number")]
    assert turns == [("user", "Hi"), ("assistant", "Hello there.")]


async def test_answer_resumes_the_run(model):
    model.will_call("ask_user_choice", question="Which?", options=["a", "b"]).will_say("Noted.")
    async with open_connection() as connection:
        await submit_frame(connection, "say", id="m1", text="Hi")
        frame = await wait_for_frame(connection, lambda frame: frame.get("open"))
        [surface] = frame["surfaces"]
        assert (surface["question"], [surface["turn"]]) == ("Which?", frame["open"])
        await submit_frame(
            connection, "answer", session=frame["session"], turn=surface["turn"], value="b"
        )
        await wait_for_reply(connection, "Noted.")
    assert [json.loads(result)["value"] for result in model.results] == ["b"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"frame_type": "say", "text": " "}, "Please write a message first."),
        ({"frame_type": "palette"}, "That request was not understood."),
    ],
    ids=["blank message", "no handler"],
)
async def test_refusal_names_the_frame_and_keeps_the_connection_open(fields, expected):
    async with open_connection() as connection:
        await submit_frame(connection, id="m1", **fields)
        refusal = await wait_for_frame(connection, lambda frame: "refused" in frame)
    assert refusal == {"refused": expected, "id": "m1"}
    assert not connection.transport.is_closed
    assert not await AgentSession.objects.aexists()


async def test_handler_exception_is_logged_and_refuses_the_frame(caplog):
    class FailingFrame(ClientFrame):
        type: Literal["fail"]

    async def raise_error(frame, connection):
        raise ValueError("internal detail")

    async with open_connection(handlers={**HANDLERS, FailingFrame: raise_error}) as connection:
        await submit_frame(connection, "fail", id="m1")
        refusal = await wait_for_frame(connection, lambda frame: "refused" in frame)
    assert refusal == {"refused": "Sorry, something went wrong. Please try again.", "id": "m1"}
    assert "internal detail" in caplog.text
    assert not connection.transport.is_closed


async def test_invalid_ticket_closes_the_transport():
    async with open_connection("invalid") as connection:
        assert "out of date" in connection.transport.frames.get_nowait()["refused"]
    assert connection.transport.close_code == CloseCode.FORBIDDEN


@pytest.mark.parametrize(
    ("acknowledges", "expected_code"), [(False, CloseCode.RECONNECT), (True, None)]
)
async def test_only_unacknowledged_frames_close_the_transport(acknowledges, expected_code):
    large_frame = {"html": "x" * (backpressure.MAX_UNREAD_CHARACTERS // 2)}
    async with open_connection() as connection:
        for _ in range(4):
            await connection.send_frame(large_frame)
            received_count = connection.transport.frames.qsize() if acknowledges else 0
            await submit_frame(connection, "ping", received=received_count)
    assert connection.transport.close_code == expected_code
