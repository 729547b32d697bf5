"""What staff do with a case: take it, reply, add a note, reassign it, resolve it or hand it back.

`seen_turn` is the last turn that the user's page showed. An action is refused if something that
should change their decision happened after it. None skips that check.
"""

from collections.abc import Callable, Sequence
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from dddk_django import signals
from dddk_django.conf import get_config
from dddk_django.conversations import cases
from dddk_django.conversations.attachments import build_attachment_data, claim_attachments
from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.outbox import UNREAD_REPLY, queue_email
from dddk_django.errors import Refused
from dddk_django.models import AgentSession, Attachment, Case, CaseNote, Notice, Turn
from dddk_django.runs.termination import append_notice, cancel_agent_activity
from dddk_django.text import make_storable


def _get_display_name(user: Any) -> str:
    """Return the first name. A username is part of a credential, and often an email address."""
    return str(getattr(user, "first_name", "") or "")


def _reload_and_write[T](session: AgentSession, apply_change: Callable[[SessionChange], T]) -> T:
    return write_session(AgentSession.objects.get_current_row(session.pk), apply_change)[1]


def _require_no_unseen_turns(
    session: AgentSession, user: Any, seen_turn: int | None, *, includes_visitor: bool = False
) -> None:
    if seen_turn is None:
        return
    kinds = (Turn.Kind.STAFF, Turn.Kind.NOTICE, Turn.Kind.USER, Turn.Kind.QUEUED)
    unseen_turns = session.turns.filter(number__gt=seen_turn, kind__in=kinds)
    for kind, data in unseen_turns.values_list("kind", "data"):
        if data.get("user", str(user.pk)) != str(user.pk):
            raise Refused(_("A colleague has just acted on this. Read it, then try again."))
        if includes_visitor and kind in (Turn.Kind.USER, Turn.Kind.QUEUED):
            raise Refused(_("The visitor has just written. Read it, then try again."))


def _assign_staff(change: SessionChange, assignee: Any, user: Any) -> Case:
    if change.session.closed_at:
        raise Refused(_("This conversation has ended."))
    case = cases.get_open_case(change.session) or cases.open_case(change)
    if change.session.staff_id != assignee.pk:
        cancel_agent_activity(change, "taken_over", keep_form=True)
        change.session.staff = assignee
        append_notice(change, Notice.JOINED, name=_get_display_name(assignee), user=str(user.pk))
    return case


def take_over_session(
    session: AgentSession, user: Any, seen_turn: int | None = None, *, assignee: Any = None
) -> None:
    """Assign the case to `assignee`, by default `user`. This opens one if there is none."""

    def assign_case(change: SessionChange) -> None:
        _require_no_unseen_turns(change.session, user, seen_turn)
        _assign_staff(change, assignee or user, user)

    _reload_and_write(session, assign_case)


def send_staff_reply(
    session: AgentSession,
    user: Any,
    text: str,
    seen_turn: int | None = None,
    attachments: Sequence[Attachment] = (),
) -> None:
    """Append a reply, and assign the case to `user`. Refuse it if a colleague holds the case."""
    text, max_length = text.strip(), get_config().limits.message_length
    if len(text) > max_length or not (text or attachments):
        message = _("A reply must have 1 to %(most)d characters.")
        raise Refused(message % {"most": max_length})

    def append_reply(change: SessionChange) -> None:
        if change.session.staff_id not in (None, user.pk):
            message = _("%(name)s is handling this conversation. Take it over before you reply.")
            raise Refused(message % {"name": change.session.staff})
        _require_no_unseen_turns(change.session, user, seen_turn)
        case = _assign_staff(change, user, user)
        data = {"name": _get_display_name(user), "user": str(user.pk)}
        turn = change.append_turn(Turn.Kind.STAFF, text, data | build_attachment_data(attachments))
        claim_attachments(change, turn)
        status, first_reply_at = Case.Status.WAITING_FOR_CUSTOMER, case.first_reply_at
        cases.update_case(
            change, case, status=status, first_reply_at=first_reply_at or timezone.now()
        )
        queue_email(change, UNREAD_REPLY, is_delayed=True)
        cases.send_after_commit(change, signals.staff_replied, case=case, user=user, text=turn.text)

    _reload_and_write(session, append_reply)


def hand_back_session(
    session: AgentSession, user: Any, seen_turn: int | None = None, *, can_reopen: bool = False
) -> None:
    """Resolve the case. If `can_reopen`, the visitor's next message returns it to the inbox."""

    def resolve_case(change: SessionChange) -> None:
        if change.session.staff_id is not None or change.session.escalated_at:
            _require_no_unseen_turns(change.session, user, seen_turn, includes_visitor=True)
            cases.resolve_open_case(change, user, can_reopen=can_reopen)
            notice = Notice.RESOLVED if can_reopen else Notice.LEFT
            append_notice(change, notice, name=_get_display_name(user), user=str(user.pk))

    _reload_and_write(session, resolve_case)


def add_note(session: AgentSession, user: Any, text: str) -> CaseNote:
    """Add a private note to the latest case. The session is not written, so no visitor is told."""
    text, max_length = make_storable(text.strip()), get_config().limits.message_length
    if not 0 < len(text) <= max_length:
        raise Refused(_("A note must have 1 to %(most)d characters.") % {"most": max_length})
    if (case := cases.get_latest_case(session)) is None:
        raise Refused(_("This conversation has no case. Take it over before you add a note."))
    return CaseNote.objects.create(case=case, author=user, text=text)
