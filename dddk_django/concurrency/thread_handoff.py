"""Awaits async host code from the thread that has entered the host's middleware."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from contextvars import ContextVar
from typing import Any

from asgiref.sync import AsyncToSync, ThreadSensitiveContext, async_to_sync
from django.db import connections

from dddk_django.concurrency.thread_pools import ElasticThreadPool

_middleware_connections = ContextVar[tuple[Any, ...]]("dddk_middleware_connections")


def _get_open_connections() -> list[Any]:
    return [db for db in connections.all(initialized_only=True) if db.connection is not None]


def record_middleware_connections() -> None:
    """Keep the open connections open, because middleware may have run `SET` on them."""
    _middleware_connections.set(tuple(_get_open_connections()))


def close_connections_after_middleware(*, pooled_only: bool) -> None:
    """Close what the access check has opened, so that host code which hangs holds no more."""
    if (kept := _middleware_connections.get(None)) is not None:
        for db in _get_open_connections():
            is_closable = not pooled_only or db.settings_dict["OPTIONS"].get("pool")
            if is_closable and db not in kept and not db.in_atomic_block:
                db.close()


class _HandoffExecutor(Executor):
    """Uses the waiting thread, and another one for tasks that the host code leaves running."""

    def __init__(self, waiting_thread: Executor) -> None:
        self._waiting_thread, self._fallback = waiting_thread, ElasticThreadPool("dddk-task", 1)

    def submit[**P, T](self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        try:
            return self._waiting_thread.submit(fn, *args, **kwargs)
        except RuntimeError:
            return self._fallback.submit(fn, *args, **kwargs)


def await_from_thread[T](
    awaitable: Awaitable[T], is_abandoned: Callable[[], bool], count_thread: Callable[[int], None]
) -> T:
    """Run `awaitable` on the event loop, and its `sync_to_async` calls on this thread.

    A waiting thread without a database connection is cheap, so `count_thread` exempts it from the
    limits on threads.
    """
    close_connections_after_middleware(pooled_only=False)
    exempt_count = 0 if _get_open_connections() else 1

    async def await_with_executor() -> T:
        # Never exited, which would make the ORM raise in a task that outlives `awaitable`.
        executor = _HandoffExecutor(AsyncToSync.executors.current)
        await ThreadSensitiveContext(executor=executor).__aenter__()  # type: ignore[no-untyped-call]
        return await awaitable

    async def await_in_task() -> T:
        task = asyncio.create_task(await_with_executor())
        if is_abandoned():  # The cancellation came before this task existed.
            asyncio.get_running_loop().call_soon(task.cancel)
        count_thread(-exempt_count)
        try:
            return await task
        finally:
            count_thread(exempt_count)

    return async_to_sync(await_in_task)()
