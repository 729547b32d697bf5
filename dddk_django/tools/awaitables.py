"""Handles the return values of sync and async host functions alike."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import async_to_sync


def map_result(value: Any, function: Callable[[Any], Any]) -> Any:
    """Return `function(value)` or, if `value` is awaitable, an awaitable of that."""

    async def map_awaited_result(awaitable: Awaitable[Any]) -> Any:
        return map_result(await awaitable, function)

    return map_awaited_result(value) if inspect.isawaitable(value) else function(value)


def resolve_awaitable(value: Any) -> Any:
    """Return `value` or, if it is awaitable, its result. Call this on a sync thread."""

    async def await_value() -> Any:
        return await value

    return async_to_sync(await_value)() if inspect.isawaitable(value) else value
