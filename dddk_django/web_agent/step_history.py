"""Reads a WebAgent's steps from the log.

Each action group of a step is stored as an ordinary `ModelStep`, which any agent can read. The
first has `web_step` data, and the others have `is_continuation`.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dddk_django.llm import AssistantMessage, Message, ToolCall, ToolMessage
from dddk_django.models.turn_data import WebStepData
from dddk_django.runs.history.messages import build_messages, build_step_messages
from dddk_django.runs.history.steps import AWAITING_STAFF, ModelStep, TurnRecord, group_into_steps
from dddk_django.web_agent.step_arguments import ActionGroup, wrap_calls

SKIP_REASON = "Not run, because an earlier action of this turn did not succeed."


def has_failed_call(group: ModelStep) -> bool:
    """Return True if a call of `group` failed, waits for staff, or its wait was cancelled."""
    results = group.results.values()
    return any(not item.ok or item.is_cancelled or item.text == AWAITING_STAFF for item in results)


@dataclass(slots=True)
class WebStep:
    """One `agent_turn` call, with the action groups that have started."""

    data: WebStepData
    groups: list[ModelStep]

    @property
    def has_failed(self) -> bool:
        return any(map(has_failed_call, self.groups))

    @property
    def pending_groups(self) -> list[ActionGroup]:
        return self.data.remaining_groups[len(self.groups) - 1 :]

    @property
    def narration(self) -> str:
        return "\n\n".join(group.turn.text for group in self.groups if group.turn.text)

    def build_messages(self) -> list[Message]:
        call = ToolCall(**self.data.call.model_dump())
        lines = [line for group in self.groups for line in _format_results(group)] + self.data.notes
        if self.pending_groups or (self.has_failed and self.data.finishes_task):
            lines.append("The rest of the turn was not run, and the task was not finished.")
        result = ToolMessage(call.id, "\n".join(lines) or "Said.")
        return [AssistantMessage("", [call], self.data.echo), result]


def collect_web_steps(groups: Sequence[ModelStep]) -> list[WebStep]:
    steps: list[WebStep] = []
    for group in groups:
        if group.data.web_step:
            steps.append(WebStep(group.data.web_step, [group]))
        elif group.data.is_continuation and steps:
            steps[-1].groups.append(group)
    return steps


def _format_results(group: ModelStep) -> list[str]:
    return [f"{call.name}: {group.get_result_text(call)}" for call in group.calls]


def build_web_messages(window: Sequence[TurnRecord]) -> list[Message]:
    """Return the history with every agent's calls as `agent_turn`, the only tool the model has."""
    groups = [item for item in group_into_steps(window) if isinstance(item, ModelStep)]
    steps_by_first_turn = {id(step.groups[0].turn): step for step in collect_web_steps(groups)}

    def convert_group(group: ModelStep) -> list[Message]:
        if step := steps_by_first_turn.get(id(group.turn)):
            return step.build_messages()
        if group.data.is_continuation:
            return []
        if not group.calls:
            return build_step_messages(group)
        call = wrap_calls(group.calls[0].id, group.calls, group.turn.text)
        result = ToolMessage(call.id, "\n".join(_format_results(group)))
        return [AssistantMessage("", [call]), result]

    return build_messages(window, convert_group)


def _canonicalize_json(text: str) -> str:
    try:
        return json.dumps(json.loads(text), sort_keys=True)
    except ValueError, RecursionError:
        return text


def count_repeats(steps: Sequence[WebStep]) -> int:
    """Return the most steps that have an identical call and result since the page last changed."""
    counts: Counter[object] = Counter()
    for step in steps:
        attempts: set[object] = set() if step.groups[0].calls else {step.groups[0].turn.text}
        for group in step.groups:
            for call in group.calls:
                result = group.results[call.id]
                if result.answer and result.answer.page_changed:
                    counts.clear()
                    attempts.clear()
                else:
                    attempts.add((call.name, _canonicalize_json(call.arguments), result.text))
        counts.update(attempts)
    return max(counts.values(), default=0)
