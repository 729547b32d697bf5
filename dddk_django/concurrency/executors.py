"""Assigns synchronous work to threads, so that one slow call does not block other sessions."""

import asyncio
import contextvars
import inspect
import operator
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any, Protocol

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import connections

from dddk_django.concurrency.scheduler import FairScheduler, HostExecutor
from dddk_django.concurrency.tasks import create_background_task
from dddk_django.concurrency.thread_handoff import await_from_thread
from dddk_django.concurrency.thread_pools import ElasticThreadPool
from dddk_django.conf import get_config
from dddk_django.db.vendors import has_single_writer
from dddk_django.errors import AccessRevoked

_DATABASE_THREAD, _REQUEST_THREAD = "dddk-database", "dddk-tool"
_query_scope = contextvars.ContextVar[Any]("dddk_query_scope", default=None)


class RequestScope(Protocol):
    """Calls `function` inside the host's middleware, or raises `AccessRevoked` and does not."""

    def __call__[T](self, function: Callable[[], T], /) -> T: ...


def get_atomic_connections() -> list[Any]:
    """Return this thread's connections that are inside `atomic()`."""
    return [db for db in connections.all(initialized_only=True) if db.in_atomic_block]


@dataclass(frozen=True, slots=True)
class Executors:
    """The executors of a run. None selects the caller's thread, and so its transaction."""

    database: Executor | None = None
    host: Executor | None = None
    lease_renewal: Executors | None = None
    """Renews the lease while a tool blocks the caller's thread."""
    scope: RequestScope | None = None
    """The request in which host code runs. None runs it outside the middleware."""

    def label_host_jobs(self, **labels: Any) -> Executors:
        """Return executors whose host code has the `job_type` or `owner` in `labels`."""
        if not isinstance(self.host, HostExecutor):
            return self
        return replace(self, host=replace(self.host, **labels))

    async def run_query[**P, T](
        self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run the package's own database work, which is short."""
        token = _query_scope.set(self.scope)
        try:
            return await _get_query_runner(self.database)(fn, *args, **kwargs)  # type: ignore[no-any-return]
        finally:
            _query_scope.reset(token)

    async def run_host_code[**P, T](
        self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run the host project's code, which may be slow. The default job type is `fn`'s name."""
        host = self.host
        if isinstance(host, HostExecutor) and not host.job_type:
            host = replace(host, job_type=getattr(fn, "__qualname__", ""))
        if self.scope is None:
            return await _bind_to_executor(fn, host)(*args, **kwargs)
        call = _bind_to_executor(partial(self.scope, partial(fn, *args, **kwargs)), host)
        # A cancelled `sync_to_async` would wait for its thread if that is in `async_to_sync`.
        task = create_background_task(call(), contextvars.copy_context())
        try:
            return await asyncio.shield(task)
        finally:
            if task.cancel():
                task.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def run_and_await[T](self, function: Callable[[], Any], finish: Callable[[Any], T]) -> T:
        """Return `function()` or, if that is awaitable, `finish` of its result, in one request."""
        if self.scope is None:
            value = await self.run_host_code(function)
            if inspect.isawaitable(value):
                value = await self.run_host_code(finish, await self.await_host_code(value))
            return value  # type: ignore[no-any-return]
        is_abandoned = False
        count_thread = getattr(self.host, "count_thread", lambda increment: None)

        def call_and_await() -> Any:
            if inspect.isawaitable(value := function()):
                return finish(await_from_thread(value, lambda: is_abandoned, count_thread))
            return value

        try:
            return await self.run_host_code(call_and_await)  # type: ignore[no-any-return]
        finally:
            is_abandoned = True

    async def await_host_code[T](self, awaitable: Awaitable[T]) -> T:
        """Await host code, with a dedicated thread for its `sync_to_async` and async ORM calls."""
        if self.host is None:
            return await awaitable
        # Only the outermost ThreadSensitiveContext gets a thread, so the caller's is left out.
        # Passing `executor=` instead would break tasks that the host code leaves running.
        context = contextvars.Context()
        for variable, value in contextvars.copy_context().items():
            if not isinstance(value, ThreadSensitiveContext):
                context.run(variable.set, value)
        # A cancelled caller must not await the cleanup, which queues behind a running sync call.
        task = create_background_task(_await_with_thread(awaitable), context)
        try:
            return await asyncio.shield(task)
        finally:
            if task.cancel() and isinstance(self.host, HostExecutor):
                self.host.count_thread_until_done(task)


def _bind_to_executor[**P, T](
    fn: Callable[P, T], executor: Any
) -> Callable[P, Coroutine[Any, Any, T]]:
    return sync_to_async(fn, thread_sensitive=executor is None, executor=executor)


@lru_cache(maxsize=8)
def _get_query_runner(executor: Executor | None) -> Any:
    """Building a `sync_to_async` wrapper for each query would add half to its cost."""
    return _bind_to_executor(operator.call, executor)


async def _await_with_thread[T](awaitable: Awaitable[T]) -> T:
    async with ThreadSensitiveContext():
        try:
            return await awaitable
        finally:
            await sync_to_async(connections.close_all)()


@cache
def get_server_executors() -> Executors:
    # SQLite allows one writer, and a second one polls with sleeps instead of queueing.
    writer_count = 1 if any(map(has_single_writer, connections.all())) else 4
    tool_threads = get_config().tool_threads
    capacity = 2 * tool_threads
    for db in connections.all():  # Hung tools must leave pooled connections for other queries.
        if isinstance(pool := db.settings_dict["OPTIONS"].get("pool"), dict):
            pool_size = pool.get("max_size") or pool.get("min_size", 0)
            capacity = min(capacity, max(tool_threads, pool_size - writer_count))
    return Executors(
        ElasticThreadPool(_DATABASE_THREAD, writer_count),
        HostExecutor(FairScheduler(_REQUEST_THREAD, capacity)),
    )


@cache
def get_python_host_executor() -> HostExecutor:
    """Return an executor whose threads have no thread locals left by middleware."""
    host = get_server_executors().host
    assert isinstance(host, HostExecutor)
    return replace(host, pool=ElasticThreadPool(f"{_REQUEST_THREAD}-python", sys.maxsize))


def is_request_thread() -> bool:
    """Return True if this thread runs one job at a time, each of which may enter the middleware."""
    return threading.current_thread().name == _REQUEST_THREAD


def run_outside_database_thread(function: Callable[[], object], fallback: RequestScope) -> None:
    """Call `function` now or, from a shared database thread, in a request on a tool thread.

    The request is that of the current query or, if its visitor is absent, that of `fallback`.
    """
    is_database_thread = threading.current_thread().name == _DATABASE_THREAD
    if is_database_thread and (pool := get_server_executors().host):
        pool.submit(call_in_any_scope, function, _query_scope.get(), fallback)
    else:
        function()


def call_in_any_scope(function: Callable[[], object], *scopes: RequestScope | None) -> None:
    """Call `function` even if the middleware rejects each of `scopes`, so no signal is lost."""
    for scope in filter(None, scopes):
        with suppress(AccessRevoked):
            scope(function)
            return
    # Middleware may have left another tenant in the thread locals of this thread.
    get_python_host_executor().submit(function)
