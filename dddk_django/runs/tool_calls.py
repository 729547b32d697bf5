"""Runs the host's code for one tool call, and converts its return value to a `CallOutcome`."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import DatabaseError, transaction

from dddk_django.concurrency.executors import Executors, get_atomic_connections
from dddk_django.conf import get_config
from dddk_django.context import AgentContext
from dddk_django.conversations.questions import Question
from dddk_django.conversations.surfaces import build_surface_question
from dddk_django.llm import ToolCall
from dddk_django.pieces import Group, Piece, Surface, get_catalog
from dddk_django.runs.access import GuardedCall
from dddk_django.runs.interfaces import DelegationRequest
from dddk_django.runs.staff_requests import StaffRequest, build_staff_request
from dddk_django.runs.waits.approval import request_tool_approval
from dddk_django.runs.waits.visitor_question import VisitorQuestion, build_visitor_question
from dddk_django.tools import Tool, ToolResult, serialize_error, serialize_result
from dddk_django.tools.awaitables import map_result
from dddk_django.tools.bound_call import BoundCall
from dddk_django.tools.page_events import PageUpdate

type HostCallable = Callable[[AgentContext], Any]
type CallOutcome = ToolResult | Question | DelegationRequest | ShownSurface | StaffRequest
TIMED_OUT = ToolResult.from_failure(
    "timeout", "The tool took too long. Its outcome is unknown: it may yet take effect."
)


@dataclass(frozen=True, slots=True)
class ShownSurface:
    """A surface that a tool returned. The run displays it and does not wait for an answer."""

    question: Question
    result: ToolResult


@dataclass(frozen=True, slots=True)
class WaivedApproval:
    """`confirm` returned False. The run stores the call, shows its label and calls `function`."""

    function: HostCallable


@dataclass(frozen=True, slots=True)
class _ConfirmResult:
    """Defers the rendering of an approval to a sync thread, because `confirm` may be async."""

    tool: Tool
    call: ToolCall
    arguments: dict[str, Any]
    confirmation: Any


def build_unknown_tool_result(name: str, tools: dict[str, Tool]) -> ToolResult:
    """A tool that the user may not access gets the same result as one that does not exist."""
    message = f"There is no tool named {name[:64]!r}. Tools: {', '.join(tools) or 'none'}."
    return ToolResult.from_failure("unknown", message)


def prepare_tool_call(tool: Tool, call: ToolCall, *, skip_confirm: bool = False) -> HostCallable:
    def invoke_tool(ctx: AgentContext) -> Any:
        if not tool.is_accessible_to(ctx.user):
            raise PermissionDenied
        arguments = tool.parse_arguments(call.arguments)
        if tool.confirm and not skip_confirm:
            confirmation = tool.evaluate_confirm(ctx, arguments)
            return map_result(confirmation, partial(_ConfirmResult, tool, call, arguments))
        return tool.invoke_handler(ctx, arguments)

    return invoke_tool


def get_tool_timeout(tool: Tool | None, executors: Executors) -> float | None:
    """Return None for a sync tool on the caller's thread, which the run cannot abandon."""
    functions = (tool.handler, tool.confirm) if tool else ()
    if executors.host is None and not any(map(inspect.iscoroutinefunction, functions)):
        return None
    return get_config().limits.tool_seconds


@contextmanager
def isolate_database_errors() -> Iterator[None]:
    """Roll back a `DatabaseError` to a savepoint, so the run can still use the open transaction.

    Any other exception keeps the tool's writes, as it would outside a transaction.
    """
    deferred_error = None
    with ExitStack() as savepoints:
        for connection in get_atomic_connections():
            savepoints.enter_context(transaction.atomic(connection.alias))
        try:
            yield
        except DatabaseError:
            raise
        except Exception as error:
            deferred_error = error
    if deferred_error:
        raise deferred_error


async def execute_tool_call(
    call: ToolCall, function: GuardedCall, ctx: AgentContext
) -> CallOutcome | WaivedApproval:
    def convert_value(value: Any) -> CallOutcome | WaivedApproval:
        if isinstance(value, BoundCall) and ctx.agent_session:
            return build_staff_request(value, call.arguments, ctx.agent_session)
        return build_outcome(value, function.update_context(ctx))

    def call_function() -> Any:
        with isolate_database_errors():
            value = function(ctx)
            return value if inspect.isawaitable(value) else convert_value(value)

    try:
        return await function.executors.run_and_await(call_function, convert_value)
    except Exception as error:
        return serialize_error(PermissionDenied() if function.revocation else error, call.name)


def build_outcome(value: Any, ctx: AgentContext) -> CallOutcome | WaivedApproval:
    if isinstance(value, ToolResult | Question | DelegationRequest):
        return value
    if isinstance(value, _ConfirmResult):
        tool, call = value.tool, value.call
        if value.confirmation is False:
            return WaivedApproval(prepare_tool_call(tool, call, skip_confirm=True))
        return request_tool_approval(tool, value.confirmation, value.arguments, call.arguments)
    if isinstance(value, PageUpdate):
        return _attach_effect(build_outcome(value.return_value, ctx), value)
    question = value if isinstance(value, VisitorQuestion) else None
    value = question.surface if question else value
    if isinstance(value, list) and value and all(isinstance(item, Piece) for item in value):
        value = Group(children=value)
    if not (question or isinstance(value, Piece | Surface)):
        return serialize_result(value)
    surface = get_catalog().resolve(value, ctx)
    if question and surface.is_interactive:
        return build_visitor_question(surface, question.placement)
    result = {"shown": surface.json, "note": "The visitor can see this now. Do not repeat it."}
    return ShownSurface(build_surface_question(surface, "inline"), serialize_result(result))


def _attach_effect(
    outcome: CallOutcome | WaivedApproval, update: PageUpdate
) -> CallOutcome | WaivedApproval:
    if isinstance(outcome, ShownSurface):
        effect = update.build_effect(outcome.result)
        return replace(outcome, result=replace(outcome.result, effect=effect))
    if isinstance(outcome, ToolResult) and outcome.ok:
        return replace(outcome, effect=update.build_effect(outcome))
    return outcome
