"""Runs a command while a WebAgent waits for the visitor. A logged command would end its task."""

import asyncio
from typing import Any

from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from dddk_django.concurrency.executors import Executors
from dddk_django.conversations.log import SessionChange
from dddk_django.errors import Refused
from dddk_django.llm import ToolCall
from dddk_django.models import AgentSession, Intent
from dddk_django.palette.arguments_form import ArgumentsForm
from dddk_django.palette.results import translate_error
from dddk_django.runs import tool_calls
from dddk_django.runs.access import GuardedCall
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.triggers import ChargeQuota, store_trigger
from dddk_django.tools import ToolResult


class TaskIsWaiting(Refused):
    """The session's open wait is an approval or a question of a WebAgent."""

    def __init__(self) -> None:
        super().__init__(_("Answer the assistant's question or stop its task, then retry."))


async def run_event_command(
    executors: Executors,
    session: AgentSession,
    caller: Caller,
    form: ArgumentsForm,
    charge_quota: ChargeQuota,
) -> list[dict[str, Any]]:
    """Run the tool of `form` without logging a turn, and return its page effects."""
    tool, call = form.tool, ToolCall(get_random_string(9), form.tool.name, form.arguments)

    def record_command(change: SessionChange) -> None:
        change.record_intent(Intent.PALETTE, question=tool.name, agent=caller.alias)

    await executors.run_query(store_trigger, session, record_command, charge_quota)
    function = GuardedCall(tool_calls.prepare_tool_call(tool, call), tool, caller, executors)
    ctx = caller.build_context(session, f"{session.pk}:command:{call.id}")
    try:
        async with asyncio.timeout(tool_calls.get_tool_timeout(tool, executors)):
            outcome = await tool_calls.execute_tool_call(call, function, ctx)
    except TimeoutError:
        function.prevent_start()
        outcome = tool_calls.TIMED_OUT
    if not isinstance(outcome, ToolResult):  # A surface or a question needs a turn.
        raise TaskIsWaiting
    if not outcome.ok:
        raise Refused(translate_error(outcome.text))
    if not (effect := outcome.effect):
        return []
    return [{**effect, "detail": {**effect["detail"], "session": session.pk, "turn": call.id}}]
