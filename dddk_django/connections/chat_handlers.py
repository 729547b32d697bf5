"""Handlers for the frames of a chat."""

from contextlib import suppress
from functools import partial

from django.utils.translation import gettext as _

from dddk_django.attachments.uploads import Uploader, load_uploads
from dddk_django.connections import frames
from dddk_django.connections.client_context import require_session_id
from dddk_django.connections.connection import Connection, HandlerTable
from dddk_django.conversations.switching import make_current
from dddk_django.errors import InvalidAnswer, Refused
from dddk_django.models import AgentSession, Turn
from dddk_django.quotas import check_message_length
from dddk_django.runs import triggers
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.session_control import request_stop
from dddk_django.runs.supervisor import launch_run
from dddk_django.runs.triggers import LeasedRun, ValidatedAnswer, submit_answer, submit_message
from dddk_django.runs.waits.base import UserResponse
from dddk_django.text import make_storable


def _build_answer_charge(
    connection: Connection, session: AgentSession, answer: ValidatedAnswer
) -> triggers.ChargeQuota | None:
    """A cancellation skips the token budget, which its run checks before any model call."""
    is_cancelled = answer.accepted.answer.cancelled
    if is_cancelled and answer.turn.kind == Turn.Kind.SURFACE:
        return None
    return partial(connection.client.charge_quota, session, check_budget=not is_cancelled)


async def handle_say(frame: frames.SayFrame, connection: Connection) -> None:
    """Store the text as the answer to the open wait if it names an option, or else as a message."""
    executors = connection.client.executors.label_host_jobs(owner=connection.client.identity.owner)
    text, once = frame.text.strip(), f"say:{frame.id}"
    check_message_length(text)
    if not (text or frame.attachments):
        raise Refused(_("Please write a message first."))

    def store_message(session: AgentSession, caller: Caller) -> LeasedRun | None:
        charge = partial(connection.client.charge_quota, session)
        uploader = Uploader(session.user_id, connection.client.identity.visitor, session.site)
        files = load_uploads(frame.attachments, uploader, session) if frame.attachments else []
        return submit_message(
            session, caller, text, files, once=once, charge_quota=charge, queue_if_busy=True
        )

    def store_unless_waiting(
        session: AgentSession, caller: Caller
    ) -> LeasedRun | tuple[AgentSession, Caller] | None:
        if not session.is_current:
            session = make_current(session, connection.client.build_owner(caller.user))
        may_be_answer = session.waiting_on and not frame.attachments
        return (session, caller) if may_be_answer else store_message(session, caller)

    if not isinstance(result := await connection.query_session(frame, store_unless_waiting), tuple):
        return launch_run(result)
    session, caller = result
    if answer := await executors.run_host_code(triggers.match_typed_answer, session, caller, text):
        charge = _build_answer_charge(connection, session, answer)
        store_answer = partial(submit_answer, session, answer, once=once, charge_quota=charge)
        with suppress(InvalidAnswer):  # Another tab answered first, so the text is a message.
            return launch_run(await executors.run_query(store_answer))
    launch_run(await connection.client.run_query(partial(store_message, session, caller)))


async def handle_answer(frame: frames.AnswerFrame, connection: Connection) -> None:
    client = connection.client
    executors = client.executors.label_host_jobs(owner=client.identity.owner)
    value, fields = make_storable(frame.value), make_storable(frame.fields)
    response = UserResponse(value, frame.cancelled, fields)
    once = f"say:{frame.id}" if frame.id else None

    def validate_frame() -> tuple[AgentSession, ValidatedAnswer | None]:
        session, caller = client.authenticate_frame(frame)
        require_session_id(session, frame.session)
        if session.waiting_on != frame.turn and once and session.turns.filter(once=once).exists():
            return session, None  # Resent by a browser that missed the acknowledgement.
        return session, triggers.validate_answer(session, caller, frame.turn, response)

    try:
        session, answer = await executors.run_host_code(validate_frame)
    except InvalidAnswer as error:
        if error.html is not None:
            await connection.send_replacement(frame.turn, error.html)
        raise
    if answer is not None:
        charge = _build_answer_charge(connection, session, answer)
        store_answer = partial(submit_answer, session, answer, once=once, charge_quota=charge)
        launch_run(await executors.run_query(store_answer))


async def handle_retry(frame: frames.RetryFrame, connection: Connection) -> None:
    def store_retry(session: AgentSession, caller: Caller) -> LeasedRun | None:
        charge = partial(connection.client.charge_quota, session)
        return triggers.submit_retry(session, caller, charge_quota=charge)

    await connection.start_run(frame, store_retry)


async def handle_stop(frame: frames.StopFrame, connection: Connection) -> None:
    await connection.query_session(frame, lambda session, _caller: request_stop(session))


async def handle_older(frame: frames.OlderFrame, connection: Connection) -> None:
    await connection.send_older_page(frame, frame.before)


async def handle_ping(frame: frames.PingFrame, connection: Connection) -> None:
    connection.backlog.acknowledge_frames(frame.received)
    await connection.send_frame({"pong": True})


HANDLERS: HandlerTable = frozendict(
    {
        frames.SayFrame: handle_say,
        frames.AnswerFrame: handle_answer,
        frames.RetryFrame: handle_retry,
        frames.StopFrame: handle_stop,
        frames.OlderFrame: handle_older,
        frames.PingFrame: handle_ping,
    }
)
