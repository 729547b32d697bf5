"""Groups the turns of a log into model steps: each reply with its calls and their results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dddk_django.llm import ToolCall
from dddk_django.models import Notice, Turn, turn_data
from dddk_django.models.turn_data import AnswerData, AssistantData, ToolResultData, UserData
from dddk_django.models.turns import RETRYABLE_NOTICES

Kind = Turn.Kind
UNSTORED = 2**31
"""The number of a turn until it is committed. It is higher than that of any stored turn."""
AWAITING_STAFF = (
    "Not done yet: this call waits for staff approval, which may take days. The visitor can see"
    " that. A note will report the outcome. Do not call it again."
)


@dataclass(slots=True)
class TurnRecord:
    """The fields of a `Turn` that a run reads, at a fraction of the cost of a model instance."""

    kind: str
    text: str
    data: dict[str, Any]
    number: int = UNSTORED
    typed_data: turn_data.TurnData = field(init=False)
    calls: list[ToolCall] = field(init=False)

    def __post_init__(self) -> None:
        self.typed_data = data = turn_data.parse_turn_data(self.kind, self.data)
        calls = data.calls if isinstance(data, AssistantData) else ()
        self.calls = [ToolCall(call.id, call.name, call.arguments, call.echo) for call in calls]

    @property
    def is_stored(self) -> bool:
        return self.number != UNSTORED


@dataclass(slots=True)
class CallResult:
    text: str
    ok: bool
    answer: AnswerData | None
    """The answer to the call's wait, if that produced the result."""

    @property
    def is_cancelled(self) -> bool:
        return self.answer is not None and self.answer.cancelled


@dataclass(slots=True)
class ModelStep:
    """One reply of the model, with the results of its calls so far, by call id."""

    turn: TurnRecord
    data: AssistantData
    calls: list[ToolCall]
    results: dict[str, CallResult] = field(default_factory=dict)

    @property
    def pending_calls(self) -> list[ToolCall]:
        return [call for call in self.calls if call.id not in self.results]

    def get_result_text(self, call: ToolCall) -> str:
        return self.results[call.id].text if call.id in self.results else "In progress."


def is_prompt(turn: TurnRecord) -> bool:
    """Return True if `turn` gives the agent new input from the visitor to respond to."""
    data = turn.typed_data
    if isinstance(data, turn_data.NoticeData):
        return data.code == Notice.FOLLOW_UP
    return isinstance(data, UserData) or (isinstance(data, AnswerData) and data.starts_run)


def is_follow_up(turns: Sequence[TurnRecord]) -> bool:
    """Return True if the last prompt is a staff decision, to which the agent replies in words."""
    return next((turn.kind == Kind.NOTICE for turn in reversed(turns) if is_prompt(turn)), False)


class StepGrouper:
    """Groups a log as it grows. `items` has one `ModelStep` for each reply and its tool results."""

    def __init__(self, turns: Iterable[TurnRecord]) -> None:
        self.items: list[TurnRecord | ModelStep] = []
        self.steps: list[ModelStep] = []
        self._steps_by_call_id: dict[str, ModelStep] = {}
        self._answer: AnswerData | None = None
        for turn in turns:
            self.add_turn(turn)

    def add_turn(self, turn: TurnRecord) -> None:
        # A wait's answer and the result that it produces are stored as consecutive turns.
        data, answer, self._answer = turn.typed_data, self._answer, None
        if isinstance(data, AssistantData):
            self.items.append(step := ModelStep(turn, data, turn.calls))
            self.steps.append(step)
            for call in turn.calls:
                self._steps_by_call_id[call.id] = step
        elif not isinstance(data, ToolResultData):
            self.items.append(turn)
            if isinstance(data, AnswerData) and not data.answers_surface:
                self._answer = data
        elif owner := self._steps_by_call_id.get(data.call_id):
            owner.results[data.call_id] = CallResult(turn.text, data.ok, answer)


def group_into_steps(turns: Iterable[TurnRecord]) -> list[TurnRecord | ModelStep]:
    return StepGrouper(turns).items


def get_current_turns(turns: Sequence[TurnRecord]) -> Sequence[TurnRecord]:
    """Return the turns after the last prompt, or after the last failed or stopped run."""
    for index in reversed(range(len(turns))):
        data = turns[index].typed_data
        is_failure = isinstance(data, turn_data.NoticeData) and data.code in RETRYABLE_NOTICES
        if is_failure or is_prompt(turns[index]):
            return turns[index + 1 :]
    return turns


def get_current_steps(turns: Sequence[TurnRecord]) -> list[ModelStep]:
    return StepGrouper(get_current_turns(turns)).steps
