"""Handles an `InlineAgent`'s edits. Each is one model call, which stores its usage and no text."""

import asyncio
import logging
from typing import Literal

from django.utils.formats import number_format
from django.utils.translation import gettext as _
from pydantic import NonNegativeInt

from dddk_django.concurrency.cancellation import CancellationToken, RunCancelled
from dddk_django.concurrency.executors import get_server_executors
from dddk_django.conf import get_config
from dddk_django.connections.connection import Connection, HandlerTable
from dddk_django.connections.frames import ClientFrame
from dddk_django.context import AgentContext
from dddk_django.errors import LLMError, Refused
from dddk_django.inline_agent.agent import EditRequest, InlineAgent
from dddk_django.llm import CallDelta, ModelRequest, TextDelta
from dddk_django.quotas import charge_message
from dddk_django.runs.model_call import ModelCall, record_usage, resolve_system_prompt
from dddk_django.runs.progress import DeltaThrottle
from dddk_django.text import make_storable

MAX_INSTRUCTION_LENGTH = 500
logger = logging.getLogger("dddk_django")


class EditFrame(ClientFrame):
    """Answered by {"delta"} frames, then {"edited"} or {"refused"}. A disconnect cancels it."""

    type: Literal["edit"]
    text: str
    action: str
    choice: str = ""
    instruction: str = ""
    single_line: bool = False
    room: NonNegativeInt | None = None


def _parse_edit(frame: EditFrame, agent: InlineAgent) -> EditRequest:
    text, max_length = make_storable(frame.text.strip()), get_config().limits.message_length
    if not text:
        raise Refused(_("Please select some text first."))
    if len(text) > max_length:
        message = _("That selection is too long. Please select at most %(most)s characters.")
        raise Refused(message % {"most": number_format(max_length, force_grouping=True)})
    if len(frame.instruction) > MAX_INSTRUCTION_LENGTH:
        raise Refused(_("That instruction is too long. Please shorten it."))
    custom_instruction = make_storable(frame.instruction)
    instruction, replaces = agent.resolve_action(frame.action, frame.choice, custom_instruction)
    return EditRequest(text, instruction, replaces, frame.single_line, frame.room)


async def handle_edit(frame: EditFrame, connection: Connection) -> None:
    client, executors = connection.client, connection.client.executors

    def authorize_edit() -> tuple[EditRequest, AgentContext]:
        caller = client.build_caller(client.authenticate_user(), frame)
        if not isinstance(caller.agent, InlineAgent):
            raise Refused(_("That is no longer available."))
        edit = _parse_edit(frame, caller.agent)
        charge_message(client.identity.owner, is_anonymous=not caller.user.is_authenticated)
        return edit, caller.build_context(None)

    edit, ctx = await client.run_query(authorize_edit)
    executors = executors.label_host_jobs(owner=client.identity.owner)
    request = edit.build_model_request(await resolve_system_prompt(ctx, executors), ctx.locale)
    # A consumer does not receive its socket's disconnect until this handler returns.
    connection.start_task(_run_edit(edit, request, ctx, connection))


async def _run_edit(
    edit: EditRequest, request: ModelRequest, ctx: AgentContext, connection: Connection
) -> None:
    alias, owner = connection.client.ticket.agent, connection.client.identity.owner
    try:
        model_call = ModelCall(ctx.agent, request, read_per_frame=True)
        try:
            text = edit.clean_reply(await _stream_to_client(model_call, connection))
        finally:
            await get_server_executors().run_host_code(
                record_usage, model_call.get_usage(), owner=owner, agent=alias
            )
        if not text:
            raise LLMError("The model's reply was empty.")
        await connection.send_frame({"edited": make_storable(text)})
    except RunCancelled:
        pass
    except Exception as error:
        trace = None if isinstance(error, LLMError) else error
        logger.error("An edit by the agent %r failed: %s", alias, error, exc_info=trace)
        refusal = _("Sorry, something went wrong. Please try again.")
        await connection.send_frame({"refused": refusal})


async def _stream_to_client(model_call: ModelCall, connection: Connection) -> str:
    """Send the reply as "delta" frames and return its text. A disconnect raises `RunCancelled`."""
    cancellation_token, flush_due, unsent_text = CancellationToken(), asyncio.Event(), ""
    throttle = DeltaThrottle(flush_due.set)

    def buffer_delta(delta: TextDelta | CallDelta) -> None:
        nonlocal unsent_text
        if isinstance(delta, TextDelta):
            unsent_text += delta.text
            throttle.request_flush()

    reply_task = asyncio.create_task(model_call.stream_reply(cancellation_token, buffer_delta))
    connection.cancel_on_release(cancellation_token, reply_task)
    reply_task.add_done_callback(lambda task: flush_due.set())
    while await flush_due.wait() and not reply_task.done():
        flush_due.clear()
        delta, unsent_text = unsent_text, ""
        if delta:
            await connection.send_frame({"delta": make_storable(delta)})
    return reply_task.result().text


HANDLERS: HandlerTable = frozendict({EditFrame: handle_edit})
