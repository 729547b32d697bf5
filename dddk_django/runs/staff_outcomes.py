"""Changes the status of a staff approval, and tells the visitor in the same transaction."""

from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from dddk_django.conf import get_config
from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.outbox import UNREAD_REPLY, queue_email
from dddk_django.conversations.questions import Question
from dddk_django.conversations.surfaces import append_surface
from dddk_django.models import AgentSession, Intent, Notice, StaffApproval, Turn
from dddk_django.models.turn_data import StaffApprovalWaitData
from dddk_django.runs.termination import OUTCOME_UNKNOWN
from dddk_django.text import make_storable
from dddk_django.tools import ToolResult

Status = StaffApproval.Status


class StatusConflict(Exception):
    """The approval has another status than the expected one, or was deleted."""


def update_status(
    approval: StaffApproval, expected: Collection[str], status: str, **values: Any
) -> None:
    """Store `status` and `values` if the row's status is in `expected`, in one statement."""
    values |= {"status": status, "status_changed_at": timezone.now()}
    if not StaffApproval.objects.filter(pk=approval.pk, status__in=expected).update(**values):
        raise StatusConflict
    vars(approval).update(values)


def record_outcome(
    approval: StaffApproval,
    expected: Collection[str],
    status: str,
    result: ToolResult,
    surface: Question | None = None,
    **values: Any,
) -> Turn:
    """As `update_status`, and return the new NOTICE turn. Declining has its reason as `result`."""
    wait = approval.load_wait()
    data = wait.get_data(StaffApprovalWaitData)
    decision = {
        "turn": wait.number,
        "tool": data.tool_name,
        "description": data.description,
        "result": result.text,
    }
    notice = {"code": Notice(f"approval_{status}").value, "decision": decision}
    notice["language"] = data.language  # For the email.
    notice |= {"effect": result.effect} if result.effect else {}
    values["outcome"] = make_storable(result.text)

    def append_outcome(change: SessionChange) -> Turn:
        change.extra_writes.append(lambda: update_status(approval, expected, status, **values))
        reason = result.text if status == Status.DECLINED else ""
        turn = change.append_turn(Turn.Kind.NOTICE, reason, notice, agent=wait.agent)
        queue_email(change, UNREAD_REPLY, is_delayed=True)
        if surface:
            append_surface(change, surface, call=data.call_id)
        if status == Status.FAILED:
            fields = {"question": data.tool_name, "answer": result.failure_code}
            change.record_intent(Intent.TOOL_FAILED, agent=wait.agent, **fields)
        return turn

    session = AgentSession.objects.get_current_row(approval.session_id)
    return write_session(session, append_outcome)[1]


def expire_running_approvals(approvals: QuerySet[StaffApproval]) -> None:
    """Report an unknown outcome for each call whose process has died or whose tool hangs."""
    config = get_config()
    timeout = timedelta(seconds=config.limits.tool_seconds + config.lease_seconds)
    overdue = approvals.filter(status_changed_at__lt=timezone.now() - timeout)
    for approval in overdue.filter(status=Status.RUNNING):
        with suppress(StatusConflict, AgentSession.DoesNotExist):
            record_outcome(approval, [Status.RUNNING], Status.UNKNOWN, OUTCOME_UNKNOWN)
