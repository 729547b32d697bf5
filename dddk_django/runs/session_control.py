"""Stopping a run, closing or transferring a session, and rating a reply."""

from typing import Any

from django.db import router, transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from dddk_django.conversations.cases import resolve_open_case
from dddk_django.conversations.comments import load_comments
from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.questions import CLOSED, VIA_GESTURE, Answer
from dddk_django.conversations.surfaces import close_pinned_surface
from dddk_django.conversations.switching import make_current
from dddk_django.conversations.unread import schedule_flag_update
from dddk_django.errors import Refused
from dddk_django.models import AgentSession, Intent, Notice, Owner, Turn
from dddk_django.models.turn_data import FeedbackData, WaitData
from dddk_django.runs import termination
from dddk_django.sites.resolution import Site, get_tenant_sites
from dddk_django.sites.tenants import has_tenant_users

MAX_RATINGS_PER_REPLY = 20
MESSAGE_KINDS = (Turn.Kind.USER, Turn.Kind.NOTICE, Turn.Kind.STAFF)


def request_stop(session: AgentSession) -> None:
    """Ask the run to stop itself, so that it can store its partial reply and tool results."""

    def apply_stop(change: SessionChange) -> None:
        termination.expire_overdue_session(change)
        if change.session.lease:
            change.session.stopping = True
        elif termination.is_waiting_on_browser(change):
            answer = Answer(cancelled=True, via=VIA_GESTURE)
            termination.cancel_open_wait(change, answer, Notice.STOPPED)
        elif termination.is_waiting_in_task(change):
            termination.supersede_open_wait(change, Answer(cancelled=True, via=VIA_GESTURE))
            termination.append_notice(change, Notice.STOPPED)

    write_session(session, apply_stop)


def close_session(session: AgentSession) -> None:
    """Close `session`, which ends its run and its case. No action of a visitor does this."""

    def apply_close(change: SessionChange) -> None:
        if change.session.closed_at:
            return
        termination.cancel_agent_activity(change, CLOSED)
        for placement in change.original_session.pinned:
            close_pinned_surface(change, placement)
        change.session.closed_at, change.session.address = timezone.now(), None
        resolve_open_case(change)  # No reply can be delivered.

    if session.pk is not None:
        write_session(session, apply_close)


def abandon_open_turns(session: AgentSession, numbers: set[int]) -> None:
    """Stop waiting on, pinning or queueing the turns `numbers`, without reading their data."""

    def remove_references(change: SessionChange) -> None:
        current = change.session
        if current.waiting_on in numbers:
            current.waiting_on = current.deadline = None
        current.pinned = {key: n for key, n in current.pinned.items() if n not in numbers}
        current.queued = [number for number in current.queued if number not in numbers]

    write_session(session, remove_references)


def transfer_sessions_to_user(visitor: str, user: Any, site: Site | None = None) -> None:
    """Transfer the sessions of the anonymous `visitor` to `user`, who has just signed in.

    Each session stays on its site. Without `site`, this covers every site that knows `user`,
    because sites that share the session cookie also share the login.
    """

    def change_owner(change: SessionChange) -> None:
        current, change.is_activity = change.session, False
        if current.visitor == visitor:  # Not if the sign-in form was sent twice.
            current.user, current.visitor = user, ""
            current.address = current.address and current.background_address

    sessions = AgentSession.objects.filter(visitor=visitor).exclude(title="", last_reply_turn=0)
    if site is not None:
        sessions = sessions.filter(site__in=(site.name, ""))
    if has_tenant_users():
        sessions = sessions.filter(site__in=[name for name, _host in get_tenant_sites()])
    for session in sessions:
        if not (session.title or session.turns.filter(kind__in=MESSAGE_KINDS).exists()):
            continue  # It has only surfaces, which the host may present to every guest.
        with transaction.atomic(router.db_for_write(AgentSession)):
            change, _result = write_session(session, change_owner)
            # The visitor continues where they were, if they had written anything there.
            if session.is_current and session.title:
                make_current(change.session, Owner(user, site=Site(session.site, session.host)))
            elif session.has_unread or session.has_other_unread:
                schedule_flag_update(change.session)


def stop_page_task(session: AgentSession, tab: str | None) -> None:
    """Stop the task that operates the browser tab `tab`, which is leaving `session`."""
    if tab and (session.lease or session.waiting_on):
        turns = session.turns.filter(kind__in=(Turn.Kind.USER, Turn.Kind.WAIT))
        turn = turns.order_by("number").last()
        if turn and isinstance(data := turn.typed_data, WaitData) and data.tab == tab:
            request_stop(session)


def rate_reply(session: AgentSession, turn_number: int, is_positive: bool) -> None:
    """Log a rating that differs from the reply's latest, and replace the reply's intent event."""
    reply = session.turns.filter(number=turn_number, kind=Turn.Kind.ASSISTANT).first()
    if reply is None:
        raise Refused(_("There is no such reply."))
    payload, rating = {"turn": turn_number}, "up" if is_positive else "down"
    once_keys = [f"feedback:{turn_number}"]
    once_keys += [f"feedback:{turn_number}:{index}" for index in range(1, MAX_RATINGS_PER_REPLY)]

    def delete_previous_event() -> None:
        events = session.intents.filter(kind=Intent.FEEDBACK, payload__turn=turn_number)
        events.exclude(answer=rating).delete()

    def append_rating(change: SessionChange) -> None:
        ratings = list(session.turns.filter(once__in=once_keys).order_by("number"))
        if ratings and ratings[-1].get_data(FeedbackData).is_positive == is_positive:
            return
        if len(ratings) == MAX_RATINGS_PER_REPLY:
            raise Refused(_("This rating has been changed too many times."))
        data, once = payload | {"up": is_positive}, once_keys[len(ratings)]
        change.append_turn(Turn.Kind.FEEDBACK, data=data, once=once, agent=reply.agent)
        comments = load_comments(session, turn_number) if ratings and not is_positive else []
        fields = {"question": "\n".join(comments), "answer": rating, "payload": payload}
        change.record_intent(Intent.FEEDBACK, agent=reply.agent, **fields)
        if ratings:
            change.extra_writes.append(delete_previous_event)

    write_session(session, append_rating)
