"""The page behind an emailed link.

The owner, or a guest with the access code, reads and continues the conversation. Anyone else sees
only what the email contained, and what they write reaches staff as a note. A GET changes nothing.
"""

import unicodedata
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.core.signing import BadSignature
from django.db import IntegrityError
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from dddk_django.attachments.responses import build_file_response
from dddk_django.conf import get_config
from dddk_django.connections.identity import get_request_user
from dddk_django.conversations import cases
from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.questions import VIA_TEXT, Answer
from dddk_django.conversations.switching import build_conversation_url
from dddk_django.conversations.transcript import mask_answer
from dddk_django.errors import Refused
from dddk_django.models import AgentSession, Case, CaseNote, Turn
from dddk_django.models.owners import VISITOR_KEY
from dddk_django.models.turn_data import AssistantData
from dddk_django.quotas import (
    charge_message,
    check_message_length,
    get_quota_owner,
    try_consume_quota,
)
from dddk_django.runs import termination
from dddk_django.sites.resolution import are_owners_site_specific, resolve_site
from dddk_django.support.contact import store_guest_contact
from dddk_django.support.links import (
    ReplyLink,
    compute_digest,
    compute_digests,
    is_access_code,
    parse_reply_token,
)
from dddk_django.templating import render_to_string
from dddk_django.text import make_storable
from dddk_django.widget.turn_rendering import render_reply_html

UNLOCKED_KEY = "dddk_unlocked"
MAX_CODE_ATTEMPTS_PER_DAY = MAX_NOTES_PER_DAY = 10
MAX_MESSAGES, MAX_UNLOCKED_SESSIONS = 100, 10
_MESSAGE_KINDS = (Turn.Kind.USER, Turn.Kind.ANSWER, Turn.Kind.ASSISTANT, Turn.Kind.STAFF)


def serve_reply_page(request: HttpRequest, token: str, login_url: str) -> HttpResponse:
    try:
        link = parse_reply_token(token)
        session = AgentSession.objects.get_current_row(link.session_id)
    except BadSignature, AgentSession.DoesNotExist:
        return _render_page(request, {"is_expired": True}, status=404)
    case = cases.get_latest_case(session)
    is_addressee = (
        case is not None and session.user_id is None and _has_address(link, session, case)
    )
    is_owner = _is_owner(request, session) or (
        is_addressee and link.address_digest in request.session.get(UNLOCKED_KEY, ())
    )
    is_same_session = link.session_digest in compute_digests(session, "session")
    if not (is_same_session and _is_on_site(request, session)):
        return _render_page(request, {"is_expired": True}, status=404)
    if not (is_owner or is_addressee):
        if session.user_id is None:
            return _render_page(request, {"is_expired": True}, status=404)
        return _render_page(request, {"needs_login": True, "login_url": login_url}, status=403)
    if is_owner and (file_id := request.GET.get("file", "")).isalnum():
        return build_file_response(request, get_object_or_404(session.attachments, pk=file_id))
    context: dict[str, Any] = {
        "is_owner": is_owner,
        "is_sent": "sent" in request.GET,
        "session": session,
    }
    if request.method == "POST":
        try:
            return _apply_action(request, link, session, case, is_owner)
        except Refused as error:
            context |= {"error": error, "draft": request.POST.get("text", ""), "is_sent": False}
    is_message = Q(~Q(text="") | Q(data__has_key="attachments"), kind__in=_MESSAGE_KINDS)
    turns = session.turns.filter(is_message | Q(kind=Turn.Kind.NOTICE))
    if not is_owner:
        turns = turns.filter(kind=Turn.Kind.STAFF, number__in=link.turn_numbers)
    elif _is_owner(request, session) and case and case.is_page_on_site:
        context["chat_url"] = build_conversation_url(session, case.page_url)
    messages = [_describe_turn(turn) for turn in turns.order_by("-number")[:MAX_MESSAGES]][::-1]
    return _render_page(request, context | {"entries": messages, "once": get_random_string(16)})


def _has_address(link: ReplyLink, session: AgentSession, case: Case) -> bool:
    return link.address_digest in compute_digests(session, "address", case.guest_email)


def _is_owner(request: HttpRequest, session: AgentSession) -> bool:
    if session.user_id is not None:
        return bool(get_request_user(request).pk == session.user_id)
    return bool(session.visitor) and request.session.get(VISITOR_KEY) == session.visitor


def _is_on_site(request: HttpRequest, session: AgentSession) -> bool:
    if session.site in ("", resolve_site(request).name):
        return True
    base_host = (get_config().support.base_url or "").partition("//")[2].rstrip("/")
    return base_host == request.get_host() and not are_owners_site_specific()


def _describe_turn(turn: Turn) -> dict[str, Any]:
    data = turn.typed_data
    html = render_reply_html(turn.text, data) if isinstance(data, AssistantData) else ""
    name, files = turn.data.get("name", ""), turn.data.get("attachments", ())
    text = turn.notice if turn.kind == Turn.Kind.NOTICE else turn.text
    text = mask_answer(turn) if turn.kind == Turn.Kind.ANSWER else text
    return {"kind": turn.kind, "text": text, "html": html, "name": name, "files": files}


def _render_page(request: HttpRequest, context: dict[str, Any], status: int = 200) -> HttpResponse:
    html = render_to_string("dddk_django/support/reply.html", context, request)
    headers = {"Referrer-Policy": "same-origin", "X-Robots-Tag": "noindex"}
    return HttpResponse(html, status=status, headers=headers)


def _apply_action(
    request: HttpRequest, link: ReplyLink, session: AgentSession, case: Case | None, is_owner: bool
) -> HttpResponse:
    action = request.POST.get("action")
    if action == "unsubscribe" and session.user_id is None:
        store_guest_contact(session, guest_email="")
        return _render_page(request, {"is_unsubscribed": True})
    if action == "unlock" and case and not is_owner:
        _require_access_code(session, case, request.POST.get("code", ""))
        digests = [*request.session.get(UNLOCKED_KEY, ()), link.address_digest]
        request.session[UNLOCKED_KEY] = digests[-MAX_UNLOCKED_SESSIONS:]
    if action != "reply":
        return HttpResponseRedirect(request.path)
    text = make_storable(request.POST.get("text", "").replace("\r\n", "\n").strip())
    check_message_length(text)
    if not text:
        raise Refused(_("Please write a message first."))
    with suppress(IntegrityError):  # The form was submitted twice.
        _store_reply(session, text, make_storable(request.POST.get("once", "")[:32]), is_owner)
    return HttpResponseRedirect(f"{request.path}?sent")


def _require_access_code(session: AgentSession, case: Case, text: str) -> None:
    quota = f"access-code:{compute_digest(session, 'address', case.guest_email)}"
    if not try_consume_quota(quota, MAX_CODE_ATTEMPTS_PER_DAY, timedelta(days=1)):
        raise Refused(_("Too many attempts. Please try again tomorrow."))
    code = "".join(str(unicodedata.decimal(character, "")) for character in text[:100])
    if not is_access_code(session, case.guest_email, code):
        raise Refused(_("That is not the access code of this conversation."))


def _store_reply(session: AgentSession, text: str, once: str, is_owner: bool) -> None:
    """Store a message for staff. It starts no run, because no widget would show the reply."""
    if is_owner:
        charge_message(get_quota_owner(session), is_anonymous=not session.user_id, uses_model=False)
    elif not try_consume_quota(
        f"link-note:{compute_digest(session, 'session')}", MAX_NOTES_PER_DAY, timedelta(days=1)
    ):
        raise Refused(_("Too many attempts. Please try again tomorrow."))

    def append_reply(change: SessionChange) -> None:
        if change.session.closed_at:
            raise Refused(_("This conversation has ended."))
        if is_owner:
            _append_message(change, text, once)
        if (case := cases.get_latest_case(change.session)) is None:
            return cases.enqueue_case(change, cases.open_case(change, summary=text[:200]))
        cases.request_staff_attention(change, case)
        if not is_owner:
            cases.update_case(change, case)
            change.extra_writes.append(CaseNote(case=case, text=text, is_from_email_link=True).save)

    write_session(session, append_reply)


def _append_message(change: SessionChange, text: str, once: str) -> None:
    termination.expire_overdue_session(change)
    if change.session.lease:
        raise Refused(_("The assistant is still replying. Wait for it or stop it, then retry."))
    termination.supersede_open_wait(change, Answer(cancelled=True, via=VIA_TEXT))
    termination.dequeue_messages(change)
    change.append_turn(Turn.Kind.USER, text, once=f"link:{once}" if once else None)
