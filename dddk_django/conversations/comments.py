"""A visitor's comment on a reply that they rated not helpful."""

from django.utils.translation import gettext as _

from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.errors import Refused
from dddk_django.models import AgentSession, Intent, Turn
from dddk_django.models.turn_data import FeedbackData
from dddk_django.quotas import check_message_length
from dddk_django.text import make_storable

MAX_COMMENTS_PER_REPLY = 5


def load_comments(session: AgentSession, turn_number: int) -> list[str]:
    keys = [f"comment:{turn_number}:{index}" for index in range(MAX_COMMENTS_PER_REPLY)]
    turns = session.turns.filter(once__in=keys).order_by("number")
    return list(turns.values_list("text", flat=True))


def add_comment(session: AgentSession, turn_number: int, text: str) -> None:
    """Log `text`, and return the reply to the review queue. A repeated comment is stored once."""
    check_message_length(text := make_storable(text).strip())
    if not text:
        raise Refused(_("Please write a message first."))

    def append_comment(change: SessionChange) -> None:
        if text in (comments := load_comments(session, turn_number)):
            return
        ratings = session.turns.filter(kind=Turn.Kind.FEEDBACK, data__turn=turn_number)
        rating = ratings.order_by("number").last()
        if rating is None or rating.get_data(FeedbackData).is_positive:
            raise Refused(_("Only a reply that you rated as poor takes a comment."))
        if len(comments) == MAX_COMMENTS_PER_REPLY:
            raise Refused(_("This rating has been changed too many times."))
        once = f"comment:{turn_number}:{len(comments)}"
        change.append_turn(Turn.Kind.FEEDBACK, text, rating.data, once=once, agent=rating.agent)
        events = session.intents.filter(kind=Intent.FEEDBACK, payload__turn=turn_number)
        values = {"question": "\n".join([*comments, text]), "payload": {"turn": turn_number}}
        change.extra_writes.append(lambda: events.update(**values))

    write_session(session, append_comment)
