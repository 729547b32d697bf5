"""A `Connection` that lasts for one request. It resumes from a cursor and ends with a new one."""

import sys
from functools import lru_cache
from typing import Any

from dddk_django.connections.backpressure import FrameRateLimiter
from dddk_django.connections.client_context import ClientContext
from dddk_django.connections.connection import Connection
from dddk_django.connections.feed import SessionFeed
from dddk_django.connections.frames import ClientFrame
from dddk_django.connections.transport import CloseCode
from dddk_django.pubsub.events import Draft
from dddk_django.transports.http.cursor import Cursor
from dddk_django.transports.routing import FRAME_HANDLERS
from dddk_django.widget.session_update import SessionUpdate

type Reply = dict[str, Any]
"""The JSON of a response: `messages`, and `close` or else `active` and `cursor` or `job`."""


@lru_cache(maxsize=10_000)
def _get_rate_limiter(connection_id: str) -> FrameRateLimiter:
    """The count is not in the cursor, because a client could send an old cursor again."""
    return FrameRateLimiter()


class BufferedTransport:
    def __init__(self) -> None:
        self.messages: list[str] = []
        self.is_closed = False
        self.close_code: CloseCode | None = None

    async def send_frame(self, text: str) -> None:
        self.messages.append(text)

    async def close(self, code: CloseCode) -> None:
        self.is_closed, self.close_code = True, code


class HttpConnection(Connection):
    """The caller has authenticated `client`, and owns the connection slot in `cursor`."""

    max_message_bytes = sys.maxsize
    transport: BufferedTransport
    _feed: SessionFeed

    def __init__(self, client: ClientContext, cursor: Cursor, draft: Draft | None) -> None:
        super().__init__(BufferedTransport(), FRAME_HANDLERS)
        self.client, self.cursor, self.renderer = client, cursor, cursor.renderer
        self._rate_limiter = _get_rate_limiter(cursor.connection_id)
        self._feed = SessionFeed(client)
        self._feed.draft, self._feed.last_run_turn = draft, cursor.last_run_turn

    async def exchange_frames(self, update: SessionUpdate | None, frames: list[str]) -> None:
        """Send `update`, or the whole session if it is None, and then handle `frames`."""
        await self._close_on_error(self._resume_feed, update, frames)

    def build_reply(self) -> Reply:
        reply: Reply = {"messages": self.transport.messages}
        if self.transport.close_code:
            return reply | {"close": self.transport.close_code.value}
        cursor, session = self.cursor, self._feed.session
        cursor.session_id, cursor.version = session.pk, session.version
        cursor.last_turn, cursor.last_run_turn = session.last_turn, self._feed.last_run_turn
        return reply | {"cursor": cursor.to_ciphertext(), "active": bool(session.lease)}

    async def _resume_feed(self, update: SessionUpdate | None, frames: list[str]) -> None:
        if update is None:
            await self._send_initial_update(self._feed)
        else:
            await self._send_update(self._feed.apply_update(update))
        if not frames:
            return
        self._feed.subscribe_topics()
        try:
            for text in frames:
                await self.receive_frame(text)
                await self._flush_updates()
        finally:
            self._feed.unsubscribe_topics()

    async def _flush_updates(self) -> None:
        if self._feed.has_events and not self.transport.is_closed:
            await self._send_update(await self._feed.take_update())

    async def _acknowledge_frame(self, frame: ClientFrame) -> None:
        await self._flush_updates()  # As on a socket, a frame's changes precede its `ack`.
        await super()._acknowledge_frame(frame)
