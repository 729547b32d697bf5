"""Flow control on a real WebSocket."""

import asyncio
import json

import pytest

from dddk_django import AgentSession
from dddk_django.connections import backpressure
from dddk_django.connections.transport import CloseCode
from dddk_django.models import Turn
from dddk_django.transports.websocket import WidgetConsumer
from tests.client import wait_until

pytestmark = pytest.mark.database


async def test_exceeding_the_frame_rate_closes_the_socket(visitor):
    async with visitor.open_tab() as tab:
        for _ in range(backpressure.FRAMES_PER_BURST + 1):
            await tab.socket.send("{}")
        assert await tab.wait_for_close() == CloseCode.RECONNECT


@pytest.mark.parametrize(
    ("received_count", "max_size"),
    [(0, backpressure.MAX_UNREAD_CHARACTERS), (10**9, backpressure.MAX_SENT_CHARACTERS)],
    ids=["no acknowledgement", "false acknowledgement"],
)
async def test_output_to_a_client_that_does_not_read_is_limited(
    authenticated_visitor, customer, received_count, max_size
):
    session, page_size = await AgentSession.objects.anamed("support", customer), 1_000_000
    await Turn.objects.acreate(session=session, number=1, kind="user", text="x" * page_size)
    await AgentSession.objects.aupdate(last_turn=1)
    async with authenticated_visitor.open_tab(max_queue=1, compression=None) as tab:
        [consumer] = await wait_until(
            lambda: len(WidgetConsumer.open_consumers) == 1 and [*WidgetConsumer.open_consumers]
        )
        tab.socket.transport.pause_reading()
        for _ in range(40):
            await tab.socket.send(json.dumps({"type": "older", "before": 2}))
            await tab.socket.send(json.dumps({"type": "ping", "received": received_count}))
        await wait_until(lambda: not WidgetConsumer.open_consumers)
        tab.socket.transport.abort()
    # The first frame and the first older page do not count toward `_sent_size`.
    sent_size = consumer.connection.backlog._sent_size + 2 * page_size
    assert max_size < sent_size < max_size + 4 * page_size


async def test_client_that_acknowledges_frames_stays_connected(authenticated_visitor, customer):
    session = await AgentSession.objects.anamed("support", customer)
    await Turn.objects.acreate(session=session, number=1, kind="user", text="x" * 1_000_000)
    await AgentSession.objects.aupdate(last_turn=1)
    async with authenticated_visitor.open_tab() as tab, asyncio.timeout(60):
        while len(tab.html) < 2 * backpressure.MAX_UNREAD_CHARACTERS:
            assert await tab.send_frame("older", before=2) is None
            assert await tab.send_frame("ping", received=len(tab.message_sizes)) is None
