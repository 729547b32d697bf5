"""The event loop of the HTTP transport's handlers and runs, which therefore hold no worker."""

import asyncio
import logging
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

from dddk_django.concurrency.event_loop_thread import EventLoopThread
from dddk_django.runs.supervisor import MAX_HANDOVER_SECONDS, drain_runs

logger = logging.getLogger("dddk_django")


async def _close_generators() -> None:
    await asyncio.get_running_loop().shutdown_asyncgens()


_thread = EventLoopThread(_close_generators, "dddk-http")
_started_pids: set[int] = set()


def submit_coroutine[T](coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Schedule `coroutine` on the loop, which starts on first use in each process."""
    if (pid := os.getpid()) not in _started_pids:
        _started_pids.add(pid)
        # `atexit` is too late: thread pools are closed by then, and async tools need them.
        threading._register_atexit(drain_background_loop)  # type: ignore[attr-defined]
    return asyncio.run_coroutine_threadsafe(coroutine, _thread.get_loop())


def drain_background_loop() -> None:
    """Block until each run of the loop has ended or has been handed over to another process."""
    if os.getpid() in _started_pids:
        try:
            submit_coroutine(drain_runs(hand_over=True)).result(MAX_HANDOVER_SECONDS + 5)
        except Exception:
            logger.exception("Could not drain the runs. Their leases will expire instead.")
