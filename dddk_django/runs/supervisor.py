"""Supervises runs that browsers start. They outlive their connection and end before the process."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from dddk_django.concurrency.cancellation import CancellationToken
from dddk_django.concurrency.executors import get_server_executors
from dddk_django.concurrency.tasks import spawn_detached_task
from dddk_django.conf import get_config
from dddk_django.db.errors import TRANSIENT_ERRORS
from dddk_django.errors import AccessRevoked, LLMError, TokenBudgetExceeded
from dddk_django.runs.access import refresh_caller
from dddk_django.runs.handover import offer_run
from dddk_django.runs.loop import Run
from dddk_django.runs.recovery import interrupt_runs
from dddk_django.runs.triggers import LeasedRun, start_queued_run

logger = logging.getLogger("dddk_django")
# Their sum is within the 10 seconds that Docker allows between SIGTERM and SIGKILL.
GRACE_SECONDS, CANCELLATION_SECONDS = 6.0, 1.5
# Below the 30 seconds after which gunicorn kills a worker that is exiting.
MAX_HANDOVER_SECONDS, HANDOVER_RETRY_SECONDS = 20.0, 0.25
# A process that serves both transports has two event loops.
_tracked_tasks: set[asyncio.Task[Any]] = set()
_active_runs: dict[Run, asyncio.AbstractEventLoop] = {}
shutdown_started = asyncio.Event()


def start_tracked_task[T](coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task that survives a disconnect and delays shutdown, so it can hold a lease."""
    task = spawn_detached_task(coroutine)
    _tracked_tasks.add(task)
    task.add_done_callback(_tracked_tasks.discard)
    return task


def get_active_runs(loop: asyncio.AbstractEventLoop | None = None) -> list[Run]:
    """Return the runs of `loop`, or of the whole process. Any thread may call this."""
    return [run for run, run_loop in _active_runs.copy().items() if loop in (None, run_loop)]


def launch_run(leased_run: LeasedRun | None) -> None:
    if leased_run is not None:
        run = Run(leased_run, get_server_executors(), CancellationToken())
        _active_runs[run] = asyncio.get_running_loop()
        start_tracked_task(_supervise_run(run, leased_run))


async def _supervise_run(run: Run, leased_run: LeasedRun) -> None:
    executors, session_id = get_server_executors(), leased_run.session.pk

    def lease_queued_run() -> LeasedRun | None:
        return start_queued_run(run.session, refresh_caller(leased_run.caller, run.session))

    try:
        failure = (await run.run_to_completion()).error
        if isinstance(failure, AccessRevoked | TokenBudgetExceeded):
            logger.info("The run in session %s ended early: %r", session_id, failure)
        elif failure is not None:
            trace = None if isinstance(failure, LLMError) else failure
            logger.error("The reply in session %s failed: %s", session_id, failure, exc_info=trace)
        # A queued message needs its visitor's request. Otherwise their connection starts its run.
        is_queue_ready = run.session.queued and not run.session.lease
        if is_queue_ready and not (shutdown_started.is_set() or leased_run.caller.acts_as_owner):
            executors = leased_run.caller.bind_executors(executors, lambda: run.session)
            with suppress(AccessRevoked):  # The owner's next connection starts the run.
                launch_run(await executors.run_host_code(lease_queued_run))
    except TRANSIENT_ERRORS as error:  # The next connection starts the run.
        logger.warning("Could not start the queued run of session %s: %s", session_id, error)
    except Exception:
        logger.exception("The run in session %s could not be stored.", session_id)
    finally:
        del _active_runs[run]


async def _wait_for_tracked_tasks(timeout: float) -> None:
    loop = asyncio.get_running_loop()
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while tasks := [task for task in _tracked_tasks.copy() if task.get_loop() is loop]:
                await asyncio.wait(tasks)


async def cancel_all_runs(timeout: float) -> None:
    """Cancel the runs of the current event loop."""
    for run in get_active_runs(asyncio.get_running_loop()):
        run.cancellation_token.request_cancellation()
    await _wait_for_tracked_tasks(timeout)


async def drain_runs(*, hand_over: bool = False) -> None:
    """Let runs finish for a grace period, then mark the rest as interrupted and keep their text.

    With `hand_over`, a run that outlasts the grace period moves to another process instead, or has
    `MAX_HANDOVER_SECONDS` to finish if it cannot move.
    """
    loop, run_query = asyncio.get_running_loop(), get_server_executors().run_query
    deadline = loop.time() + MAX_HANDOVER_SECONDS
    shutdown_started.set()
    await _wait_for_tracked_tasks(min(GRACE_SECONDS, get_config().lease_seconds / 5))
    while hand_over and loop.time() < deadline and (runs := get_active_runs(loop)):
        for run in runs:
            await run_query(offer_run, run.session)
        await _wait_for_tracked_tasks(HANDOVER_RETRY_SECONDS)
    await cancel_all_runs(CANCELLATION_SECONDS)
    # An approved tool ignores cancellation. End its run so the visitor need not await lease expiry.
    if runs := get_active_runs(loop):
        await run_query(interrupt_runs, [run.session for run in runs])
