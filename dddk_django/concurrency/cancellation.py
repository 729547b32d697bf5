"""Cooperative cancellation, which interrupts a run only while it awaits the model or a tool."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

TIMEOUT_SLACK = 0.03
"""A restarted timeout is longer by this fraction, so that most restarts need no new timer."""


class RunCancelled(Exception):
    """The run was stopped, or it lost its lease."""


class CancellationToken:
    """`Task.cancel` is unsafe: it could interrupt a run between a commit and its result."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self._timeout: asyncio.Timeout | None = None

    def request_cancellation(self) -> None:
        self.is_cancelled = True
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)

    def raise_if_cancelled(self) -> None:
        if self.is_cancelled:
            raise RunCancelled

    @asynccontextmanager
    async def limit_time(self, seconds: float | None) -> AsyncIterator[Callable[[], None]]:
        """Raise `RunCancelled`, or `TimeoutError` after `seconds`. Yield `restart_timeout`."""
        self.raise_if_cancelled()
        loop = asyncio.get_running_loop()

        def restart_timeout() -> None:
            self.raise_if_cancelled()
            if seconds and (timeout.when() or 0) < (deadline := loop.time() + seconds):
                timeout.reschedule(deadline + seconds * TIMEOUT_SLACK)

        try:
            async with asyncio.timeout(seconds) as timeout:
                self._timeout = timeout
                yield restart_timeout
        except TimeoutError:
            self.raise_if_cancelled()
            raise
        finally:
            self._timeout = None
