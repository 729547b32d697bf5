"""Builds a model request that fits the history's limits, and a shorter one after an overflow."""

from collections.abc import Sequence
from dataclasses import replace

from dddk_django import llm
from dddk_django.errors import ContextLengthExceeded
from dddk_django.models.turn_data import AssistantData, CompactionData, SupplementData
from dddk_django.runs.history.compaction import get_soft_limit, plan_compaction
from dddk_django.runs.history.files import MAX_FILE_LENGTH, find_files_cursor, measure_files
from dddk_django.runs.history.read_tool import read_stored_result
from dddk_django.runs.history.steps import UNSTORED, Kind, TurnRecord
from dddk_django.runs.history.supplements import get_supplements
from dddk_django.runs.history.window import (
    FACTS_SOURCE,
    build_supplement_record,
    get_compaction,
    measure_turns,
    select_window,
)
from dddk_django.runs.interfaces import AgentInvocation, RunState

MIN_HISTORY_LENGTH = 1_000
# Lower than the average for prose, because JSON and most scripts need more tokens.
BYTES_PER_TOKEN = 3
MAX_REPLY_RESERVE_TOKENS = 4_000


def add_read_tool(invocation: AgentInvocation, compaction: CompactionData) -> AgentInvocation:
    """The tool joins at a compaction, which changes the cached prefix anyway."""
    if not compaction.has_stubs or read_stored_result.name in invocation.tools:
        return invocation
    tools = invocation.tools | {read_stored_result.name: read_stored_result}
    return replace(invocation, tools=invocation.tools.replace_tools(tools))


class RequestBuilder:
    """`compaction` and `supplements` are those of the last request. Store them with its reply."""

    def __init__(
        self, state: RunState, system_prompt: str, supplements: Sequence[SupplementData], facts: str
    ) -> None:
        self._state, self._system_prompt, self._facts = state, system_prompt, facts
        self._model_name = llm.provider_for(state.invocation.agent.llm).model
        self._parent_call_id = state.invocation.parent_call_id
        self._overflow_limits = get_compaction(state.turns).overflow_limits
        self.hard_limit = self._find_overflow_limit() if self._overflow_limits else None
        """The length of history that the model can read, if it is known."""
        self.compaction: CompactionData | None = None
        self._source_supplements = self.supplements = list(supplements)
        self._history_length = 0
        self._window: list[TurnRecord] = []
        self.state = state
        """The state of the last request, whose `turns` include those that are not stored yet."""

    def build_request(self) -> llm.ModelRequest:
        request = self._render_request()
        if context_tokens := llm.get_context_tokens(self._state.invocation.agent.llm):
            limit = _get_history_limit(request, context_tokens)
            self.hard_limit = min(limit, self.hard_limit or limit)
        return request

    @property
    def is_over_limit(self) -> bool:
        """True if the last request needs `compact_request`, for which all turns must be stored."""
        is_too_long = self._history_length > get_soft_limit(self.hard_limit)
        return is_too_long or measure_files(self._window) > MAX_FILE_LENGTH

    def compact_request(self, request: llm.ModelRequest) -> llm.ModelRequest:
        if measure_files(self._window) > MAX_FILE_LENGTH:
            request = self._omit_files(find_files_cursor(self._window, MAX_FILE_LENGTH // 2))
        return self._render_request() if self._compact_history() else request

    def shorten_request(self, error: ContextLengthExceeded) -> llm.ModelRequest | None:
        """Return a request that is shorter than the one that raised `error`, if there is one."""
        failed_length, file_length = self._history_length, measure_files(self._window)
        if file_length > failed_length:  # Files are most of the request. The latest go last.
            end = max(turn.number for turn in self._window if turn.is_stored) + 1
            return self._omit_files(find_files_cursor(self._window, 0) or end)
        limit = max(failed_length // 2, self._measure_accepted_history(error.model_name))
        if error.limit and error.token_count:
            limit = failed_length * error.limit // error.token_count * 4 // 5
        self.hard_limit = max(MIN_HISTORY_LENGTH, min(limit, failed_length * 4 // 5))
        self._overflow_limits = self._overflow_limits | {error.model_name: self.hard_limit}
        return self._render_request() if self._compact_history() else None

    def _omit_files(self, files_before: int) -> llm.ModelRequest:
        compaction = get_compaction(self.state.turns)
        first_turn = max(compaction.first_turn, self.state.turns[0].number)
        update = {"files_before": files_before, "first_turn": first_turn}
        self.compaction = compaction.model_copy(
            update=update | {"usage": None, "has_failed": False}
        )
        return self._render_request()

    def _find_overflow_limit(self) -> int | None:
        """A fallback's limit applies too, until the agent's own model answers again."""
        all_data = (turn.typed_data for turn in reversed(self._state.turns))
        usage = next((d.usage for d in all_data if isinstance(d, AssistantData) and d.usage), {})
        names = {self._model_name, usage.get("fallback") and usage["model"]}
        limits = (limit for name, limit in self._overflow_limits.items() if name in names)
        return min(limits, default=None)

    def _measure_accepted_history(self, model_name: str) -> int:
        """Return the length of the history in the last request, if `model_name` answered it."""
        window = select_window(self._state.turns, self._parent_call_id)
        for index in reversed(range(len(window))):
            if isinstance(data := window[index].typed_data, AssistantData) and data.usage:
                return measure_turns(window[:index]) if data.usage.get("model") == model_name else 0
        return 0

    def _compact_history(self) -> bool:
        compaction = plan_compaction(
            self.state.turns, self._parent_call_id, self._history_length, self.hard_limit
        )
        if compaction:
            update = {"overflow_limits": self._overflow_limits}
            self.compaction = compaction.model_copy(update=update)
        return compaction is not None

    def _render_request(self) -> llm.ModelRequest:
        turns, invocation = list(self._state.turns), self._state.invocation
        if self.compaction:
            turns.append(TurnRecord(Kind.COMPACTION, "", self.compaction.model_dump()))
            invocation = add_read_tool(invocation, self.compaction)
        self.supplements = self._source_supplements
        turns += [build_supplement_record(item, UNSTORED) for item in self.supplements]
        window = select_window(turns, self._parent_call_id)
        all_facts = (turn for turn in reversed(window) if turn.kind == "supplement")
        sent_facts = get_supplements(list(all_facts), FACTS_SOURCE)
        if self._facts and not (sent_facts and sent_facts[0].text == self._facts):
            facts = SupplementData(source=FACTS_SOURCE, text=self._facts)
            self.supplements = [*self.supplements, facts]
            window.append(build_supplement_record(facts, UNSTORED))
        self._window, self._history_length = window, measure_turns(window)
        self.state = replace(self._state, invocation=invocation, turns=turns)
        return invocation.agent.protocol.build_request(self.state, self._system_prompt, window)


def _get_history_limit(request: llm.ModelRequest, context_tokens: int) -> int:
    """Return the characters of history that fit `context_tokens`, beside the rest of `request`."""
    input_tokens = context_tokens - min(context_tokens // 4, MAX_REPLY_RESERVE_TOKENS)
    fixed_text = "".join([request.system, request.transient_text, *map(str, request.tools)])
    free_bytes = input_tokens * BYTES_PER_TOKEN - len(fixed_text.encode(errors="replace"))
    text = "".join(message.text for message in request.messages) or " "
    return max(MIN_HISTORY_LENGTH, free_bytes * len(text) // len(text.encode(errors="replace")))
