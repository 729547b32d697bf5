"""The model protocol of a WebAgent: one `agent_turn` call a step, with the page sent last."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from dddk_django.agents.chat_protocol import ChatProtocol
from dddk_django.conversations.questions import Question
from dddk_django.llm import CallDelta, ModelRequest, Reply, TextDelta, ToolCall
from dddk_django.llm.base import join_sections
from dddk_django.runs.history.steps import ModelStep, TurnRecord
from dddk_django.runs.interfaces import DeltaHandler, PlannedStep, RunState
from dddk_django.runs.progress import RunProgress
from dddk_django.tools import ToolResult
from dddk_django.web_agent import prompt, step_arguments, step_history
from dddk_django.web_agent.actions import ACTION_NAMES
from dddk_django.web_agent.page_requests import PageRequestBuilder, bind_to_tab
from dddk_django.web_agent.step_arguments import ActionGroup

MAX_REPEATS = 3
MAX_PREVIEW_LENGTH = 4_000  # Longer arguments are too costly to parse again for each delta.
_PAGE_ACTIONS = ACTION_NAMES - {"ask_user"}


def _get_active_steps(state: RunState) -> list[step_history.WebStep]:
    """Return the task's steps, or an empty list if a plain text reply has ended the task."""
    steps = step_history.collect_web_steps(state.steps)
    return steps if steps and steps[-1].groups[-1] is state.steps[-1] else []


class WebProtocol(ChatProtocol):
    def __init__(self, max_steps: int, host_prompt: str, builder: PageRequestBuilder) -> None:
        super().__init__(max_steps)
        self._host_prompt, self._builder = host_prompt, builder

    def get_prerequisite(self, state: RunState) -> Question | None:
        needs_snapshot = state.caller.tab and state.caller.page is None
        return self._builder.build_wait(state, {"action": "look"}) if needs_snapshot else None

    def build_request(
        self, state: RunState, system_prompt: str, window: Sequence[TurnRecord]
    ) -> ModelRequest:
        page, task = state.caller.page, state.invocation.task
        all_tools = state.invocation.tools.values()
        tools = [tool for tool in all_tools if page or tool.name not in _PAGE_ACTIONS]
        transient_text = join_sections(
            task and f"This task has been handed to you, and you now do it: {task}",
            prompt.format_page(page, self._builder.page_budget) if page else prompt.NO_BROWSER,
        )
        system = prompt.build_system_prompt(system_prompt, self._host_prompt, tools)
        messages, step_tool = step_history.build_web_messages(window), prompt.build_step_tool(tools)
        return ModelRequest(system, messages, [step_tool], transient_text=transient_text)

    def create_delta_handler(self, state: RunState, progress: RunProgress) -> DeltaHandler:
        arguments = subtitle = ""

        def handle_delta(delta: TextDelta | CallDelta) -> None:
            nonlocal arguments, subtitle
            if isinstance(delta, TextDelta):
                progress.append_text(delta.text)
            elif delta.index == 0 and len(arguments) < MAX_PREVIEW_LENGTH:
                arguments += delta.arguments
                if (narration := step_arguments.parse_first_narration(arguments)) != subtitle:
                    progress.set_subtitle(subtitle := narration)

        return handle_delta

    def parse_reply(self, state: RunState, reply: Reply) -> PlannedStep:
        if not reply.calls:
            return super().parse_reply(state, reply)
        call, echo = reply.calls[0], reply.echo
        if len(reply.calls) > 1 or call.name != prompt.STEP_TOOL_NAME:
            call, echo = step_arguments.wrap_calls("", reply.calls), {}
        step = step_arguments.parse_step(call.arguments, reply.text)
        page_id = state.caller.page.id if state.caller.page else ""
        call = replace(call, id=call.id or get_random_string(9))
        data = {"call": asdict(call), "echo": echo, "page": page_id, "later": step.groups[1:]}
        data |= {"finish": step.finishes_task, "notes": step.notes}
        return self._plan_group(state, step.groups[0], page_id, turn=data)

    def _plan_group(
        self, state: RunState, group: ActionGroup, page_id: str, **data: Any
    ) -> PlannedStep:
        if group["say"] and state.caller.tab:
            data["effect"] = self._builder.build_narration(state, page_id, group["say"])
        calls = [ToolCall("", name, arguments) for name, arguments in group["do"]]
        return PlannedStep("\n\n".join(text for text, _element in group["say"]), calls, data)

    def prepare_question(
        self, state: RunState, call: ToolCall, question: Question
    ) -> Question | ToolResult:
        if question.type != "page":
            page_call = call if call.name in _PAGE_ACTIONS else None
            return bind_to_tab(state, question, page_call) if state.caller.tab else question
        if not state.caller.tab:
            return ToolResult.from_failure("no_browser", prompt.NO_BROWSER)
        page_id = steps[-1].data.page_id if (steps := _get_active_steps(state)) else ""
        return self._builder.build_action(state, page_id, call, question)

    def get_skip_reason(self, step: ModelStep) -> str | None:
        return step_history.SKIP_REASON if step_history.has_failed_call(step) else None

    def plan_next_step(self, state: RunState) -> PlannedStep | None:
        if not (steps := _get_active_steps(state)):
            return None
        step = steps[-1]
        if step.pending_groups and not step.has_failed:
            return self._plan_group(state, step.pending_groups[0], step.data.page_id, sequel=True)
        if step.data.finishes_task and not step.has_failed:
            return None if step.narration else PlannedStep(_("Done."))
        if step_history.count_repeats(steps) >= MAX_REPEATS:
            text = _("I tried the same thing several times and it did not work, so I have stopped.")
        elif len(steps) >= self.max_rounds:
            text = _("I have not finished, but have taken all the steps I may take in one go.")
        else:
            return None
        return self._plan_group(state, ActionGroup(say=[(text, None)], do=[]), "")

    def get_final_answer(self, state: RunState) -> str | None:
        if not (steps := _get_active_steps(state)):
            return super().get_final_answer(state)
        step = steps[-1]
        return step.narration if step.data.finishes_task and not step.has_failed else None
