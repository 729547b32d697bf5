"""The state transitions of a case. Each is part of a `SessionChange`, which serializes them."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.db import router, transaction
from django.dispatch import Signal
from django.utils import timezone

from dddk_django import signals
from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.outbox import WAITING_CASE, get_staff_addresses, queue_email
from dddk_django.host.owner import call_receivers
from dddk_django.models import AgentSession, Case, Notice, Turn
from dddk_django.text import make_storable

REOPEN_PERIOD = timedelta(days=7)
MAX_SUMMARY_LENGTH, MAX_URL_LENGTH = 600, 2_000
SUMMARY_MESSAGE_COUNT = 3


def get_latest_case(session: AgentSession) -> Case | None:
    return Case.objects.filter(session=session.pk).order_by("-pk").first() if session.pk else None


def get_open_case(session: AgentSession) -> Case | None:
    return case if (case := get_latest_case(session)) and case.is_open else None


def update_case(change: SessionChange, case: Case, **values: Any) -> None:
    """Assign `values` to `case`, and save it with `change`."""
    now = timezone.now()
    change.session.updated_at += timedelta.resolution  # Only a changed row is versioned and saved.
    if values.get("status", case.status) != case.status:
        values["status_changed_at"] = now
    for name, value in values.items():
        setattr(case, name, value)
    if case.save not in change.extra_writes:
        change.extra_writes.append(case.save)


def send_after_commit(change: SessionChange, signal: Signal, **arguments: Any) -> None:
    send = partial(signal.send_robust, AgentSession, session=change.session, **arguments)
    callback = partial(call_receivers, send, change.session)
    database = router.db_for_write(AgentSession)
    change.extra_writes.append(partial(transaction.on_commit, callback, database))


def open_case(
    change: SessionChange, reason: str = "", summary: str = "", page_url: str = "", locale: str = ""
) -> Case:
    """Add a case to a session that has no open one. It keeps the guest's earlier contact data."""
    case = Case(
        session_id=change.session.pk,
        reason=make_storable(reason),
        summary=make_storable(summary or _quote_last_messages(change.session)),
        page_url=make_storable(page_url[:MAX_URL_LENGTH]),
        language=locale[:35],
    )
    if previous := get_latest_case(change.session):
        case.guest_name, case.guest_email = previous.guest_name, previous.guest_email
        case.language = case.language or previous.language
    change.session.reopenable_until = None
    update_case(change, case)
    return case


def _quote_last_messages(session: AgentSession) -> str:
    turns = Turn.objects.filter(session=session.pk, kind=Turn.Kind.USER).order_by("-number")
    length, lines = MAX_SUMMARY_LENGTH // SUMMARY_MESSAGE_COUNT, list[str]()
    for text, data in turns.values_list("text", "data")[:SUMMARY_MESSAGE_COUNT]:
        line = " ".join(text.split() or (file["name"] for file in data.get("attachments", ())))
        lines.insert(0, line if len(line) < length else f"{line[: length - 2]}…")
    return "\n".join(lines)


def enqueue_case(change: SessionChange, case: Case, reason: str = "") -> None:
    """Make `case` unassigned and waiting for staff, and notify them and the visitor."""
    session = change.session
    session.escalated_at = session.escalated_at or timezone.now()
    session.staff = session.reopenable_until = None
    update_case(change, case, status=Case.Status.WAITING_FOR_STAFF)
    data = {"code": Notice.ESCALATED.value, "guest": bool(session.visitor)}
    change.append_turn(Turn.Kind.NOTICE, reason, data)
    if get_staff_addresses():
        queue_email(change, WAITING_CASE)
    send_after_commit(change, signals.escalated, case=case, reason=case.reason)


def request_staff_attention(change: SessionChange, case: Case) -> None:
    """Make `case` wait for staff. One that is already waiting keeps its position in the inbox."""
    if not case.is_open:
        enqueue_case(change, case)
    elif case.status == Case.Status.WAITING_FOR_CUSTOMER:
        update_case(change, case, status=Case.Status.WAITING_FOR_STAFF)
        queue_email(change, WAITING_CASE, is_delayed=True)


def track_visitor_message(change: SessionChange, page_url: str = "", locale: str = "") -> None:
    """Update the case after a visitor's message. A session without one causes no query."""
    session = change.session
    is_reopenable = session.reopenable_until and session.reopenable_until > timezone.now()
    has_case = session.escalated_at or session.staff_id is not None or is_reopenable
    if has_case and (case := get_latest_case(session)):
        request_staff_attention(change, case)
        page_url = case.page_url or make_storable(page_url[:MAX_URL_LENGTH])
        update_case(change, case, page_url=page_url, language=locale[:35] or case.language)


def resolve_open_case(change: SessionChange, user: Any = None, *, can_reopen: bool = False) -> None:
    """Resolve the open case, if any. If `can_reopen`, the visitor's next message reopens it."""
    session = change.session
    if session.escalated_at is None and session.staff_id is None:
        return
    session.escalated_at = session.staff = None
    if case := get_open_case(session):
        session.reopenable_until = timezone.now() + REOPEN_PERIOD if can_reopen else None
        update_case(change, case, status=Case.Status.RESOLVED)
        send_after_commit(change, signals.case_resolved, case=case, user=user)


def release_case(session: AgentSession, assignee_id: Any) -> None:
    """Return the case of `session` to the queue, if `assignee_id` is still its `staff_id`."""

    def unassign_staff(change: SessionChange) -> None:
        if change.session.staff_id == assignee_id and (case := get_open_case(change.session)):
            enqueue_case(change, case)

    write_session(session, unassign_staff)
