"""Handlers for a visitor's rating of a reply, and for the comment on a negative one."""

from typing import Literal

from dddk_django.connections.client_context import require_session_id
from dddk_django.connections.connection import Connection, HandlerTable
from dddk_django.connections.frames import ClientFrame, FeedbackFrame, TurnNumber
from dddk_django.conversations.comments import add_comment
from dddk_django.models import AgentSession
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.session_control import rate_reply
from dddk_django.templating import render_to_string


class CommentFrame(ClientFrame):
    type: Literal["comment"]
    session: int
    turn: TurnNumber
    text: str


async def handle_feedback(frame: FeedbackFrame, connection: Connection) -> None:
    """Send the comment form only to the tab in which the visitor gave a negative rating."""

    def store_rating(session: AgentSession, _caller: Caller) -> str:
        require_session_id(session, frame.session)
        rate_reply(session, frame.turn, frame.up)
        return "" if frame.up else render_to_string("dddk_django/widget/comment.html", {}).strip()

    if html := await connection.query_session(frame, store_rating):
        detail = {"session": frame.session, "turn": frame.turn, "html": html}
        await connection.send_frame({"effects": [{"module": "widget/comment", "detail": detail}]})


async def handle_comment(frame: CommentFrame, connection: Connection) -> None:
    def store_comment(session: AgentSession, _caller: Caller) -> None:
        require_session_id(session, frame.session)
        add_comment(session, frame.turn, frame.text)

    await connection.query_session(frame, store_comment)


HANDLERS: HandlerTable = frozendict({FeedbackFrame: handle_feedback, CommentFrame: handle_comment})
