"""`@tool(staff_approval=...)`: stores a call for staff to approve. The session stays usable."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from hashlib import sha256
from typing import Any

from django.db.models import QuerySet

from dddk_django.conversations.log import SessionChange
from dddk_django.conversations.outbox import STAFF_APPROVAL, queue_email
from dddk_django.conversations.questions import Question, append_question
from dddk_django.conversations.surfaces import get_rendering_locale
from dddk_django.conversations.transcript import mask_private_values
from dddk_django.dry_run import active_dry_run
from dddk_django.errors import ToolError
from dddk_django.models import AgentSession, Notice, StaffApproval, Turn, Wait
from dddk_django.runs.history.window import clip_middle
from dddk_django.runs.termination import append_notice
from dddk_django.runs.waits.approval import serialize_arguments
from dddk_django.templating import render_to_string
from dddk_django.tools.argument_rows import build_argument_rows
from dddk_django.tools.bound_call import BoundCall

MAX_OPEN_REQUESTS = 50
"""For one owner."""
MAX_DESCRIPTION_LENGTH = 200


@dataclass(frozen=True, slots=True)
class StaffRequest:
    question: Question
    permission: str
    call_digest: str


def _get_open_approvals(session: AgentSession) -> QuerySet[StaffApproval]:
    """Return the open requests of the owner of `session`, in all their sessions on its site."""
    approvals = StaffApproval.objects.filter(status__in=StaffApproval.OPEN_STATUSES)
    if active_dry_run.get() or (session.user_id is None and not session.visitor):
        return approvals.filter(session=session.pk or 0)
    owner = {"session__user": session.user_id, "session__visitor": session.visitor}
    return approvals.filter(session__site=session.site, **owner)


def _build_call_digest(call: BoundCall) -> str:
    arguments: Mapping[str, Any] = {
        name: value.normalize() if isinstance(value, Decimal) else value
        for name, value in call.arguments.items()
    }
    identity = call.tool.name, call.tool.origin, serialize_arguments(arguments)
    return sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def build_staff_request(call: BoundCall, raw_arguments: str, session: AgentSession) -> StaffRequest:
    """Render `call` in the active language. Raise `ToolError` if it cannot be stored."""
    assert call.permission is not None
    if _get_open_approvals(session).count() >= MAX_OPEN_REQUESTS:
        raise ToolError(f"{MAX_OPEN_REQUESTS} requests are already waiting for staff approval.")
    tool, values = call.tool, serialize_arguments(call.arguments)
    is_form = call.raw_arguments is not None  # The thread already shows its values.
    rows = [] if is_form else build_argument_rows(tool, values, "")
    context = {"title": call.title, "arguments": rows}
    # The description reaches emails and the model, which must not get a form's values.
    details = ", ".join(mask_private_values(f"{name}: {text}") for name, text in rows)
    details = clip_middle(details, MAX_DESCRIPTION_LENGTH)
    data = {
        "html": str(render_to_string("dddk_django/pieces/staff_approval.html", context)),
        "tool": tool.name,
        "origin": tool.origin,
        "arguments": values,
        "frozen": call.raw_arguments if is_form else raw_arguments,
        "summary": call.summary,
        "description": f"{call.title} ({details})" if details else call.title,
    }
    question = Question("staff_approval", call.title, data | get_rendering_locale())
    return StaffRequest(question, call.permission, _build_call_digest(call))


def append_staff_request(
    request: StaffRequest, wait_fields: dict[str, Any], change: SessionChange
) -> Wait:
    """Return the new wait, or the owner's open wait for the same call.

    The wait is neither `waiting_on` nor pinned, so nothing that a visitor sends can end it.
    """
    duplicates = _get_open_approvals(change.session).filter(call_digest=request.call_digest)
    if duplicate := duplicates.first():
        append_notice(change, Notice.ALREADY_REQUESTED)
        return duplicate.load_wait()
    wait = append_question(change, Turn.Kind.WAIT, request.question, **wait_fields)
    assert isinstance(wait, Wait)

    def insert_approval() -> None:
        StaffApproval.objects.create(
            session_id=change.session.pk,
            turn_number=wait.number,
            permission=request.permission,
            call_digest=request.call_digest,
        )

    if change.session.pk is not None:  # Otherwise `store=False`, and `ask` raises an error.
        change.extra_writes.append(insert_approval)
        queue_email(change, STAFF_APPROVAL)
    return wait
