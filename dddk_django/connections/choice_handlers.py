"""The handler of the frame that searches the choices of a field in an open form."""

from typing import Annotated, Literal

from pydantic import Field

from dddk_django.connections.client_context import require_session_id
from dddk_django.connections.connection import Connection, HandlerTable
from dddk_django.connections.frames import ClientFrame, TurnNumber
from dddk_django.runs.triggers import load_open_question
from dddk_django.runs.waits.form import search_choices
from dddk_django.text import make_storable


class ChoicesFrame(ClientFrame):
    """The response is `{"choices": {"control": html, "status": text}, "request": id}`."""

    type: Literal["choices"]
    session: int
    turn: TurnNumber
    field: str
    query: Annotated[str, Field(max_length=200)] = ""
    selected: list[str] = []


async def handle_choices(frame: ChoicesFrame, connection: Connection) -> None:
    def render_choices() -> dict[str, str]:
        session, caller = connection.client.authenticate_frame(frame)
        require_session_id(session, frame.session)
        wait, ctx, tool = load_open_question(session, caller, frame.turn)
        selected_values = make_storable(frame.selected)
        return search_choices(wait, ctx, tool, frame.field, frame.query, selected_values)

    choices = await connection.client.executors.run_host_code(render_choices)
    await connection.send_frame({"choices": choices, "request": frame.id})


HANDLERS: HandlerTable = frozendict({ChoicesFrame: handle_choices})
