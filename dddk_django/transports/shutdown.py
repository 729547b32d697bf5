"""Graceful shutdown on SIGTERM, so that no visitor waits for a lease to expire after a deploy."""

import asyncio
import logging
import sys
from typing import Any

lazy from twisted.internet.defer import Deferred

from dddk_django.pubsub.hub import hub
from dddk_django.runs.supervisor import drain_runs
from dddk_django.transports.http.background_loop import drain_background_loop
from dddk_django.transports.websocket import WidgetConsumer

logger = logging.getLogger("dddk_django")


async def shut_down_gracefully() -> None:
    reconnects = map(WidgetConsumer.request_reconnect, WidgetConsumer.open_consumers)
    try:
        await asyncio.gather(drain_runs(), asyncio.to_thread(drain_background_loop), *reconnects)
    except Exception:
        logger.exception("Could not drain the runs. Their leases will expire instead.")
    if hub.relay:
        await asyncio.to_thread(hub.relay.flush_events)


def register_daphne_shutdown() -> None:
    """daphne sends no lifespan events, but its reactor waits for triggers before it stops."""
    reactor: Any = sys.modules.get("twisted.internet.reactor")
    if reactor is not None and reactor.running:
        create_task = asyncio.get_running_loop().create_task
        reactor.addSystemEventTrigger(
            "before", "shutdown", lambda: Deferred.fromFuture(create_task(shut_down_gracefully()))
        )


async def handle_lifespan(application: Any, scope: Any, receive: Any, send: Any) -> None:
    """Pass the lifespan events to the host's `application`, and complete those that it ignores."""
    pending_types, sent_types = list[str](), list[str]()

    async def receive_event() -> Any:
        message = await receive()
        pending_types.append(message["type"])
        if message["type"] == "lifespan.shutdown":
            await shut_down_gracefully()
        return message

    async def send_response(message: Any) -> None:
        pending_types.clear()
        sent_types.append(message["type"])
        await send(message)

    try:
        await application(scope, receive_event, send_response)
    except Exception:  # Django does not support lifespan, and raises before any response.
        if sent_types:
            raise
    while not any("shutdown" in sent_type or "failed" in sent_type for sent_type in sent_types):
        if not pending_types:
            await receive_event()
        await send_response({"type": f"{pending_types[0]}.complete"})
