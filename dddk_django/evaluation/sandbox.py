"""Copies an agent so that it uses another model, and only its read-only tools run."""

from collections.abc import Mapping, Sequence
from copy import copy
from decimal import Decimal
from functools import partial
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from dddk_django.context import AgentContext
from dddk_django.errors import ToolError
from dddk_django.evaluation.matching import match_value
from dddk_django.evaluation.schema import RecordedResult
from dddk_django.evaluation.yaml_format import encode_json
from dddk_django.knowledge.passages import SEARCH_TOOL_NAME
from dddk_django.runs.interfaces import DelegationRequest
from dddk_django.runs.waits.form import FormTool
from dddk_django.runs.waits.surface import PresentSurface, ask_user_choice
from dddk_django.support.escalation import escalate_to_human
from dddk_django.tools import Tool, ToolSet
from dddk_django.tools.awaitables import map_result

DEFAULT_RESULT = "Done."
PLACEHOLDER_PERMISSION = "dddk_django.evaluation"
HANDOVER_RESULT = "The team has been told. Their reply will appear in this chat."


def _convert_to_data(value: Any) -> Any:
    """Return `value` as JSON data, except that a `Decimal` stays a number."""
    match value:
        case BaseModel() | Mapping():
            items = dict(value).items()
            return {k: _convert_to_data(v) for k, v in items if not isinstance(v, AgentContext)}
        case list() | tuple() | set():
            return [_convert_to_data(item) for item in value]
        case Decimal():
            return value
    return to_jsonable_python(value, fallback=str)


class Sandbox:
    """Holds the state of one execution of one case."""

    def __init__(self, results: Sequence[RecordedResult], llm: str | None) -> None:
        self._results, self._llm, self._used_indexes = results, llm, set[int]()
        self.valid_arguments: dict[tuple[str, str], Any] = {}
        """The validated arguments of each call, with defaults, by its name and raw arguments."""
        self.unrecorded_names: set[str] = set()
        """The tools that returned `DEFAULT_RESULT`."""

    def adapt_agent(self, agent: Any, *, is_delegate: bool = False) -> Any:
        def get_available_tools(ctx: AgentContext, *, present: bool) -> ToolSet:
            tools: ToolSet = agent.get_available_tools(ctx, present=present)
            return tools.replace_tools(
                {name: self._adapt_tool(tool, is_delegate) for name, tool in tools.items()}
            )

        adapted = copy(agent)
        adapted.llm, adapted.get_available_tools = self._llm or agent.llm, get_available_tools
        return adapted

    def adapt_delegate(self, agent: Any) -> Any:
        return self.adapt_agent(agent, is_delegate=True)

    def _adapt_tool(self, tool: Tool, is_delegate: bool) -> Tool:
        def parse_arguments(raw_arguments: str) -> dict[str, Any]:
            arguments = tool.parse_arguments(raw_arguments)
            values = arguments["prefill"] if isinstance(tool, FormTool) else arguments
            self.valid_arguments[tool.name, raw_arguments] = _convert_to_data(values)
            return arguments

        def evaluate_confirm(ctx: AgentContext, arguments: Mapping[str, Any]) -> Any:
            index = self._find_result(tool.name, arguments)
            confirm = None if index is None else self._results[index].confirm
            return tool.evaluate_confirm(ctx, arguments) if confirm is None else confirm

        def invoke_handler(ctx: AgentContext, arguments: Mapping[str, Any]) -> Any:
            is_read_only = tool.read_only and not (is_delegate or tool.origin.startswith("mcp:"))
            if (index := self._find_result(tool.name, arguments)) is None and is_read_only:
                return map_result(tool.invoke_handler(ctx, arguments), self._adapt_result)
            stub: Any = copy(tool)
            stub.handler = lambda **values: self.replay_result(tool.name, values)
            if (
                index is not None
                and (needs_staff := self._results[index].staff_approval) is not None
            ):
                stub.staff_approval = needs_staff and PLACEHOLDER_PERMISSION
            # The base method requests staff approval. A subclass's may not call `handler`.
            return Tool.invoke_handler(stub, ctx, arguments)

        adapted: Any = copy(tool)
        adapted.parse_arguments = parse_arguments
        if isinstance(tool, FormTool):
            adapted.form_handler = lambda ctx, form: self.replay_result(
                tool.name, form.cleaned_data
            )
        elif not is_internal_tool(tool):
            adapted.evaluate_confirm, adapted.invoke_handler = evaluate_confirm, invoke_handler
        return adapted  # type: ignore[no-any-return]

    def _adapt_result(self, value: Any) -> Any:
        if isinstance(value, DelegationRequest):
            return DelegationRequest(self.adapt_delegate(value.agent), value.task)
        return value

    def _find_result(self, name: str, arguments: Mapping[str, Any]) -> int | None:
        """Return the index of the first unused result that matches, or else of the last one."""
        is_match = partial(match_value, actual=_convert_to_data(arguments))
        indexes = [
            index
            for index, recorded in enumerate(self._results)
            if recorded.tool == name and is_match(recorded.arguments)
        ]
        unused_indexes = (index for index in indexes if index not in self._used_indexes)
        return next(unused_indexes, indexes[-1] if indexes else None)

    def replay_result(self, name: str, arguments: Mapping[str, Any]) -> str:
        if (index := self._find_result(name, arguments)) is None:
            if name == escalate_to_human.name:
                return HANDOVER_RESULT
            self.unrecorded_names.add(name)
            return DEFAULT_RESULT
        self._used_indexes.add(index)
        recorded = self._results[index]
        if recorded.error:
            raise ToolError(recorded.error)
        result = DEFAULT_RESULT if recorded.result is None else recorded.result
        return str(result) if isinstance(result, str) else encode_json(result)


def is_internal_tool(tool: Tool) -> bool:
    """Return True for the package's tools that only search the help pages or show a surface."""
    is_search = tool.name == SEARCH_TOOL_NAME and tool.origin.startswith("dddk_django.")
    return is_search or isinstance(tool, PresentSurface) or tool is ask_user_choice
