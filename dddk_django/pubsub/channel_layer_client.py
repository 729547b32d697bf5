"""The process's single connection to the channel layer. It never blocks, and may lose messages."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from channels.exceptions import ChannelFull
from channels.layers import channel_layers
from django.utils.crypto import salted_hmac
from django.utils.module_loading import import_string

type Notification = Sequence[Any]
# Processes of different releases must join the same group, so this value must not change.
GROUP_SALT = "dddk_django.widget.link"
BROADCAST = ""
HEARTBEAT_SECONDS, BATCH_SECONDS, TIMEOUT_SECONDS, RETRY_SECONDS = 4.0, 0.02, 3.0, 1.0
logger = logging.getLogger("dddk_django")


def create_layer() -> Any:
    """Return a new default layer, because only one event loop may receive on the host's."""
    config = channel_layers.configs["default"]
    layer_class, options = import_string(config["BACKEND"]), config.get("CONFIG", {})
    if not hasattr(layer_class, "brpop_timeout"):
        return layer_class(**options)
    # The defaults of the core Redis layer suit one channel for each socket, not for each process.
    # Its blocking read must also end before the five idle seconds after which redis-py 8 raises.
    subclass = type(layer_class.__name__, (layer_class,), {"brpop_timeout": 2})
    return subclass(**{**options, "capacity": 1_000, "group_expiry": 120})


class ChannelLayerClient:
    """Use it on one event loop. It only sends until `start_listening` is called."""

    def __init__(
        self, on_receive: Callable[[str, Notification], None], on_heartbeat: Callable[[bool], None]
    ) -> None:
        """`on_heartbeat` is called while listening, with True the first time after connecting."""
        self.channel_name = ""  # Empty while other processes cannot reach this one.
        self._on_receive, self._on_heartbeat = on_receive, on_heartbeat
        # SECRET_KEY is part of the hash, so two sites that share a Redis server are isolated.
        digest = salted_hmac(GROUP_SALT, "group", algorithm="sha256").hexdigest()
        self._group, self._has_failed = f"dddk.{digest[:16]}", False
        self._outbox: dict[str, list[Notification]] = {}
        self._has_pending, self._is_listening, self._is_idle = (asyncio.Event() for _ in range(3))
        self._is_idle.set()
        self._task: asyncio.Task[None] | None = None

    def send_notification(self, channel_name: str, *notification: Any) -> None:
        self._outbox.setdefault(channel_name, []).append(notification)
        self._is_idle.clear()
        self._has_pending.set()
        self._task = self._task or asyncio.create_task(self._maintain_connection())

    def start_listening(self) -> None:
        self._is_listening.set()
        self._task = self._task or asyncio.create_task(self._maintain_connection())

    async def wait_until_idle(self) -> None:
        """Wait until every notification has been sent or discarded."""
        await self._is_idle.wait()

    async def _maintain_connection(self) -> None:
        while True:
            try:
                await self._run_connection(create_layer())
            except* Exception as errors:
                if not self._has_failed:
                    message = "The channel layer failed. Processes poll until it recovers: %r"
                    logger.warning(message, errors.exceptions[0])
            self._has_failed = True
            self._outbox.clear()
            self._is_idle.set()
            await asyncio.sleep(RETRY_SECONDS)

    async def _run_connection(self, layer: Any) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._send_batches(layer))
                await self._is_listening.wait()
                channel_name = await asyncio.wait_for(layer.new_channel(), TIMEOUT_SECONDS)
                tasks.create_task(self._receive_batches(layer, channel_name))
                await self._send_heartbeats(layer, channel_name)
        finally:
            self.channel_name = ""
            # The pub/sub layer's `flush` only disconnects. Any other's deletes the host's messages.
            with suppress(Exception):
                closing = layer.flush() if "PubSub" in type(layer).__name__ else layer.close_pools()
                await asyncio.wait_for(closing, TIMEOUT_SECONDS)

    async def _send_batches(self, layer: Any) -> None:
        while await self._has_pending.wait():
            self._has_pending.clear()
            outbox, self._outbox = self._outbox, {}
            for recipient, notifications in outbox.items():
                message = {"type": "dddk.notes", "from": self.channel_name, "notes": notifications}
                send = layer.group_send if recipient == BROADCAST else layer.send
                with suppress(ChannelFull):  # The recipient's process has died.
                    await asyncio.wait_for(send(recipient or self._group, message), TIMEOUT_SECONDS)
                self._has_failed = False
            if not self._outbox:
                self._is_idle.set()
            await asyncio.sleep(BATCH_SECONDS)

    async def _send_heartbeats(self, layer: Any, channel_name: str) -> None:
        while True:
            # Join each time, because Redis loses its groups when it restarts.
            await asyncio.wait_for(layer.group_add(self._group, channel_name), TIMEOUT_SECONDS)
            is_first, self.channel_name = not self.channel_name, channel_name
            self.send_notification(channel_name, "beat")
            self._on_heartbeat(is_first)
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _receive_batches(self, layer: Any, channel_name: str) -> None:
        while True:
            # The process receives its own heartbeats, so a timeout means a broken connection.
            message = await asyncio.wait_for(layer.receive(channel_name), 3 * HEARTBEAT_SECONDS)
            if message["from"] != channel_name:
                for notification in message["notes"]:
                    self._on_receive(message["from"], notification)
