"""A database that rejects writes for a short time, as during a failover."""

import asyncio
import threading

import pytest
from asgiref.sync import sync_to_async
from django.db import DatabaseError, connection
from django.db.backends.utils import CursorWrapper

from dddk_django.connections.transport import CloseCode
from dddk_django.models import Turn
from dddk_django.runs import lease
from tests.client import wait_until
from tests.site.agents import support

pytestmark = pytest.mark.database
READ_ONLY_SQL = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET default_transaction_read_only = on; SET transaction_read_only = on",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
}


class Failover:
    """While active, each connection that is used becomes read-only until it is closed."""

    def __init__(self):
        self.active, self.rejected_write_count = threading.Event(), 0


@pytest.fixture
def failover(monkeypatch, transactional_db):
    state, execute = Failover(), CursorWrapper._execute

    def execute_read_only(cursor, sql, *args):
        if state.active.is_set() and sql.startswith(("INSERT", "UPDATE")):
            if connection.vendor == "mysql":  # It cannot make an open transaction read-only.
                cursor.cursor.execute("ROLLBACK")
            cursor.cursor.execute(READ_ONLY_SQL[connection.vendor])
        try:
            return execute(cursor, sql, *args)
        except DatabaseError:
            state.rejected_write_count += 1
            raise

    monkeypatch.setattr(CursorWrapper, "_execute", execute_read_only)
    monkeypatch.setattr(lease, "RETRY_SECONDS", 0.02)
    return state


async def fail_over_during_reply(failover, model, gate):
    await wait_until(lambda: model.requests)
    failover.active.set()
    gate.set()
    await wait_until(lambda: failover.rejected_write_count >= 2)
    failover.active.clear()


async def test_widget_reply_is_stored_after_the_failover(failover, visitor, model):
    gate = model.will_hold(rest="Stored.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hi")
        await fail_over_during_reply(failover, model, gate)
        await tab.wait_for_reply("Stored.")
    assert await Turn.objects.filter(text="Stored.").acount() == 1


async def test_ask_returns_the_reply_after_the_failover(failover, model, submit_to_thread):
    gate = model.will_hold(rest="Stored.")
    answer = asyncio.wrap_future(submit_to_thread(lambda: support.ask("Hi")))
    await fail_over_during_reply(failover, model, gate)
    assert await answer == "Stored."
    assert await Turn.objects.filter(text="Stored.").acount() == 1


async def test_unstored_message_makes_the_browser_reconnect_and_resend(failover, visitor):
    async with visitor.open_tab() as tab:
        failover.active.set()
        await tab.socket.send('{"type": "say", "id": "m1", "text": "Hi"}')
        assert await tab.wait_for_close() == CloseCode.RECONNECT
        failover.active.clear()
    assert not any("ack" in frame or "refused" in frame for frame in tab.frames)
    assert not await sync_to_async(Turn.objects.exists)()
