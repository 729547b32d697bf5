"""The tool with which the model reads a result that a compaction replaced with a stub."""

from typing import Annotated

from pydantic import Field

from dddk_django.conf import get_config
from dddk_django.context import AgentContext
from dddk_django.errors import ToolError
from dddk_django.runs.history.loading import select_turns
from dddk_django.runs.history.steps import TurnRecord
from dddk_django.runs.history.window import READ_TOOL_NAME, is_stored_result, select_window
from dddk_django.tools import ToolResult, tool


@tool(name=READ_TOOL_NAME, read_only=True)
def read_stored_result(
    ctx: AgentContext,
    id: Annotated[int, Field(ge=1, lt=2**31)],
    offset: Annotated[int, Field(ge=0)] = 0,
) -> ToolResult:
    """Return an earlier result that is marked Omitted or Cut. It may be outdated."""
    session = ctx.agent_session
    assert session is not None
    if session.pk is None:
        rows = session.unstored_turns[id - 1 : id]
        turns = [TurnRecord(row.kind, row.text, row.data, row.number) for row in rows]
    else:
        turns = list(select_turns(session.pk, "{number} = %s", id))
    if turns and not is_stored_result(turns[0]):
        turns = [turn for turn in select_window(turns) if is_stored_result(turn)]
    if not turns:
        raise ToolError(f"No stored result has the id {id}.")
    text = "\n\n".join(turn.text for turn in turns)
    end = offset + get_config().limits.tool_result_length
    note = f"\n[Cut. {READ_TOOL_NAME}(id={id}, offset={end}) returns the rest.]"
    return ToolResult(text[offset:end] + (note if end < len(text) else ""))


read_stored_result.shows_progress = False
