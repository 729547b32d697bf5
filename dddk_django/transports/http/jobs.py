"""Keeps a slow handler from holding a worker.

If a request's work outlasts its timeout, it becomes a job: the response carries a secret, and the
remaining messages go to a buffer, which the browser's next requests read in any process. Deleting
the buffer cancels the job.
"""

import asyncio
import logging
import secrets
import time

from django.db import Error

from dddk_django.concurrency.executors import get_server_executors
from dddk_django.connections.buffers import Buffer
from dddk_django.connections.transport import CloseCode
from dddk_django.runs.supervisor import start_tracked_task
from dddk_django.transports.http.connection import HttpConnection, Reply
from dddk_django.transports.http.draft_mirror import draft_mirror
from dddk_django.widget.session_update import SessionUpdate

FLUSH_SECONDS, HEARTBEAT_SECONDS = 0.1, 1
# A running job's buffer expires soon after its process dies. A result waits for a hidden tab.
RUNNING_LIFETIME_SECONDS, RESULT_LIFETIME_SECONDS = 15, 120
logger = logging.getLogger("dddk_django")


def _get_job_buffer(connection_id: str, secret: str) -> Buffer:
    return Buffer(f"job:{connection_id}:{secret}")


def _build_pending_reply(messages: list[str], secret: str, offset: int) -> Reply:
    job = {"secret": secret, "offset": len(messages)}
    return {"messages": messages[offset:], "job": job, "active": True}


async def run_exchange(
    connection: HttpConnection, update: SessionUpdate | None, frames: list[str], timeout: float
) -> Reply:
    """Call `exchange_frames`. Return its reply, or that of a job after `timeout` seconds."""
    connection.client.ticket.activate_locale()
    exchange = connection.start_task(connection.exchange_frames(update, frames))
    exchange.add_done_callback(lambda task: draft_mirror.ensure_running())
    await asyncio.wait([exchange], timeout=timeout)
    if not connection.tasks:
        return connection.build_reply()
    secret = secrets.token_urlsafe(32)
    buffer = _get_job_buffer(connection.cursor.connection_id, secret)
    run_query = get_server_executors().run_query
    await run_query(buffer.append_value, {"messages": []}, RUNNING_LIFETIME_SECONDS)
    start_tracked_task(_write_job_output(connection, buffer))
    return _build_pending_reply(connection.transport.messages, secret, 0)


async def _write_job_output(connection: HttpConnection, buffer: Buffer) -> None:
    run_query, messages = get_server_executors().run_query, connection.transport.messages
    written_count, written_at = len(messages), time.monotonic()
    try:
        while connection.tasks:
            if len(messages) > written_count or time.monotonic() > written_at + HEARTBEAT_SECONDS:
                written_count, written_at = len(messages), time.monotonic()
                output = {"messages": messages.copy()}
                if not await run_query(buffer.replace_value, output, RUNNING_LIFETIME_SECONDS):
                    return
            else:
                await asyncio.wait(connection.tasks, timeout=FLUSH_SECONDS)
        await run_query(buffer.replace_value, connection.build_reply(), RESULT_LIFETIME_SECONDS)
    except Error as error:
        logger.warning("Cancelling a request because the database is unavailable: %s", error)
    finally:
        connection.transport.is_closed = True
        connection.release_resources()


def read_job(connection_id: str, secret: str, offset: int) -> Reply:
    """Return the job's messages from the index `offset`, and its final reply if it has ended."""
    buffer = _get_job_buffer(connection_id, secret)
    if not (values := buffer.read_values()):
        return {"messages": [], "close": CloseCode.RECONNECT.value}
    reply: Reply = values[0]
    if "cursor" not in reply and "close" not in reply:
        reply = _build_pending_reply(reply["messages"], secret, offset)
        reply["job"]["offset"] = max(offset, reply["job"]["offset"])
        return reply
    buffer.delete_values()
    return reply | {"messages": reply["messages"][offset:]}


def cancel_job(connection_id: str, secret: str) -> None:
    _get_job_buffer(connection_id, secret).delete_values()
