"""Appends questions to the log, and at most one answer to each."""

from dataclasses import dataclass, field
from typing import Any

from django.utils import timezone

from dddk_django.conversations.attachments import claim_attachments
from dddk_django.conversations.log import SessionChange
from dddk_django.models import Intent, Turn
from dddk_django.models.turn_data import AnswerData, QuestionData, WaitData, parse_wait_data

VIA_GESTURE = "gesture"
VIA_TEXT = "text"
EXPIRED, CLOSED = "expired", "closed"


@dataclass(frozen=True, slots=True)
class Question:
    """A tool returns a `Question` to suspend its run until the answer arrives."""

    type: str
    text: str
    data: dict[str, Any]
    timeout_seconds: float | None = None
    """None if the question stays open as long as the session does."""


@dataclass(frozen=True, slots=True)
class Answer:
    value: Any = None
    label: str = ""
    cancelled: bool = False
    via: str = ""
    extra_data: dict[str, Any] = field(default_factory=dict)
    """Additional keys for `Turn.data`. They are never copied to an intent event."""
    end_reason: str = ""
    """`EXPIRED` or `CLOSED` if nobody answered."""
    summary: str = ""
    """The text that the thread shows instead of `label`. It is never copied to an intent event."""


CLOSED_ANSWER = Answer(cancelled=True, end_reason=CLOSED)


def get_form_key(wait: WaitData) -> str:
    """Return the key in `AgentSession.pinned` of a deferred form, or "" if `wait` is not a form."""
    is_form = wait.type == "form" or (wait.has_inputs and not wait.answer_type)
    return f"form:{wait.tool_name}" if is_form else ""


def append_question(change: SessionChange, kind: str, question: Question, **data: Any) -> Turn:
    """Append `question`. A form replaces the deferred form of the same tool."""
    data = {"type": question.type, **question.data, **data}
    form_key = get_form_key(parse_wait_data(data)) if kind == Turn.Kind.WAIT else ""
    if deferred_number := change.session.pinned.get(form_key):
        append_answer(change, change.get_turn(deferred_number), CLOSED_ANSWER)
    turn = change.append_turn(kind, question.text, data)
    if payload := _build_intent_payload(turn.number, turn.get_data(QuestionData)):
        change.record_intent(Intent.ASKED, question=turn.text, payload=payload)
    return turn


def append_answer(change: SessionChange, turn: Turn, answer: Answer, **data: Any) -> None:
    """Close the question `turn`. The unique `once` key rejects a second answer from any process."""
    session, question = change.session, turn.get_data(QuestionData)
    if session.waiting_on == turn.number:
        session.waiting_on = session.deadline = None
    session.pinned = {key: value for key, value in session.pinned.items() if value != turn.number}
    end_data = {"ended": answer.end_reason} if answer.end_reason else {}
    outcome = {"value": answer.value, "cancelled": answer.cancelled, "via": answer.via} | end_data
    data = {"turn": turn.number, "type": question.type} | outcome | answer.extra_data | data
    once, text = f"answer:{turn.number}", answer.summary or answer.label
    answer_turn = change.append_turn(Turn.Kind.ANSWER, text, data, once=once, agent=turn.agent)
    claim_attachments(change, answer_turn)
    intent, value = classify_answer(answer_turn)
    latency_ms = max(0, int((timezone.now() - turn.created_at).total_seconds() * 1000))
    fields = {"agent": turn.agent, "answer": value, "via": answer.via, "latency_ms": latency_ms}
    if intent == Intent.CONFIRMED and isinstance(question, WaitData):
        change.record_intent(intent, question=question.tool_name, **fields)
    elif payload := _build_intent_payload(turn.number, question):
        payload |= {"label": answer.label} | end_data
        change.record_intent(intent, question=turn.text, payload=payload, **fields)


def classify_answer(turn: Turn) -> tuple[str, str]:
    """Return the `kind` and `answer` of the intent event for the ANSWER `turn`."""
    data = turn.get_data(AnswerData)
    if data.type == "approval":
        refusal = "expired" if data.end_reason else "declined"
        return Intent.CONFIRMED, refusal if data.cancelled else "approved"
    if data.cancelled:
        return Intent.ANSWERED, ""
    return Intent.ANSWERED, "submitted" if data.value is None else data.value


def _build_intent_payload(number: int, data: QuestionData) -> dict[str, Any] | None:
    """Return None for an approval, a page action, or a host's surface without options or inputs."""
    expects_answer = isinstance(data, WaitData) or data.is_interactive
    if not expects_answer or data.type not in ("surface", "choice", "form"):
        return None
    return {"turn": number, "type": data.type, "placement": data.placement, "options": data.options}
