"""Renders turns as a plain transcript of bounded length, for an excerpt or a summary request."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from pydantic_core import to_json

from dddk_django.models.turn_data import (
    AnswerData,
    AssistantData,
    NoticeData,
    StaffData,
    SurfaceData,
    ToolResultData,
    UserData,
)
from dddk_django.runs.history.steps import TurnRecord
from dddk_django.runs.history.window import clip_middle

MIN_CLIPPED_LENGTH = 200
MAX_REPLY_LENGTH = 500
MAX_TOOL_TEXT_LENGTH = 160


def find_max_length(lengths: Sequence[int], total_length: int) -> int:
    """Return the highest limit for each of `lengths` that keeps their sum within `total_length`."""
    limits = range(MIN_CLIPPED_LENGTH, max(lengths, default=0) + 1)
    index = bisect_right(
        limits, total_length, key=lambda limit: sum(min(n, limit) for n in lengths)
    )
    return limits[index - 1] if index else MIN_CLIPPED_LENGTH


def _get_entries(turn: TurnRecord, include_tools: bool) -> Iterator[tuple[str, str]]:
    match turn.typed_data:
        case UserData(attachments=attachments):
            yield "visitor", turn.text
            yield "visitor attached", ", ".join(item.name for item in attachments)
        case StaffData():
            yield "staff", turn.text
        case AnswerData(via=via, cancelled=cancelled) if via:
            yield "visitor answered", turn.text or ("(dismissed)" if cancelled else "")
        case NoticeData(code=code, decision=decision) if decision:
            yield f"staff {code}", decision.description
        case SurfaceData(call_id=None):
            yield "site showed", turn.text
        case AssistantData(calls=calls):
            yield "agent", clip_middle(turn.text, MAX_REPLY_LENGTH)
            for call in calls if include_tools else ():
                yield "call", call.name + clip_middle(call.arguments, MAX_TOOL_TEXT_LENGTH)
        case ToolResultData() if include_tools:
            yield "result", clip_middle(turn.text, MAX_TOOL_TEXT_LENGTH)


def build_digest(turns: Sequence[TurnRecord], max_length: int, *, include_tools: bool) -> str:
    """Return a line for each message. Its text is quoted, so that it cannot forge another line."""
    entries = [entry for turn in turns for entry in _get_entries(turn, include_tools) if entry[1]]
    text_length = max_length - sum(len(role) + len(': ""\n') for role, _text in entries)
    limit = find_max_length([len(text) for _role, text in entries], text_length)
    lines = (f"{role}: {to_json(clip_middle(text, limit)).decode()}" for role, text in entries)
    return clip_middle("\n".join(lines), max_length)
