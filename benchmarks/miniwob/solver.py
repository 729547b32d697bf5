"""A provider that answers a WebAgent's requests with rules instead of a language model.

It reads only the request, which has the task's text and the snapshot. The text selects a rule: a
generator that yields the actions of each step, and then finds the next snapshot in its `Page`.
"""

import json
import re
from collections.abc import AsyncGenerator, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from dddk_django import llm

type Action = dict[str, Any]
type Steps = Iterator[Action | list[Action]]
STRING_PATTERN = r'"(?:[^"\\]|\\.)*"'
RULES: dict[str, Callable[..., Steps]] = {}


def register_rule(pattern: str) -> Callable[[Callable[..., Steps]], Callable[..., Steps]]:
    """The rule receives the `Page` and the groups of `pattern`, which must match the whole task."""
    return lambda rule: RULES.setdefault(pattern, rule)


@dataclass(frozen=True)
class Element:
    number: int
    role: str
    name: str
    properties: str
    offset: int
    """The position of its line in the snapshot."""

    @property
    def value(self) -> str:
        match = re.search(f"value=({STRING_PATTERN})", self.properties)
        return str(json.loads(match[1])) if match else ""


class Page:
    text = ""

    def find_all(self, role: str = r"\w+", name: str = ".*", after: int = 0) -> list[Element]:
        """Return the elements that match the patterns, after the snapshot offset `after`."""
        lines = re.finditer(rf"(?m)^\[(\d+)\] ({role}) ({STRING_PATTERN})(.*)", self.text)
        elements = (
            Element(int(line[1]), line[2], json.loads(line[3]), line[4], line.start())
            for line in lines
        )
        return [item for item in elements if item.offset >= after and re.fullmatch(name, item.name)]

    def find_first(self, role: str = r"\w+", name: str = ".*", after: int = 0) -> Element:
        return self.find_all(role, name, after)[0]

    def click_text(self, name: str, role: str = r"\w+") -> Action:
        return build_action("click", self.find_first(role, re.escape(name)))

    def fill_and_submit(self, value: object) -> list[Action]:
        field = self.find_all("textbox")[-1]
        return [build_action("fill_input", field, value=str(value)), self.click_submit()]

    def click_submit(self) -> Action:
        return self.click_text("Submit", "button")


def build_action(tool: str, element: Element | None = None, **args: object) -> Action:
    return {"tool": tool, "args": args | ({"element": element.number} if element else {})}


class RuleModel(llm.Provider):
    """Solves one episode at a time. `trace` has each request's last message, for debugging."""

    def start_episode(self) -> None:
        self.page, self.trace = Page(), list[str]()
        self._steps: Steps | None = None

    def _run_rule(self, task: str) -> Steps:
        for pattern, rule in RULES.items():
            if match := re.fullmatch(pattern, task):
                return rule(self.page, *match.groups())
        raise LookupError(f"No rule matches the task {task!r}.")

    async def stream(self, request: llm.ModelRequest) -> AsyncGenerator[llm.ModelEvent]:
        message = request.messages[-1].text
        self.trace.append(message)
        self.page.text = re.findall(r"(?s)\nTitle: [^\n]*\n\n(.*)\n</page-", message)[0]
        try:
            self._steps = self._steps or self._run_rule(message.partition("\n")[0])
            step = next(self._steps)
        except (StopIteration, LookupError, ValueError) as error:
            self.trace.append(repr(error))
            yield llm.Reply("Finished.")
            return
        actions = step if isinstance(step, list) else [step]
        arguments = json.dumps({"memory": "", "todos_remaining": ["more"], "actions": actions})
        yield llm.Reply("", [llm.ToolCall(f"call_{len(self.trace)}", "agent_turn", arguments)])
