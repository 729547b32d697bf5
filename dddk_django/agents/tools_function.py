"""`tools=` as a function of the context."""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from functools import lru_cache
from typing import Any

from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured

from dddk_django.context import AgentContext
from dddk_django.tools import Tool, ToolSource, as_tool
from dddk_django.tools.signature import get_signature

type ToolList = Iterable[Tool | ToolSource | Callable[..., Any]]
type ToolsFunction = Callable[[AgentContext], ToolList | Awaitable[ToolList]]
_get_cached_tool = lru_cache(maxsize=512)(as_tool)


def check_tools_function(function: Any) -> ToolsFunction:
    try:
        if isinstance(function, Tool):
            raise TypeError
        get_signature(function).bind(AgentContext)
    except TypeError:
        raise ImproperlyConfigured(
            "tools= is a list of tools, or a function that takes the AgentContext and returns one,"
            f" not {function!r}. Put a single tool in a list."
        ) from None
    return function  # type: ignore[no-any-return]


def call_tools_function(function: ToolsFunction, ctx: AgentContext) -> list[Tool | ToolSource]:
    tools: Any = function(ctx)
    if inspect.isawaitable(tools):
        tools = async_to_sync(_await_tools)(tools)
    sources = list(tools) if isinstance(tools, Iterable) else [tools]
    if callable(tools) or not all(
        callable(item) or isinstance(item, ToolSource) for item in sources
    ):
        raise ImproperlyConfigured(f"{function!r} must return a list of tools, not {tools!r}.")
    return [item if isinstance(item, ToolSource) else _convert_to_tool(item) for item in sources]


async def _await_tools(awaitable: Awaitable[ToolList]) -> ToolList:
    return await awaitable


def _convert_to_tool(source: Any) -> Tool:
    """Build a module-level function's schema once. A closure may hold a visitor's data."""
    is_shared = inspect.isfunction(source) and source.__closure__ is None
    is_shared = is_shared and "<locals>" not in source.__qualname__
    return _get_cached_tool(source) if is_shared else as_tool(source)
