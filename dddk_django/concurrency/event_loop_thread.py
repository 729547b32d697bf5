"""A daemon thread that runs an event loop for callers on any other thread."""

import asyncio
import atexit
import os
import socket
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import Any

from dddk_django.concurrency.thread_pools import ExecutorJob

EXIT_TIMEOUT_SECONDS = 3.0


class _ExitSafeEventLoop(asyncio.EventLoop):
    def __init__(self, owner: EventLoopThread) -> None:
        super().__init__()
        # Keeps the owner's pending tasks alive: destroying them at exit prints warnings.
        self._owner = owner

    async def getaddrinfo(self, *args: Any, **kwargs: Any) -> Any:
        """Avoid the default executor, which is shut down before `atexit` callbacks run."""
        job = ExecutorJob(Future(), partial(socket.getaddrinfo, *args, **kwargs))
        threading.Thread(target=job.run_function, name="dddk-resolver", daemon=True).start()
        return await asyncio.wrap_future(job.future)


class EventLoopThread:
    """Starts on first use in each process, and runs `on_exit` in its loop when that exits."""

    def __init__(
        self, on_exit: Callable[[], Coroutine[Any, Any, None]], name: str = "dddk-relay"
    ) -> None:
        self._on_exit, self._name, self._lock = on_exit, name, threading.Lock()
        # A forked process inherits this object and its exit hook, but not the thread.
        self._loops_by_pid: dict[int, asyncio.AbstractEventLoop] = {}

    def get_loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if (loop := self._loops_by_pid.get(pid := os.getpid())) is None:
                loop = _ExitSafeEventLoop(self)
                threading.Thread(target=loop.run_forever, name=self._name, daemon=True).start()
                self._loops_by_pid[pid] = loop
                atexit.register(self.run_exit_callback)
            return loop

    def call_soon(self, callback: Callable[..., None], *args: Any) -> None:
        with suppress(RuntimeError):  # A finalizing interpreter starts no threads.
            self.get_loop().call_soon_threadsafe(callback, *args, context=Context())

    def run_exit_callback(self) -> None:
        if loop := self._loops_by_pid.get(os.getpid()):
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(self._on_exit(), loop).result(EXIT_TIMEOUT_SECONDS)
