"""Helpers for asyncio tasks that outlive the code that starts them."""

import asyncio
import contextvars
from collections.abc import Coroutine
from typing import Any

from django.urls import get_script_prefix, set_script_prefix
from django.utils import timezone, translation

from dddk_django.tracing import copy_trace_context

_background_tasks: set[asyncio.Task[Any]] = set()


def create_background_task[T](
    coroutine: Coroutine[Any, Any, T], context: contextvars.Context
) -> asyncio.Task[T]:
    task = asyncio.create_task(coroutine, context=context)
    _background_tasks.add(task)  # The loop itself keeps only a weak reference.
    task.add_done_callback(_background_tasks.discard)
    return task


def spawn_detached_task[T](coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task that inherits only the active language, time zone, script prefix and span."""
    return create_background_task(coroutine, build_detached_context())


def build_detached_context() -> contextvars.Context:
    context = contextvars.Context()
    context.run(translation.activate, translation.get_language() or "en")
    context.run(timezone.activate, timezone.get_current_timezone())
    context.run(set_script_prefix, get_script_prefix())
    copy_trace_context(context)
    return context


def get_running_loop_or_none() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
