"""The WebSocket transport."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, ClassVar
from urllib.parse import parse_qs

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.core.handlers.asgi import get_script_prefix
from django.urls import set_script_prefix

from dddk_django.connections.connection import Connection
from dddk_django.connections.cookie_delivery import capture_cookies
from dddk_django.connections.transport import CloseCode
from dddk_django.host.snapshot import RequestSnapshot
from dddk_django.runs.supervisor import shutdown_started
from dddk_django.transports.origin import is_own_origin
from dddk_django.transports.routing import FRAME_HANDLERS

logger = logging.getLogger("dddk_django")


class WebSocketTransport:
    def __init__(self, send: Callable[[Any], Awaitable[None]]) -> None:
        self._send, self.is_closed = send, False

    async def send_frame(self, text: str) -> None:
        await self._send_message({"type": "websocket.send", "text": text})

    async def close(self, code: CloseCode) -> None:
        self.is_closed = True
        await self._send_message({"type": "websocket.close", "code": code.value})

    async def _send_message(self, message: dict[str, Any]) -> None:
        try:
            await self._send(message)
        except Exception as error:
            self.is_closed = True
            # For a closed socket, uvicorn raises one of the first two, and daphne `Disconnected`.
            if isinstance(error, OSError | RuntimeError) or type(error).__name__ == "Disconnected":
                return logger.debug("A frame was not delivered.", exc_info=True)
            logger.exception("Closing a socket because %s failed.", message["type"])
            with suppress(Exception):
                await self._send({"type": "websocket.close", "code": CloseCode.RECONNECT.value})


class WidgetConsumer(AsyncWebsocketConsumer):
    open_consumers: ClassVar[set[WidgetConsumer]] = set()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        """Dispatch ASGI messages without the loop of Channels' base class.

        That loop allocates a channel and a task for each socket, which the hub makes unnecessary,
        and queues each message on the thread that all synchronous consumers share.
        """
        self.scope, self.base_send = scope, send
        self.connection = Connection(WebSocketTransport(send), FRAME_HANDLERS)
        try:
            while (message := await receive())["type"] != "websocket.disconnect":
                await getattr(self, message["type"].replace(".", "_"))(message)
        except asyncio.CancelledError:  # daphne is shutting down, and would leave the socket open.
            await self.connection.close(CloseCode.RECONNECT)
            raise
        finally:
            self._release_connection()

    async def connect(self) -> None:
        headers = {key: value.decode("latin-1") for key, value in self.scope["headers"]}
        origin, host = headers.get(b"origin", ""), headers.get(b"host", "")
        if settings.USE_X_FORWARDED_HOST:
            host = headers.get(b"x-forwarded-host", host)
        if not is_own_origin(origin, host):
            logger.warning(
                "Refused a socket from %r to %r. If that is your site, have the proxy pass the"
                " Host header on, or list the origin in CSRF_TRUSTED_ORIGINS.",
                origin[:100],
                host[:100],
            )
            return await self.close()
        await self.accept()
        if shutdown_started.is_set():
            return await self.connection.close(CloseCode.RECONNECT)
        self.open_consumers.add(self)
        set_script_prefix(get_script_prefix(self.scope))
        query = parse_qs((self.scope.get("query_string") or b"").decode("latin-1"))
        snapshot = RequestSnapshot.from_scope(self.scope)
        capture_cookies(snapshot)
        await self.connection.open(query.get("ticket", [""])[0], snapshot)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        await self.connection.receive_frame(text_data or "")

    async def request_reconnect(self) -> None:
        """Close the socket so that the browser connects to another process."""
        await self.connection.close(CloseCode.RECONNECT)
        self._release_connection()

    def _release_connection(self) -> None:
        self.connection.transport.is_closed = True
        self.open_consumers.discard(self)
        self.connection.release_resources()
