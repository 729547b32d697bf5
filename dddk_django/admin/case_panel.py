"""The case next to a transcript: its details, its notes and the actions of staff."""

from copy import copy
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import BadRequest
from django.http import HttpRequest
from django.utils.translation import gettext as _

from dddk_django.admin.attachments import load_posted_attachments
from dddk_django.admin.base import TAKEOVER_PERMISSION
from dddk_django.admin.site_access import get_allowed_sites
from dddk_django.conversations.cases import get_latest_case, release_case
from dddk_django.conversations.outbox import UNREAD_REPLY
from dddk_django.errors import Refused
from dddk_django.models import AgentSession, CaseNote
from dddk_django.models.cases import OutgoingEmail
from dddk_django.support import takeover

MAX_COLLEAGUES, MAX_NOTES = 200, 500


def count_notes(session: AgentSession) -> int:
    return CaseNote.objects.filter(case__session=session.pk).count()


def build_case_context(session: AgentSession) -> dict[str, Any]:
    """The notes include those of the session's earlier cases."""
    if (case := get_latest_case(session)) is None:
        return {"note_count": 0}
    case.session = session
    notes = CaseNote.objects.filter(case__session=session.pk).prefetch_related("author")
    emails = OutgoingEmail.objects.filter(session=session.pk, kind=UNREAD_REPLY)
    return {
        "case": case,
        "note_count": count_notes(session),
        "notes": notes.order_by("-pk")[:MAX_NOTES],
        "last_email": emails.order_by("-pk").first(),
    }


def get_colleagues(request: HttpRequest, session: AgentSession) -> list[Any]:
    """Return the other users who may reply to `session`."""
    model = get_user_model()
    flags = {field.name: True for field in model._meta.fields if field.name == "is_staff"}
    users = model._default_manager.filter(**flags)
    users = users.order_by(model.USERNAME_FIELD)[:MAX_COLLEAGUES]
    return [user for user in users if user != request.user and _can_reply(request, user, session)]


def _can_reply(request: HttpRequest, user: Any, session: AgentSession) -> bool:
    if not (user.is_active and user.has_perm(TAKEOVER_PERMISSION)):
        return False
    user_request = copy(request)
    user_request.user = user
    vars(user_request).pop("_dddk_sites", None)
    return (sites := get_allowed_sites(user_request)) is None or session.site in sites


def apply_action(request: HttpRequest, session: AgentSession, text: str) -> None:
    """Apply the posted action, or raise `Refused`."""
    user, seen = request.user, request.POST.get("seen", "")
    seen_turn = int(seen) if seen.isdecimal() and len(seen) < 10 else None
    match action := request.POST.get("action", "reply"):
        case "reply":
            attachments = load_posted_attachments(request, session)
            takeover.send_staff_reply(session, user, text, seen_turn, attachments)
        case "note":
            takeover.add_note(session, user, text)
        case "take_over":
            takeover.take_over_session(session, user, seen_turn)
        case "assign":
            colleagues = {str(other.pk): other for other in get_colleagues(request, session)}
            if (assignee := colleagues.get(request.POST.get("assignee", ""))) is None:
                raise Refused(_("That colleague cannot reply to this conversation."))
            takeover.take_over_session(session, user, seen_turn, assignee=assignee)
        case "release":
            release_case(session, user.pk)
        case "resolve" | "hand_back":
            takeover.hand_back_session(session, user, seen_turn, can_reopen=action == "resolve")
        case _:
            raise BadRequest(
                "action must be reply, note, take_over, assign, release, resolve or hand_back."
            )
