"""Handlers for the frames that list the palette's options and run a command."""

from functools import partial
from typing import Any, Literal

from django.utils.datastructures import MultiValueDict
from django.utils.translation import gettext as _

from dddk_django.connections.connection import Connection, HandlerTable
from dddk_django.connections.frames import ClientFrame, Token
from dddk_django.errors import Refused
from dddk_django.models import AgentSession
from dddk_django.palette.arguments_form import ArgumentsForm
from dddk_django.palette.commands import submit_command
from dddk_django.palette.concurrent_commands import TaskIsWaiting, run_event_command
from dddk_django.palette.help_search import HelpSearchFrame, handle_help_search
from dddk_django.palette.pages import get_palette_pages
from dddk_django.pieces import render_form
from dddk_django.quotas import charge_message
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.supervisor import launch_run
from dddk_django.templating import render_to_string
from dddk_django.text import make_storable


class PaletteFrame(ClientFrame):
    """Requests the options. The response is `{"palette": html}`."""

    type: Literal["palette"]


class CommandFrame(ClientFrame):
    """Runs a command. If `fields` is missing or invalid, the response is `{"form": html}`."""

    type: Literal["command"]
    id: Token
    name: str
    fields: dict[str, list[str]] | None = None


async def handle_palette(frame: PaletteFrame, connection: Connection) -> None:
    def render_options() -> dict[str, Any]:
        session, caller = connection.client.authenticate_frame(frame)
        tools = caller.get_tools(session).values()
        pages = get_palette_pages(caller.build_context(session), tools)
        context = {"commands": [tool for tool in tools if tool.command], "pages": pages.items()}
        html = render_to_string("dddk_django/palette/options.html", context)
        has_help = bool(getattr(caller.agent, "knowledge", None))
        return {"palette": html, "hasHelp": True} if has_help else {"palette": html}

    await connection.send_frame(await connection.client.executors.run_host_code(render_options))


async def handle_command(frame: CommandFrame, connection: Connection) -> None:
    def validate_frame() -> tuple[AgentSession, Caller, ArgumentsForm] | str:
        session, caller = connection.client.authenticate_frame(frame)
        # The result of a tool that is not a command is meant only for the model.
        if (tool := caller.get_tools(session).get(frame.name)) is None or not tool.command:
            raise Refused(_("That is no longer available."))
        needs_input = frame.fields is None and tool.command_parameters.get("properties")
        data = None if needs_input else MultiValueDict(make_storable(frame.fields or {}))
        form = ArgumentsForm(tool, data)
        return (session, caller, form) if form.is_valid() else render_form(form, submit=_("Run"))

    executors, owner = connection.client.executors, connection.client.identity.owner
    if isinstance(result := await executors.run_host_code(validate_frame), str):
        return await connection.send_frame({"form": result, "command": frame.id})
    session, caller, form = result
    charge = partial(charge_message, owner, is_anonymous=session.user_id is None, uses_model=False)
    once = f"say:{frame.id}"
    try:
        launch_run(await executors.run_query(submit_command, session, caller, form, once, charge))
    except TaskIsWaiting:
        if not form.tool.event or form.tool.confirm or form.tool.staff_approval:
            raise
        effects = await run_event_command(executors, session, caller, form, charge)
        await connection.send_frame({"effects": effects})


HANDLERS: HandlerTable = frozendict(
    {
        PaletteFrame: handle_palette,
        CommandFrame: handle_command,
        HelpSearchFrame: handle_help_search,
    }
)
