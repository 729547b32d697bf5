"""Tells the model the outcome of a staff approval, without changing an earlier request."""

from collections.abc import Iterator, Sequence

from pydantic_core import to_json

from dddk_django.models import Notice
from dddk_django.models.turn_data import NoticeData
from dddk_django.runs.history.steps import TurnRecord, is_prompt
from dddk_django.runs.history.window import MAX_NOTE_LENGTH

_OUTCOMES: frozendict[str, str] = frozendict(
    {
        Notice.APPROVAL_SUCCEEDED: "staff approved this earlier call, and it has now run",
        Notice.APPROVAL_FAILED: "staff approved this earlier call, but it failed",
        Notice.APPROVAL_UNKNOWN: "staff approved this earlier call, but its outcome is unknown",
        Notice.APPROVAL_DEFERRED: "staff approved this earlier call, and it will run later",
        Notice.APPROVAL_DECLINED: "staff declined this earlier call, so it did not run",
    }
)


def defer_decisions(turns: Sequence[TurnRecord]) -> Iterator[TurnRecord]:
    """Move each decision to just before the next prompt, as a run may have been in progress."""
    decisions: list[TurnRecord] = []
    for turn in turns:
        if isinstance(turn.typed_data, NoticeData) and turn.typed_data.decision:
            decisions.append(turn)
            continue
        if decisions and is_prompt(turn):
            yield from decisions
            decisions = []
        yield turn


def describe_decision(notice: NoticeData) -> str:
    decision = notice.decision
    assert decision is not None
    fields = {"tool": decision.tool_name, "request": decision.description}
    if notice.code != Notice.APPROVAL_DEFERRED:
        key = "reason" if notice.code == Notice.APPROVAL_DECLINED else "result"
        fields[key] = decision.result[:MAX_NOTE_LENGTH]
    outcome = _OUTCOMES.get(notice.code, notice.code)
    return f"[Note: {outcome}. Tell the visitor, and do not repeat it: {to_json(fields).decode()}]"
