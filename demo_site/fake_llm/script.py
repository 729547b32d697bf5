"""The input of a script, and the function that runs one."""

import json
import re
import unicodedata
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from dddk_django.llm import AssistantMessage, Message, ModelRequest, ToolMessage, UserMessage

FILE_ONLY_TEXT = "[file]"
"""Replaces the note of a message that has an attachment and no text."""
DEFERRED_FORM_TEXT = "[deferred form]"
"""Replaces the note that the visitor submitted a form after a side question."""
PASSAGE_PATTERN = r'(?m)^(\[\d+\]) (\{"title": .*\})$'


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]
    preface: str = ""
    """Text that is streamed before the call."""


type Steps[Result] = Generator[Call, Any, Result]
type Script = Callable[[ScriptContext], Steps[str] | str]


class ScriptFinished(Exception):
    """Raised at any call depth to end a script. Its argument is the reply."""


class ToolFailed(Exception):
    """Thrown into a script at the `yield` of a tool call that failed."""


@dataclass(frozen=True)
class ScriptContext:
    text: str
    """The last user message, case-folded and with whitespace collapsed."""
    tool_names: frozenset[str]
    history: Sequence[Message]
    tool_results: Sequence[str]
    """The tool results since the last user message."""
    original_text: str
    """The last user message with whitespace collapsed, in its original case."""
    passages: dict[str, dict[str, str]] = field(default_factory=dict)
    """The help passages that follow the last user message, by marker."""

    @classmethod
    def from_request(cls, request: ModelRequest) -> Self:
        messages = request.messages
        last_index = max(
            (index for index, message in enumerate(messages) if get_user_text(message)), default=0
        )
        return cls(
            text=get_user_text(messages[last_index]).casefold(),
            original_text=get_user_text(messages[last_index]),
            tool_names=frozenset(tool.name for tool in request.tools),
            passages={
                marker: json.loads(fields)
                for marker, fields in re.findall(PASSAGE_PATTERN, messages[last_index].text)
            },
            history=messages[:last_index],
            tool_results=[
                message.text
                for message in messages[last_index:]
                if isinstance(message, ToolMessage)
            ],
        )

    def search_text(self, pattern: str) -> str | None:
        """Return the first group of `pattern` in `text`, or None if it does not match."""
        match = re.search(pattern, self.text)
        return match[1] if match else None

    @property
    def previous_call(self) -> Call | None:
        """The last tool call for the previous user message."""
        for message in reversed(self.history):
            if get_user_text(message):
                break
            if isinstance(message, AssistantMessage) and message.calls:
                call = message.calls[-1]
                return Call(call.name, json.loads(call.arguments), message.text)
        return None

    @property
    def last_sku(self) -> str | None:
        """The SKU in the latest tool result that has any, or None if that result has several."""
        for message in reversed(self.history):
            if isinstance(message, ToolMessage):
                skus = re.findall(r'"(?:sku|value)": ?"(g\d+)"', message.text)
                if skus:
                    return skus[0] if len(skus) == 1 else None
        return None


def run_script(script: Script, context: ScriptContext) -> Call | str:
    """Return the next call or the reply. Providers are stateless, so `tool_results` is replayed."""
    steps = script(context)
    if isinstance(steps, str):
        return steps
    try:
        call = next(steps)
        for text in context.tool_results:
            result = _parse_result(text)
            failed = isinstance(result, dict) and "error" in result
            call = steps.throw(ToolFailed(result["error"])) if failed else steps.send(result)
    except (StopIteration, ScriptFinished) as stop:
        return str(stop.args[0])
    except ToolFailed:
        return "Sorry, that did not work. You can try again, or ask for a person."
    return call if call.tool in context.tool_names else "Sorry, I cannot do that here."


def request_input(call: Call) -> Steps[Any]:
    """Yield `call` and return the visitor's answer. Raise `ScriptFinished` if they cancel."""
    result = yield call
    if result.get("cancelled"):
        raise ScriptFinished("No problem. Tell me if you need anything else.")
    return result


def request_choice(question: str, options: list[str], preface: str = "") -> Steps[str]:
    call = Call("ask_user_choice", {"question": question, "options": options}, preface)
    return str((yield from request_input(call))["value"])


def get_user_text(message: Message) -> str:
    """Return the normalized text of a user message without its notes, or "" for other roles."""
    text = message.text if isinstance(message, UserMessage) else ""
    if text.endswith("submitted the form that was still open.]"):
        return DEFERRED_FORM_TEXT
    has_file = "[Note: attached files" in text
    text = re.sub(r"(?m)^\[Note: .*\]$", "", re.sub(PASSAGE_PATTERN, "", text))
    return " ".join(unicodedata.normalize("NFKC", text).split()) or FILE_ONLY_TEXT * has_file


def _parse_result(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
