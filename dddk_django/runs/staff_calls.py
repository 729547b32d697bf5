"""Rebuilds a call that waits for staff from its WAIT turn, in any process."""

from collections import OrderedDict
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _
from pydantic_core import to_json

from dddk_django.context import AgentContext
from dddk_django.errors import InvalidAnswer, ToolError
from dddk_django.host.owner import load_user
from dddk_django.models import AgentSession, Wait
from dddk_django.models.turn_data import StaffApprovalWaitData
from dddk_django.runs.agent_registry import get_configured_agents
from dddk_django.runs.interfaces import Agent, Caller
from dddk_django.runs.triggers import find_waiting_tool
from dddk_django.runs.waits.approval import serialize_arguments
from dddk_django.text import make_storable
from dddk_django.tools import InvalidArguments, Tool
from dddk_django.tools.bound_call import BoundCall

# Lazy, because the approver reads them, in another language than the call's.
TOOL_UNAVAILABLE: Any = _("The tool was removed, or the customer may no longer use it.")
ARGUMENTS_CHANGED: Any = _("The tool no longer accepts these exact arguments.")
MAX_UNLISTED_AGENTS = 1_000
_unlisted_agents: OrderedDict[str, Agent] = OrderedDict()
"""The agents of recent requests, by call id, that are not in `DDDK["AGENTS"]`."""


def register_unlisted_agent(call_id: str, agent: Agent) -> None:
    _unlisted_agents[call_id] = agent
    if len(_unlisted_agents) > MAX_UNLISTED_AGENTS:
        _unlisted_agents.popitem(last=False)


def build_owner_caller(wait: Wait, session: AgentSession) -> Caller | None:
    """Return the owner as a caller of the agent of `wait`, or None if that is not available."""
    data = wait.get_data(StaffApprovalWaitData)
    agent = get_configured_agents().get(wait.agent) or _unlisted_agents.get(data.idempotency_key)
    if agent is None:
        return None
    user, acts_as_owner = _load_owner(session), bool(session.host)
    return Caller(
        agent, user, data.language, data.is_present, alias=wait.agent, acts_as_owner=acts_as_owner
    )


def _load_owner(session: AgentSession) -> Any:
    return session.acting_user if session.user_id is None else load_user(session.user_id)


def _find_tool(
    wait: Wait, session: AgentSession, request: Any
) -> tuple[Tool | None, AgentContext | None]:
    data = wait.get_data(StaffApprovalWaitData)
    if caller := build_owner_caller(wait, session):
        caller = replace(caller, acts_as_owner=False, request=request, present=True)
        if not caller.agent.is_accessible_to(caller.user):
            return None, None
        tool = find_waiting_tool(data, caller.get_tools(session), caller, session)
        return tool, caller.build_context(session)
    if not wait.agent:  # An unlisted agent of another process. A module-level tool needs none.
        with suppress(ImportError):
            if isinstance(tool := import_string(data.origin or ""), Tool):
                user = _load_owner(session)
                return tool, AgentContext(user=user, request=request, agent_session=session)
    return None, None


def _sort_lists(value: Any) -> Any:
    """A set has another order in each process."""
    if isinstance(value, dict):
        return {key: _sort_lists(value[key]) for key in sorted(value)}
    return sorted(map(_sort_lists, value), key=to_json) if isinstance(value, list) else value


def restore_call(wait: Wait, session: AgentSession, request: Any) -> tuple[BoundCall, AgentContext]:
    """Return the call that staff were shown, or raise `InvalidAnswer`. This runs host code."""
    data = wait.get_data(StaffApprovalWaitData)
    tool, ctx = _find_tool(wait, session, request)
    if not (tool and ctx and tool.origin == data.origin and tool.is_accessible_to(ctx.user)):
        raise InvalidAnswer(TOOL_UNAVAILABLE)
    ctx = replace(ctx, call_id=data.idempotency_key)
    # The stored values include defaults, which may have changed or may differ for each call.
    for raw_arguments in (data.raw_arguments, to_json(data.arguments).decode()):
        try:
            call = tool.restore_call(ctx, raw_arguments)
            values = make_storable(serialize_arguments(call.arguments))
        except InvalidArguments:
            continue
        except ToolError as error:
            raise InvalidAnswer(str(error)) from error
        if _sort_lists(values) == _sort_lists(data.arguments):
            return call, ctx
    raise InvalidAnswer(ARGUMENTS_CHANGED)
