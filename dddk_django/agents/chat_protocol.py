"""The protocol of a `TaskAgent`: ordinary chat messages and tool calls."""

from collections.abc import Sequence

from dddk_django.errors import LLMError
from dddk_django.llm import ModelRequest, Reply, ToolSpec
from dddk_django.models.turn_data import AnswerData, AssistantData
from dddk_django.runs.history.messages import build_messages
from dddk_django.runs.history.steps import TurnRecord, get_current_turns
from dddk_django.runs.interfaces import AgentProtocol, DeltaHandler, PlannedStep, RunState
from dddk_django.runs.progress import RunProgress


class ChatProtocol(AgentProtocol):
    def __init__(self, max_rounds: int) -> None:
        self.max_rounds = max_rounds

    def build_request(
        self, state: RunState, system_prompt: str, window: Sequence[TurnRecord], /
    ) -> ModelRequest:
        tools, allows_calls = state.invocation.tools.values(), self._has_rounds_left(state)
        tool_specs = [ToolSpec(tool.name, tool.description, tool.parameters) for tool in tools]
        return ModelRequest(
            system_prompt, build_messages(window), tool_specs, allows_calls=allows_calls
        )

    def create_delta_handler(self, state: RunState, progress: RunProgress, /) -> DeltaHandler:
        return progress.append_delta

    def parse_reply(self, state: RunState, reply: Reply, /) -> PlannedStep:
        # Some models call tools that the request does not offer.
        calls = reply.calls if self._has_rounds_left(state) else ()
        # A model may add nothing to a tool's effect. A failure would invite a second attempt.
        results = state.steps[-1].results.values() if state.steps and not reply.calls else ()
        if not (calls or reply.text.strip() or any(result.ok for result in results)):
            raise LLMError("The model's reply was empty.")
        return PlannedStep(reply.text, calls, {"echo": reply.echo} if reply.echo else {})

    def get_final_answer(self, state: RunState, /) -> str | None:
        return state.steps[-1].turn.text if state.steps and not state.steps[-1].calls else None

    def _has_rounds_left(self, state: RunState) -> bool:
        """`max_rounds` limits unattended tool calls, so a visitor's answer resets the count."""
        if state.is_follow_up or len(state.steps) < self.max_rounds:
            return not state.is_follow_up
        round_count, parent_call_id = 0, state.invocation.parent_call_id
        for turn in get_current_turns(state.turns):
            match turn.typed_data:
                case AnswerData() as answer if answer.via:
                    round_count = 0
                case AssistantData() as reply if reply.parent_call_id == parent_call_id:
                    round_count += 1
        return round_count < self.max_rounds
