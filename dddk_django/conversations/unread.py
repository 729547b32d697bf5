"""Tells each session whether its owner has an unread reply in another session.

A connection watches the row of one session, so the flag reaches every process with no extra query.
"""

from collections.abc import Sequence
from functools import partial

from django.db import router, transaction
from django.db.models import F

from dddk_django.models import AgentSession, Notice, Owner, Turn
from dddk_django.models.sessions import build_owner_address
from dddk_django.pubsub.events import SessionChanged
from dddk_django.pubsub.hub import hub

# A connection to an older session learns of the change by polling.
MAX_PUBLISHED_EVENTS = 10
REPLY_NOTICE_PREFIXES = (Notice.NOTIFICATION.value, "approval_")


def is_reply(turn: Turn) -> bool:
    """Return True if the new `turn` is a message or a question that the visitor should read."""
    match turn.kind:
        case Turn.Kind.ASSISTANT:
            return bool(turn.text.strip()) and not turn.data.get("partial")
        case Turn.Kind.WAIT | Turn.Kind.SURFACE:
            is_inline = turn.data.get("placement", "inline") == "inline"
            return is_inline and turn.data["type"] != "page" and "revises" not in turn.data
    return _is_unprompted_reply(turn)


def _is_unprompted_reply(turn: Turn) -> bool:
    if turn.kind == Turn.Kind.NOTICE:
        return bool(turn.data["code"].startswith(REPLY_NOTICE_PREFIXES))
    return turn.kind == Turn.Kind.STAFF


def has_unread_reply(owner: Owner, session_name: str) -> bool:
    sessions = AgentSession.objects.filter_owned(owner, session_name)
    return sessions.filter(closed_at=None, last_reply_turn__gt=F("read_turn")).exists()


def affects_other_sessions(old: AgentSession, new: AgentSession, turns: Sequence[Turn]) -> bool:
    """The agent's reply in the current session is exempt, because its visitor is reading it."""
    if new.last_reply_turn == old.last_reply_turn:
        return new.has_unread != old.has_unread
    return not new.is_current or any(map(_is_unprompted_reply, turns))


def schedule_flag_update(session: AgentSession) -> None:
    """Update `has_other_unread` of `session` and its owner's other sessions, after the commit."""
    if session.name and (session.user_id is not None or session.visitor):  # `ask()` sets no name.
        database = router.db_for_write(AgentSession)
        transaction.on_commit(partial(_update_flags, session), database, robust=True)


def _update_flags(session: AgentSession) -> None:
    values = {key: getattr(session, key) for key in ("user_id", "visitor", "site", "name")}
    sessions = AgentSession.objects.filter(**values, closed_at=None)
    unread = sessions.filter(last_reply_turn__gt=F("read_turn")).order_by("pk")
    previous_ids = None
    # The loop repairs flags that were computed before a concurrent change.
    while (unread_ids := list(unread.values_list("pk", flat=True)[:2])) != previous_ids:
        previous_ids = unread_ids
        if unread_ids:  # A new tab needs a row to read the flag from.
            address = build_owner_address(session)
            AgentSession.objects.get_or_create(values | {"host": session.host}, address=address)
        exempt_ids = unread_ids if len(unread_ids) == 1 else []
        columns = "pk", "version", "address", "has_other_unread"
        rows = sessions.order_by("-updated_at").values_list(*columns)
        changes = [row for row in rows if row[3] != (bool(unread_ids) and row[0] not in exempt_ids)]
        if not changes:
            return
        version = F("version") + 1
        sessions.exclude(pk__in=exempt_ids).exclude(has_other_unread=bool(unread_ids)).update(
            has_other_unread=bool(unread_ids), version=version
        )
        sessions.filter(pk__in=exempt_ids, has_other_unread=True).update(
            has_other_unread=False, version=version
        )
        for pk, old_version, topic, _flag in changes[:MAX_PUBLISHED_EVENTS]:
            hub.publish_event(topic or "", SessionChanged(stamp=(pk, old_version + 1)))
