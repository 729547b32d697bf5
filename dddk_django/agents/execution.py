"""Executes a run for a Python caller, and streams its output to that caller."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from dddk_django.concurrency import executors
from dddk_django.concurrency.cancellation import CancellationToken
from dddk_django.concurrency.executors import Executors, get_atomic_connections
from dddk_django.concurrency.sync_bridge import iterate_sync
from dddk_django.db.sqlite_transactions import mark_package_queries, release_sqlite_locks
from dddk_django.errors import DddkError, InputRequired, SessionBusy
from dddk_django.runs.chunks import Chunk
from dddk_django.runs.loop import Run, RunResult
from dddk_django.runs.triggers import LeasedRun

type RunTrigger = Callable[[], LeasedRun | None]
_stopping_tasks: set[asyncio.Task[Any]] = set()
"""Runs whose stream was closed, and which are about to release their leases."""


class RunNotStarted(Exception):
    """The trigger returned no run."""


class _TransactionExecutors(Executors):
    """Runs each job in the caller's transaction, and leaves no SQLite lock for a model call."""

    async def run_query[**P, T](
        self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def call_and_release() -> T:
            try:
                with mark_package_queries():
                    return fn(*args, **kwargs)
            finally:
                release_sqlite_locks()

        return await super().run_query(call_and_release)

    async def run_host_code[**P, T](
        self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def call_and_release() -> T:
            try:
                function = partial(fn, *args, **kwargs)
                return self.scope(function) if self.scope else function()
            finally:
                # As in the widget, two tool calls are not isolated from the writes between them.
                release_sqlite_locks(discard_reads=True)

        return await super().run_query(call_and_release)

    async def await_host_code[T](self, awaitable: Awaitable[T]) -> T:
        result = await awaitable
        await super().run_query(release_sqlite_locks, discard_reads=True)
        return result


async def _acquire_lease(trigger: RunTrigger, is_sync: bool) -> tuple[LeasedRun, Executors]:
    def call_trigger() -> tuple[LeasedRun, Executors]:
        release_sqlite_locks()
        with mark_package_queries():
            leased_run, server = trigger(), executors.get_server_executors()
        if leased_run is None:
            raise RunNotStarted
        if get_atomic_connections():  # Other threads cannot read an open transaction's writes.
            release_sqlite_locks()
            return leased_run, _TransactionExecutors()
        if leased_run.caller.acts_as_owner:  # The middleware must not share the caller's thread.
            return leased_run, Executors(host=server.host)
        if is_sync:
            return leased_run, Executors(lease_renewal=server)
        return leased_run, Executors(host=executors.get_python_host_executor())

    try:
        return await Executors().run_query(call_trigger)
    except SessionBusy:  # The lease may belong to a stream that is being garbage collected.
        loop, tasks = asyncio.get_running_loop(), _stopping_tasks - {asyncio.current_task()}
        if other_tasks := {task for task in tasks if task.get_loop() is loop}:
            await asyncio.wait(other_tasks, timeout=1)
        return await Executors().run_query(call_trigger)


async def stream_run(
    trigger: RunTrigger, *, is_streaming: bool, is_sync: bool
) -> AsyncGenerator[Chunk]:
    """Yield the run's chunks or, unless `is_streaming`, only a final one with the answer."""
    chunks, cancellation_token = asyncio.Queue[Chunk | None](), CancellationToken()

    async def execute_run() -> tuple[RunResult, str]:
        on_chunk = chunks.put_nowait if is_streaming else None
        leased_run, run_executors = await _acquire_lease(trigger, is_sync)
        run = Run(leased_run, run_executors, cancellation_token, on_chunk)
        result = await run.run_to_completion()
        if isinstance(run_executors, _TransactionExecutors):
            await Executors().run_query(release_sqlite_locks, restore_mode=True)
        return result, run.progress.full_text

    # A separate task, so that a cancelled caller cannot orphan the lease.
    task = asyncio.create_task(execute_run())
    task.add_done_callback(lambda _: chunks.put_nowait(None))
    try:
        while (chunk := await chunks.get()) is not None:
            yield chunk
    finally:
        if not task.done():
            _stopping_tasks.add(task)
            task.add_done_callback(_stopping_tasks.discard)
            cancellation_token.request_cancellation()
            await asyncio.wait([task])
    result, full_text = task.result()
    if result.error:
        raise result.error
    if result.wait is None and result.text is None:
        raise SessionBusy("The run was stopped, or the session was taken over or closed.")
    if result.wait and result.wait.session_id is None:
        raise DddkError(
            f"The agent asks {result.wait.question!r}, but store=False cannot be resumed."
        )
    text = full_text if is_streaming else result.text or ""
    yield Chunk(text=text, done=True, wait=result.wait, output=result.output)


def _extract_answer(final_chunk: Chunk) -> Any:
    if final_chunk.wait is not None:
        raise InputRequired(final_chunk.wait)
    return final_chunk.output


def get_answer(trigger: RunTrigger) -> Any:
    return _extract_answer(*iterate_sync(stream_run(trigger, is_streaming=False, is_sync=True)))


async def aget_answer(trigger: RunTrigger) -> Any:
    async with aclosing(stream_run(trigger, is_streaming=False, is_sync=False)) as chunks:
        return _extract_answer(await anext(chunks))
