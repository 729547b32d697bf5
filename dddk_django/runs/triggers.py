"""Stores the messages, answers and retries that start a run, and acquires the run's lease."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from django.db import IntegrityError
from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from dddk_django.concurrency.executors import get_atomic_connections
from dddk_django.conf import get_config
from dddk_django.context import AgentContext
from dddk_django.conversations.attachments import build_attachment_data, claim_attachments
from dddk_django.conversations.cases import track_visitor_message
from dddk_django.conversations.log import SessionChange, load_turn, write_session
from dddk_django.conversations.questions import VIA_GESTURE, VIA_TEXT, Answer, append_answer
from dddk_django.conversations.revisions import SurfaceChanged
from dddk_django.errors import InvalidAnswer, Refused, SessionBusy
from dddk_django.models import AgentSession, Attachment, Intent, Turn
from dddk_django.models.turn_data import NoticeData, QueuedData, WaitData
from dddk_django.models.turns import RETRYABLE_NOTICES
from dddk_django.runs import termination
from dddk_django.runs.agent_registry import get_configured_agents
from dddk_django.runs.history.loading import load_current_exchange, load_history
from dddk_django.runs.history.steps import Kind, TurnRecord
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.resumption import repeat_interrupted_delegation
from dddk_django.runs.tool_calls import HostCallable
from dddk_django.runs.waits import get_wait_type
from dddk_django.runs.waits.base import AcceptedAnswer, UserResponse
from dddk_django.text import make_storable
from dddk_django.tools import Tool, ToolResult, ToolSet

type ChargeQuota = Callable[[], None]
"""Called in the transaction that stores a trigger. It raises an exception to refuse the trigger."""
MAX_TITLE_LENGTH = 100


@dataclass(frozen=True, slots=True)
class LeasedRun:
    """A run whose lease is acquired. The recipient must execute it."""

    session: AgentSession
    caller: Caller
    turns: list[TurnRecord]
    tools: ToolSet | None
    """None if the run must list the tools itself, on a tool thread."""
    approved_calls: Mapping[str | None, HostCallable] = frozendict()
    """The host code that an answer allows to run, by the id of the call that waited for it."""
    unstored_change: SessionChange | None = None
    """The change that holds all the turns of a run with `store=False`."""


@dataclass(frozen=True, slots=True)
class ValidatedAnswer:
    """A valid answer that is not stored yet, so a concurrent answer can still precede it."""

    turn: Turn
    accepted: AcceptedAnswer
    caller: Caller
    tools: ToolSet


def acquire_lease(
    change: SessionChange, caller: Caller, tools: ToolSet | None, *, is_new_run: bool = True
) -> LeasedRun:
    session = change.session
    session.lease, session.agent = secrets.token_hex(8), caller.alias
    session.set_deadline(get_config().lease_seconds)
    if is_new_run:
        change.record_intent(Intent.RUN_STARTED)
    return LeasedRun(session, caller, load_history(change), tools)


def store_trigger(
    session: AgentSession,
    apply_change: Callable[[SessionChange], LeasedRun | None],
    charge_quota: ChargeQuota | None = None,
    once: str | None = None,
) -> LeasedRun | None:
    def apply_if_open(change: SessionChange) -> LeasedRun | None:
        if change.session.closed_at or change.session.visitor != session.visitor:
            raise Refused(_("This conversation has ended."))
        termination.expire_overdue_session(change)
        change.extra_writes += [charge_quota] if charge_quota else []
        return apply_change(change)

    try:
        return write_session(session, apply_if_open)[1]
    except IntegrityError:
        lookup = {"session": session.pk} if session.pk else {"session__address": session.address}
        if once and Turn.objects.filter(once=once, **lookup).exists():
            return None  # Resent by a browser that missed the acknowledgement.
        raise


def set_title_if_empty(session: AgentSession, text: str) -> None:
    if not session.title:
        # `Truncator` does not count combining marks, but the column's length limit does.
        title = " ".join(make_storable(text[:400]).split())
        session.title = title if len(title) <= MAX_TITLE_LENGTH else f"{title[:MAX_TITLE_LENGTH]}…"


def submit_message(
    session: AgentSession,
    caller: Caller,
    text: str,
    attachments: Sequence[Attachment] = (),
    *,
    once: str | None = None,
    charge_quota: ChargeQuota | None = None,
    queue_if_busy: bool = False,
) -> LeasedRun | None:
    """Store a message. During a run or a takeover, raise `SessionBusy` unless `queue_if_busy`."""
    tools, files = caller.get_static_tools(), build_attachment_data(attachments, is_for_model=True)

    def append_message(change: SessionChange) -> LeasedRun | None:
        current = change.session
        if (current.lease or current.staff_id) and not queue_if_busy:
            reason = "A run is in progress in" if current.lease else "Staff have taken over"
            raise SessionBusy(f"{reason} this session. Try again when it is idle.")
        set_title_if_empty(current, text or ", ".join(item.name for item in attachments))
        if current.lease:
            data = {"tab": caller.tab} | files
            turn = change.append_turn(Kind.QUEUED, text, data, once=once, agent=caller.alias)
            claim_attachments(change, turn)
            current.queued = [*current.queued, turn.number]
            track_visitor_message(change, caller.page_url, caller.locale)
            return None
        termination.supersede_open_wait(change, Answer(cancelled=True, via=VIA_TEXT))
        termination.dequeue_messages(change)
        turn = change.append_turn(Kind.USER, text, files, once=once, agent=caller.alias)
        claim_attachments(change, turn)
        track_visitor_message(change, caller.page_url, caller.locale)
        return None if current.staff_id else acquire_lease(change, caller, tools)

    return store_trigger(session, append_message, charge_quota, once)


def start_unstored_run(session: AgentSession, caller: Caller, text: str) -> LeasedRun:
    change = SessionChange(session, bool(get_atomic_connections()))
    change.append_turn(Kind.USER, text, agent=caller.alias)
    return replace(acquire_lease(change, caller, caller.get_static_tools()), unstored_change=change)


def start_queued_run(session: AgentSession, caller: Caller) -> LeasedRun | None:
    """Start a run for the queued messages, unless another process has already started one."""

    def lease_for_queue(change: SessionChange) -> LeasedRun | None:
        if change.session.lease or not change.session.queued:
            return None
        turn = session.turns.get(number=change.session.queued[-1])
        tab = turn.get_data(QueuedData).tab
        queued_caller = replace(switch_agent(caller, turn.agent), tab=tab, page=None)
        termination.dequeue_messages(change)
        return acquire_lease(change, queued_caller, queued_caller.get_static_tools())

    with suppress(Refused):
        return store_trigger(session, lease_for_queue)
    return None


def submit_retry(
    session: AgentSession, caller: Caller, *, charge_quota: ChargeQuota | None = None
) -> LeasedRun | None:
    def lease_for_retry(change: SessionChange) -> LeasedRun | None:
        current = change.session
        if current.lease or current.waiting_on or current.staff_id or not current.last_turn:
            return None
        message_kinds = (Kind.USER, Kind.ASSISTANT, Kind.NOTICE, Kind.STAFF)
        turns = reversed(history := load_current_exchange(change))
        last_data = next((turn.typed_data for turn in turns if turn.kind in message_kinds), None)
        if not isinstance(last_data, NoticeData) or last_data.code not in RETRYABLE_NOTICES:
            return None
        if not current.queued:
            repeat_interrupted_delegation(change, history)
        termination.dequeue_messages(change)
        return acquire_lease(change, caller, caller.get_static_tools())

    return store_trigger(session, lease_for_retry, charge_quota)


def switch_agent(caller: Caller, alias: str) -> Caller:
    """Return `caller` with the agent `alias`, if accessible. Several agents can share a session."""
    agent = get_configured_agents().get(alias)
    if agent is None or alias == caller.alias or not agent.is_accessible_to(caller.user):
        return caller
    return replace(caller, agent=agent, alias=alias)


def _require_open_question(session: AgentSession, turn_number: int) -> None:
    if turn_number == session.waiting_on and session.is_overdue:
        raise InvalidAnswer(_("This request has expired, so nothing was done."))
    if turn_number != session.waiting_on and turn_number not in session.pinned.values():
        raise InvalidAnswer(_("This has already been answered or has expired."))


def validate_answer(
    session: AgentSession, caller: Caller, turn_number: int, response: UserResponse
) -> ValidatedAnswer:
    """Validate `response`, or raise `InvalidAnswer`. This runs the host's querysets and forms."""
    _require_open_question(session, turn_number)
    return _validate_response(session, caller, load_turn(session, turn_number), response)


def match_typed_answer(session: AgentSession, caller: Caller, text: str) -> ValidatedAnswer | None:
    """Return the message `text` as an answer, if it names one of the open wait's options."""
    if session.waiting_on is None or session.is_overdue:
        return None
    wait = load_turn(session, session.waiting_on)
    if response := get_wait_type(wait).match_message(text):
        try:
            return _validate_response(session, caller, wait, response)
        except SurfaceChanged:  # The wait stays open, for the visitor to pick again.
            raise
        except InvalidAnswer:
            return None
    return None


def _validate_response(
    session: AgentSession, caller: Caller, turn: Turn, response: UserResponse
) -> ValidatedAnswer:
    wait_type = get_wait_type(turn)
    wait = wait_type.data if isinstance(wait_type.data, WaitData) else None
    if wait:
        caller = replace(switch_agent(caller, turn.agent), present=True)
    tools = caller.get_tools(session, wait.tool_names if wait else None)
    if response.cancelled:
        accepted = wait_type.accept_cancellation(Answer(cancelled=True, via=response.via))
    else:
        tool = find_waiting_tool(wait, tools, caller, session) if wait else None
        accepted = wait_type.validate_response(response, caller.build_context(session), tool)
    return ValidatedAnswer(turn, accepted, caller, tools)


def load_open_question(
    session: AgentSession, caller: Caller, turn_number: int
) -> tuple[Turn, AgentContext, Tool | None]:
    """Return the open question `turn_number`, with the context and the tool that validate it."""
    _require_open_question(session, turn_number)
    turn, tool = session.turns.get(number=turn_number), None
    if isinstance(wait := turn.typed_data, WaitData):
        caller = replace(switch_agent(caller, turn.agent), present=True)
        tool = find_waiting_tool(wait, caller.get_tools(session, wait.tool_names), caller, session)
    return turn, caller.build_context(session), tool


def find_waiting_tool(
    wait: WaitData, tools: dict[str, Tool], caller: Caller, session: AgentSession
) -> Tool | None:
    for name in wait.delegation_path:
        delegate = getattr(tools.get(name), "delegate", None)
        tools = replace(caller, agent=delegate).get_tools(session) if delegate else {}
    return tools.get(wait.tool_name)


def _answer_deferred_form(
    change: SessionChange, validated: ValidatedAnswer, once: str | None
) -> LeasedRun | None:
    """The form's tool call already has a result, so its handler runs as a new call."""
    turn, answer, outcome = validated.turn, validated.accepted.answer, validated.accepted.outcome
    if answer.cancelled:
        append_answer(change, turn, answer)
        return None
    if change.session.staff_id:
        raise InvalidAnswer(_("You can send this once our team has handed you back."))
    if change.session.lease or termination.is_waiting_on_browser(change):
        raise InvalidAnswer(
            _("The assistant is still replying. Wait for it or stop it, then retry.")
        )
    termination.supersede_open_wait(change, Answer(cancelled=True, via=VIA_GESTURE))
    termination.dequeue_messages(change)
    if isinstance(outcome, ToolResult):  # A surface with inputs, which has no handler.
        append_answer(change, turn, answer, pushed=True, prompt=True)
        return acquire_lease(change, validated.caller, validated.tools)
    append_answer(change, turn, answer, prompt=True)
    call_id, answer_number = get_random_string(9), change.session.last_turn
    call = {"id": call_id, "name": turn.get_data(WaitData).tool_name, "arguments": "{}"}
    step = {"calls": [call], "nonce": secrets.token_hex(6)}
    change.append_turn(Kind.ASSISTANT, data=step, agent=turn.agent)
    started = {"call": call_id, "form": answer_number}
    change.append_turn(Kind.STARTED, data=started, once=once, agent=turn.agent)
    run = acquire_lease(change, validated.caller, validated.tools)
    return replace(run, approved_calls={call_id: outcome})


def submit_answer(
    session: AgentSession,
    validated: ValidatedAnswer,
    *,
    once: str | None = None,
    charge_quota: ChargeQuota | None = None,
) -> LeasedRun | None:
    """Store an answer, or raise `InvalidAnswer` if another answer was stored first."""
    turn, caller, tools = validated.turn, validated.caller, validated.tools
    answer, outcome = validated.accepted.answer, validated.accepted.outcome
    wait_type = get_wait_type(turn)

    def store_answer(change: SessionChange) -> LeasedRun | None:
        current, wait = change.session, wait_type.data
        _require_open_question(current, turn.number)
        if not isinstance(wait, WaitData):  # No run waits for a SURFACE turn.
            if not answer.cancelled:  # A session without a title is not kept at sign-in.
                set_title_if_empty(current, answer.label or turn.text)
            if answer.cancelled or current.lease or current.waiting_on or current.staff_id:
                append_answer(change, turn, answer, pushed=True)
                return None
            append_answer(change, turn, answer, pushed=True, prompt=True)
            return acquire_lease(change, caller, tools)
        if current.waiting_on != turn.number:
            return _answer_deferred_form(change, validated, once)
        append_answer(change, turn, answer)
        approved_calls = {}
        if isinstance(outcome, ToolResult):
            termination.append_wait_result(change, turn, outcome, once)
            if code := outcome.failure_code:
                change.record_intent(Intent.TOOL_FAILED, question=wait.tool_name, answer=code)
        else:
            approved_calls[wait.call_id] = outcome
            form = {"form": current.last_turn} if wait.type == "form" else {}
            data = {"call": wait.call_id, **form}
            change.append_turn(Kind.STARTED, data=data, once=once, agent=turn.agent)
        run = acquire_lease(change, caller, tools, is_new_run=wait_type.is_answered_by_user)
        return replace(run, approved_calls=approved_calls)

    return store_trigger(session, store_answer, charge_quota, once)
