"""Handlers for the frames that list, start, open and mark as read a visitor's conversations."""

from typing import Annotated, Any, Literal

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from pydantic import Field

from dddk_django.connections.client_context import ClientContext
from dddk_django.connections.connection import Connection, HandlerTable
from dddk_django.connections.frames import ClientFrame, NewFrame, TurnNumber
from dddk_django.conversations.switching import make_current, mark_read, start_new_session
from dddk_django.errors import Refused
from dddk_django.models import AgentSession
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.session_control import stop_page_task
lazy from dddk_django.widget.conversation_list import render_conversation_list

type SessionId = Annotated[int, Field(ge=1, lt=2**63)]


class ConversationsFrame(ClientFrame):
    type: Literal["conversations"]
    offset: Annotated[int, Field(ge=0, lt=2**31)] = 0


class SelectFrame(ClientFrame):
    type: Literal["select"]
    session: SessionId


class ReadFrame(ClientFrame):
    type: Literal["read"]
    session: SessionId
    turn: TurnNumber


def _filter_owned_sessions(client: ClientContext, user: Any) -> QuerySet[AgentSession]:
    return AgentSession.objects.filter_owned(client.build_owner(user), client.ticket.session)


def get_owned_session(client: ClientContext, user: Any, session_id: int) -> AgentSession:
    """Raise `Refused` alike for another owner's session and for one that does not exist."""
    if session := _filter_owned_sessions(client, user).filter(pk=session_id).first():
        return session
    if user.is_authenticated:
        raise Refused(_("That conversation was deleted or belongs to another account."))
    raise Refused(_("That conversation is not in this browser. Sign in if it is in your account."))


async def handle_conversations(frame: ConversationsFrame, connection: Connection) -> None:
    client = connection.client

    def render_list() -> str:
        session, caller = client.authenticate_frame(frame)
        sessions = _filter_owned_sessions(client, caller.user)
        return render_conversation_list(sessions, session.pk, frame.offset, client.ticket)

    html = await client.executors.run_host_code(render_list)
    await connection.send_frame({"conversations": html, "offset": frame.offset})


async def handle_new(frame: NewFrame, connection: Connection) -> None:
    def leave_session(session: AgentSession, caller: Caller) -> AgentSession:
        if frame.session not in (None, session.pk):
            return session
        stop_page_task(session, frame.tab)
        return start_new_session(session, connection.client.build_owner(caller.user))

    await connection.show_session(await connection.query_session(frame, leave_session))


async def handle_select(frame: SelectFrame, connection: Connection) -> None:
    def select_session(session: AgentSession, caller: Caller) -> AgentSession:
        selected_session = get_owned_session(connection.client, caller.user, frame.session)
        if selected_session.pk != session.pk:
            stop_page_task(session, frame.tab)
        return make_current(selected_session, connection.client.build_owner(caller.user))

    await connection.show_session(await connection.query_session(frame, select_session))


async def handle_read(frame: ReadFrame, connection: Connection) -> None:
    def store_position(session: AgentSession, _caller: Caller) -> None:
        if session.pk == frame.session:  # Otherwise the tab has just left that session.
            mark_read(session, frame.turn)

    await connection.query_session(frame, store_position)


HANDLERS: HandlerTable = frozendict(
    {
        ConversationsFrame: handle_conversations,
        NewFrame: handle_new,
        SelectFrame: handle_select,
        ReadFrame: handle_read,
    }
)
