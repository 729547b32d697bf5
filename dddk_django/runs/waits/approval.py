"""`@tool(confirm=True)`: the visitor approves the exact arguments before the tool runs."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import PermissionDenied
from django.utils.translation import gettext as _
from pydantic_core import to_jsonable_python

from dddk_django.conf import get_config
from dddk_django.context import AgentContext
from dddk_django.conversations.questions import EXPIRED, VIA_TEXT, Answer, Question
from dddk_django.errors import InvalidAnswer
from dddk_django.models.turn_data import ApprovalWaitData
from dddk_django.pieces import render_approval
from dddk_django.runs.waits.base import AcceptedAnswer, UserResponse, WaitType
from dddk_django.text import make_storable
from dddk_django.tools import InvalidArguments, Tool, ToolResult, serialize_error, serialize_result
from dddk_django.tools.argument_rows import build_argument_rows
from dddk_django.tools.bounded_json import BoundedConverter, truncate_text
from dddk_django.tools.sources import REMOTE_ORIGIN_PREFIX, UNAVAILABLE

APPROVE, DECLINE = "approve", "decline"
MIN_LENGTH_LIMIT = 20_000
"""The length limit of an approval's summary and arguments, if `TOOL_RESULT_LENGTH` is lower."""


def build_approval_question(summary: str, rows: list[tuple[str, str]], **data: Any) -> Question:
    options = [{"value": APPROVE, "label": _("Approve")}, {"value": DECLINE, "label": _("Decline")}]
    html = str(render_approval(summary, rows))
    data = {"placement": "inline", "html": html, "options": options} | data
    return Question("approval", summary, data, get_config().approval_seconds)


def _get_max_length() -> int:
    return max(get_config().limits.tool_result_length, MIN_LENGTH_LIMIT)


def serialize_arguments(arguments: Mapping[str, Any]) -> Any:
    """Return `arguments` as JSON data. Raise `InvalidArguments` if they would be truncated."""
    converter = BoundedConverter(max_length := _get_max_length())
    values = to_jsonable_python(converter.convert_value(arguments), inf_nan_mode="strings")
    if converter.is_truncated:
        raise InvalidArguments([((), f"more than {max_length} characters cannot be approved")])
    return values


def request_tool_approval(
    tool: Tool, confirmation: Any, arguments: dict[str, Any], raw_arguments: str
) -> Question:
    values = serialize_arguments(arguments)
    summary = str(confirmation) if confirmation and confirmation is not True else ""
    summary = make_storable(truncate_text(summary, _get_max_length()))
    rows = build_argument_rows(tool, values, summary)
    data = {"tool": tool.name, "arguments": values, "origin": tool.origin}
    return build_approval_question(
        summary.strip() or tool.title, rows, frozen=raw_arguments, **data
    )


class ApprovalWait(WaitType):
    data: ApprovalWaitData

    def validate_response(
        self, response: UserResponse, ctx: AgentContext, tool: Tool | None
    ) -> AcceptedAnswer:
        value, data = response.value, self.data
        if value is None or value is False or value == DECLINE:
            return self.accept_cancellation(Answer(DECLINE, _("Decline"), True, response.via))
        if value is not True and value != APPROVE:
            raise InvalidAnswer(_("Please approve or decline."))
        if tool and data.origin not in (None, tool.origin):  # Another agent's tool of that name.
            raise InvalidAnswer(_("That is no longer available."))
        answer = Answer(APPROVE, _("Approve"), via=response.via)
        if tool is None and (data.origin or "").startswith(REMOTE_ORIGIN_PREFIX):
            return AcceptedAnswer(answer, ToolResult.from_failure("error", UNAVAILABLE))
        if tool is None:  # The user lost the permission, or the tool was removed.
            return AcceptedAnswer(answer, serialize_error(PermissionDenied(), data.tool_name))
        return AcceptedAnswer(
            answer, lambda ctx: tool.invoke_handler(ctx, tool.parse_arguments(data.raw_arguments))
        )

    def build_cancelled_result(self, answer: Answer) -> ToolResult:
        reason = "The request expired" if answer.end_reason == EXPIRED else "The visitor declined"
        if answer.via == VIA_TEXT and answer.value is None:
            reason = "The visitor sent a message instead of pressing Approve"
        return serialize_result({"approved": False, "note": f"{reason}, so nothing was done."})
