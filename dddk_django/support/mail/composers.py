"""Builds each kind of email when it is due, or returns None if it has become unnecessary."""

from collections.abc import Callable
from datetime import timedelta
from hashlib import sha256
from typing import Any

from django.conf import settings
from django.core.mail import EmailMessage
from django.urls import NoReverseMatch, reverse
from django.utils import translation
from django.utils.translation import gettext as _

from dddk_django.conversations.cases import get_latest_case
from dddk_django.conversations.outbox import (
    STAFF_APPROVAL,
    UNREAD_REPLY,
    WAITING_CASE,
    get_staff_addresses,
)
from dddk_django.models import AgentSession, Case, StaffApproval, Turn
from dddk_django.models.cases import get_user_email
from dddk_django.models.turn_data import StaffApprovalWaitData
from dddk_django.quotas import try_consume_quota
from dddk_django.support.links import build_absolute_url, build_reply_url
from dddk_django.templating import render_to_string

MAX_STAFF_EMAILS_PER_HOUR = 60  # About the cases of guests.
MAX_GUEST_EMAILS_PER_DAY = 20  # To one address.


class RateLimited(Exception):
    """The email must be postponed."""


def _build_message(subject: str, name: str, to: list[str], **context: Any) -> EmailMessage:
    body = render_to_string(f"dddk_django/support/{name}.txt", context)
    return EmailMessage(" ".join(subject.split()), f"{body.strip()}\n", to=to)


def build_admin_url(session: AgentSession, *, is_inbox: bool = False) -> str:
    name, args = ("inbox", []) if is_inbox else ("agentsession_change", [session.pk])
    try:
        path = reverse(f"admin:dddk_django_{name}", args=args)
    except NoReverseMatch:
        return ""
    return build_absolute_url(session, path)


def _limit_staff_emails(session: AgentSession) -> None:
    quota, period = f"staff-email:{sha256(session.site.encode()).hexdigest()}", timedelta(hours=1)
    if session.user_id is None and not try_consume_quota(quota, MAX_STAFF_EMAILS_PER_HOUR, period):
        raise RateLimited


def compose_staff_approval(session: AgentSession, turn_numbers: list[int]) -> EmailMessage | None:
    approvals = session.staff_approvals.filter(status=StaffApproval.Status.WAITING)
    waits = [approval.load_wait() for approval in approvals.filter(turn_number__in=turn_numbers)]
    if not (waits and (recipients := get_staff_addresses())):
        return None
    _limit_staff_emails(session)
    subject = _("Conversation %(number)s is waiting for approval") % {"number": session.pk}
    return _build_message(
        settings.EMAIL_SUBJECT_PREFIX + subject,
        "staff_approval",
        recipients,
        session=session,
        descriptions=[wait.get_data(StaffApprovalWaitData).description for wait in waits],
        url=build_admin_url(session, is_inbox=True),
    )


def compose_waiting_case(session: AgentSession, turn_numbers: list[int]) -> EmailMessage | None:
    """Write to the assignee, or else to `SUPPORT["NOTIFY"]`."""
    case = get_latest_case(session)
    if case is None or case.status != Case.Status.WAITING_FOR_STAFF:
        return None
    assignee_address = get_user_email(session.staff)
    if not (recipients := [assignee_address] if assignee_address else get_staff_addresses()):
        return None
    if not assignee_address:
        _limit_staff_emails(session)
    case.session = session
    subject = _("Conversation %(number)s is waiting for staff") % {"number": session.pk}
    subject = settings.EMAIL_SUBJECT_PREFIX + subject
    return _build_message(
        subject, "waiting_case", recipients, case=case, url=build_admin_url(session)
    )


def _describe_reply(turn: Turn) -> dict[str, str]:
    text = turn.notice if turn.kind == Turn.Kind.NOTICE else turn.text
    return {"name": turn.data.get("name", ""), "text": text}


def compose_unread_reply(session: AgentSession, turn_numbers: list[int]) -> EmailMessage | None:
    """Nothing that a guest typed is included, because the address may be someone else's."""
    case, is_guest = get_latest_case(session), session.user_id is None
    address = (case.guest_email if case else "") if is_guest else get_user_email(session.user)
    unread_numbers = [number for number in turn_numbers if number > session.read_turn]
    if not (address and unread_numbers):
        return None
    quota = f"guest-email:{sha256(address.lower().encode()).hexdigest()}"
    if is_guest and not try_consume_quota(quota, MAX_GUEST_EMAILS_PER_DAY, timedelta(days=1)):
        raise RateLimited
    turns = session.turns.filter(number__in=unread_numbers).order_by("number")
    if is_guest:  # Host code may have built any other turn from the guest's input.
        turns = turns.filter(kind=Turn.Kind.STAFF)
    languages = [case.language if case else None, *(turn.data.get("language") for turn in turns)]
    with translation.override(next(filter(None, languages), settings.LANGUAGE_CODE)):
        replies = [_describe_reply(turn) for turn in turns]
        url = build_reply_url(session, address, [turn.number for turn in turns])
        subject = _("You have a new reply from our team")
        return _build_message(
            subject, "unread_reply", [address], replies=replies, url=url, is_guest=is_guest
        )


COMPOSERS: dict[str, Callable[[AgentSession, list[int]], EmailMessage | None]] = {
    WAITING_CASE: compose_waiting_case,
    STAFF_APPROVAL: compose_staff_approval,
    UNREAD_REPLY: compose_unread_reply,
}
