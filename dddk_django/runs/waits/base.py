"""The interface of a wait type, and the values that it takes and returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dddk_django.context import AgentContext
from dddk_django.conversations.questions import VIA_GESTURE, VIA_TEXT, Answer
from dddk_django.models import Turn
from dddk_django.models.turn_data import QuestionData
from dddk_django.pieces import Option, match_option
from dddk_django.tools import Tool, ToolResult, serialize_result


@dataclass(frozen=True, slots=True)
class UserResponse:
    """An unvalidated answer. Form input is in `fields` from a browser, or `data` from Python."""

    value: Any = None
    cancelled: bool = False
    fields: dict[str, list[str]] | None = None
    data: dict[str, Any] | None = None
    via: str = VIA_GESTURE


@dataclass(frozen=True, slots=True)
class AcceptedAnswer:
    answer: Answer
    outcome: ToolResult | Callable[[AgentContext], Any]
    """The tool call's result, or the host code that produces it, which runs at most once."""


class WaitType(ABC):
    is_answered_by_user = True
    """False if the browser answers automatically, so that the visitor sees one continuous run."""

    def __init__(self, turn: Turn, data: QuestionData) -> None:
        self.turn, self.data = turn, data

    @abstractmethod
    def validate_response(
        self, response: UserResponse, ctx: AgentContext, tool: Tool | None
    ) -> AcceptedAnswer:
        """Validate a `response` that is not cancelled, or raise `InvalidAnswer`."""

    def build_cancelled_result(self, answer: Answer) -> ToolResult:
        """Return the tool result for a wait that was dismissed, superseded or left to expire."""
        return serialize_result({"value": None, "cancelled": True})

    def describe_cancellation(self) -> str:
        """Return what the visitor must be told if the wait ends without an answer."""
        return ""

    def accept_cancellation(self, answer: Answer) -> AcceptedAnswer:
        return AcceptedAnswer(answer, self.build_cancelled_result(answer))

    def match_message(self, text: str) -> UserResponse | None:
        """Return the response that the message `text` is equivalent to, if it names an option."""
        options = [Option(option["value"], option["label"]) for option in self.data.options]
        option = match_option(options, text)
        return None if option is None else UserResponse(option.value, via=VIA_TEXT)

    def render_current_html(self, ctx: AgentContext) -> str:
        """Return the question's HTML with current data, for a visitor who reconnects."""
        return self.data.html
