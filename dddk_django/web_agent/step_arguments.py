"""Parses the arguments of an `agent_turn` call into action groups."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict

from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_core import from_json, to_json

from dddk_django.llm import ToolCall
from dddk_django.text import make_storable
from dddk_django.tools import InvalidArguments
from dddk_django.tools.signature import load_arguments
from dddk_django.web_agent.actions import ElementNumber
from dddk_django.web_agent.prompt import STEP_TOOL_NAME

MAX_ACTIONS = 40
SURFACE_TOOL = "present_surface"
QUESTION_TOOLS = (SURFACE_TOOL, "ask_user_choice", "ask_user")


class Action(BaseModel, defer_build=True):  # The model reads this name in validation errors.
    """Every field accepts null, because some models send null for the fields they do not use."""

    narrate: str | None = None
    about: ElementNumber | None = None
    tool: str | None = None
    args: dict[str, Any] | str | None = None
    task_finish: bool | None = None

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not self.model_fields_set & {"narrate", "tool", "task_finish"}:
            raise ValueError("an action has narrate, tool or task_finish")
        return self


class AgentTurnArguments(BaseModel, defer_build=True):
    todos_remaining: Any = None
    actions: list[Action] = Field(min_length=1, max_length=MAX_ACTIONS)


class ActionGroup(TypedDict):
    """Narration and the calls after it, stored once reached so that no skipped call is narrated."""

    say: list[tuple[str, int | None]]
    do: list[tuple[str, str]]


@dataclass(slots=True)
class ParsedStep:
    groups: list[ActionGroup] = field(default_factory=lambda: [ActionGroup(say=[], do=[])])
    finishes_task: bool = False
    notes: list[str] = field(default_factory=list)
    """Messages for the model about invalid or dropped actions."""


def wrap_calls(call_id: str, calls: Sequence[ToolCall], narration: str = "") -> ToolCall:
    """Return one `agent_turn` call for direct `calls`, made by another agent or by mistake."""
    actions: list[Any] = [{"narrate": narration}] if narration else []
    for call in calls:
        arguments: Any = call.arguments
        with suppress(InvalidArguments):
            arguments = load_arguments(call.arguments)
        nested_actions = arguments.get("actions") if isinstance(arguments, dict) else None
        if call.name == STEP_TOOL_NAME and isinstance(nested_actions, list):
            actions += nested_actions
        else:
            actions.append({"tool": call.name, "args": arguments})
    step_arguments = to_json({"memory": "", "todos_remaining": [], "actions": actions})
    return ToolCall(call_id, STEP_TOOL_NAME, step_arguments.decode())


def parse_step(arguments: str, reply_text: str = "") -> ParsedStep:
    """Parse `arguments`. `reply_text`, the model's text outside the call, is narrated first."""
    try:
        parsed = AgentTurnArguments.model_validate(load_arguments(arguments))
    except ValidationError as error:
        problems = ((detail["loc"], detail["msg"]) for detail in error.errors())
        return ParsedStep(notes=[str(InvalidArguments(problems))])
    except InvalidArguments as error:
        return ParsedStep(notes=[str(error)])
    step, all_actions = ParsedStep(), [Action(narrate=reply_text), *parsed.actions]
    actions = []
    for last in all_actions:  # A question or `task_finish` ends the step.
        actions.append(last)
        if last.tool in QUESTION_TOOLS or last.task_finish:
            break
    if last.tool in QUESTION_TOOLS and (len(actions) < len(all_actions) or last.task_finish):
        step.notes.append(f"{last.tool} ended the turn: no action after it was run.")
    if last.tool == SURFACE_TOOL and any(action.narrate for action in all_actions):
        step.notes.append(f"The narration beside {SURFACE_TOOL} was dropped.")
    for action in actions:
        if (text := (action.narrate or "").strip()) and last.tool != SURFACE_TOOL:
            if step.groups[-1]["do"]:
                step.groups.append(ActionGroup(say=[], do=[]))
            step.groups[-1]["say"].append((text, action.about))
        if action.tool:
            args = action.args or {}
            text = args if isinstance(args, str) else to_json(args).decode()
            step.groups[-1]["do"].append((action.tool, text))
    only_narrates = step.groups[0]["say"] and not step.groups[0]["do"]
    is_final = last.task_finish or (only_narrates and not parsed.todos_remaining)
    step.finishes_task = bool(is_final) and last.tool not in QUESTION_TOOLS
    return step


def parse_first_narration(partial_json: str) -> str:
    """Return the narration of the first action in the incomplete arguments `partial_json`."""
    if f'"{SURFACE_TOOL}"' not in partial_json:
        with suppress(ValueError, LookupError, TypeError):
            actions = from_json(partial_json, allow_partial="trailing-strings")["actions"]
            if isinstance(text := actions[0]["narrate"], str):
                return make_storable(text)
    return ""
