"""Messages that host code sends to a visitor."""

from django.utils.functional import Promise

from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.switching import move_to_background
from dddk_django.db.sqlite_transactions import mark_package_queries
from dddk_django.errors import DddkError
from dddk_django.models import AgentSession, Notice, Turn

MAX_NOTIFICATION_LENGTH = 10_000


def append_notification(change: SessionChange, text: str) -> Turn:
    """Append `text` as an unread message. This reopens a closed session, in the background."""
    if change.session.closed_at:
        move_to_background(change)
    return change.append_turn(Turn.Kind.NOTICE, text, {"code": Notice.NOTIFICATION.value})


def notify_owner(session: AgentSession, text: str) -> Turn:
    if not isinstance(text, str | Promise):
        raise DddkError(f"text must be a string, not {type(text).__name__}.")
    if not 0 < len(text := str(text).strip()) <= MAX_NOTIFICATION_LENGTH:
        raise DddkError(
            f"text must have 1 to {MAX_NOTIFICATION_LENGTH} characters, not {len(text)}."
        )
    with mark_package_queries():
        return write_session(session, lambda change: append_notification(change, text))[1]
