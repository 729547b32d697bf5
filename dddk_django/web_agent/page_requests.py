"""Builds the narration and page actions that are sent to the visitor's tab. See web.js."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import east_asian_width

from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from dddk_django.conversations.questions import Question
from dddk_django.llm import ToolCall
from dddk_django.models.turn_data import AnswerData, AssistantData, PageWaitData, WaitData
from dddk_django.runs.history.steps import TurnRecord, get_current_turns
from dddk_django.runs.interfaces import RunState
from dddk_django.runs.waits.approval import APPROVE

ACTION_SECONDS = 60  # Covers the action, a slow page load and a reconnection.
MIN_READING_SECONDS, MAX_READING_SECONDS = 1.0, 12.0


def _find_first_wait(state: RunState) -> PageWaitData | None:
    turn_data = (turn.typed_data for turn in get_current_turns(state.turns))
    return next((data for data in turn_data if isinstance(data, PageWaitData)), None)


def _get_task_tab(state: RunState) -> str:
    """Return the tab in which the task started, whichever tab answers its questions."""
    return (wait.tab or "") if (wait := _find_first_wait(state)) else state.caller.tab


def _get_task_id(state: RunState) -> str:
    """Return the id with which the tab scopes a Stop, and the consent to use scripted controls."""
    wait = _find_first_wait(state)
    return (wait and wait.effect and wait.effect.detail.get("task")) or get_random_string(9)


def _find_approval(state: RunState, call: ToolCall) -> TurnRecord | None:
    """Read the approved wait of `call` from the log, so that model output cannot forge one."""
    approval = question = None
    for turn in get_current_turns(state.turns):
        match turn.typed_data:
            case WaitData(type=wait_type, call_id=call_id):
                approval = None
                question = turn if wait_type == "approval" and call_id == call.id else None
            case AnswerData(type="approval", value=value):
                approval = question if value == APPROVE else None
    return approval


def _get_reading_delay(state: RunState) -> float:
    """Return the seconds of narration since the last page result, which delay the next action."""
    seconds = 0.0
    for turn in get_current_turns(state.turns):
        match turn.typed_data:
            case AnswerData(type="page"):
                seconds = 0
            case AssistantData(effect=effect) if effect:
                seconds += sum(line["seconds"] for line in effect.detail["say"])
    return seconds


def _build_effect(state: RunState, **detail: Any) -> dict[str, Any]:
    labels = {"working": _("The assistant is using this page"), "stop": _("Stop")}
    task = {"tab": _get_task_tab(state), "task": _get_task_id(state), "words": labels}
    return {"module": "web", "detail": task | detail}


def bind_to_tab(state: RunState, question: Question, call: ToolCall | None) -> Question:
    """Make the tab report if it closes, or loses the page on which `call` awaits approval."""
    effect = _build_effect(state, asking=True, **({"call": call.id} if call else {}))
    return replace(question, data=question.data | {"tab": _get_task_tab(state), "effect": effect})


@dataclass(frozen=True, slots=True)
class PageRequestBuilder:
    page_budget: int
    characters_per_second: float | None
    safe_paths: tuple[str, ...]

    def build_narration(
        self, state: RunState, page_id: str, narration: Sequence[tuple[str, int | None]]
    ) -> dict[str, Any]:
        lines = [
            {"text": text, "about": element, "seconds": self._get_reading_seconds(text)}
            for text, element in narration
        ]
        return _build_effect(state, page=page_id, say=lines)

    def build_action(
        self, state: RunState, page_id: str, call: ToolCall, action: Question
    ) -> Question:
        approval = _find_approval(state, call)
        detail: dict[str, Any] = {"page": page_id, "call": call.id, "approved": bool(approval)}
        if approval:  # The name of the control, if the approval was for a request.
            detail["sends"] = approval.data.get("sends")
        return self.build_wait(state, action.data | detail, frozen=call.arguments)

    def build_wait(self, state: RunState, detail: dict[str, Any], **data: Any) -> Question:
        effect = _build_effect(state, **detail, budget=self.page_budget, safe=self.safe_paths)
        data |= {"tab": _get_task_tab(state), "effect": effect}
        return Question("page", detail["action"], data, ACTION_SECONDS + _get_reading_delay(state))

    def _get_reading_seconds(self, text: str) -> float:
        if not self.characters_per_second:
            return 0
        # A Chinese or Japanese character takes about as long to read as three letters.
        length = sum(3 if east_asian_width(character) == "W" else 1 for character in text)
        seconds = MIN_READING_SECONDS + length / self.characters_per_second
        return round(min(seconds, MAX_READING_SECONDS), 2)
