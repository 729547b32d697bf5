"""Plans the compaction of a history that is too long to send. This needs no model call."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from dddk_django.conf import get_config
from dddk_django.models.turn_data import AssistantData, CompactionData, ToolResultData
from dddk_django.runs.history.digest import build_digest, find_max_length
from dddk_django.runs.history.files import MAX_FILE_LENGTH, find_files_cursor
from dddk_django.runs.history.open_questions import keep_open_questions
from dddk_django.runs.history.steps import TurnRecord
from dddk_django.runs.history.window import (
    MAX_UNSTUBBED_LENGTH,
    RECENT_EXCHANGE_COUNT,
    clip_middle,
    get_compaction,
    get_exchange_starts,
    is_stored_result,
    measure_turn,
    measure_turns,
    select_window,
)

MAX_EXCERPT_LENGTH = 4_000
MIN_STEPS_LENGTH = 2_000
"""Tool calls and stubs are not dropped below this length, however low the limit is."""
TRUNCATION_NOTE_LENGTH = 100
RECENT_FILE_EXCHANGE_COUNT = 2


def get_soft_limit(hard_limit: int | None) -> int:
    return min(get_config().history_length, hard_limit or get_config().history_length)


def plan_compaction(
    turns: Sequence[TurnRecord], parent_call_id: str | None, length: int, hard_limit: int | None
) -> CompactionData | None:
    """Return a compaction for a window of `length` characters, or None if it needs none.

    `hard_limit` is the length that the model can read. Unlike `HISTORY_LENGTH`, it also shortens
    the recent exchanges.
    """
    if length <= get_soft_limit(hard_limit):
        return None
    planner = _CompactionPlanner(turns, parent_call_id, hard_limit)
    planner.shorten_window()
    # Each compaction costs a cache miss, so one that saves little waits until it saves more.
    is_required = hard_limit is not None and length > hard_limit
    saved_length = length - planner.measure_window()
    return planner.compaction if saved_length > (0 if is_required else length // 5) else None


def mark_stubs(compaction: CompactionData, turns: Sequence[TurnRecord]) -> CompactionData:
    """Set `has_stubs` if `compaction` replaces or cuts a result in `turns`."""
    has_stubs = compaction.has_stubs or any(
        is_stored_result(turn)
        and len(turn.text) > MAX_UNSTUBBED_LENGTH
        and (
            turn.number < compaction.results_before or 0 < compaction.result_length < len(turn.text)
        )
        for turn in turns
    )
    return compaction.model_copy(update={"has_stubs": has_stubs})


class _CompactionPlanner:
    """Shortens a window to half its limit, and drops what the model needs least first."""

    def __init__(
        self, turns: Sequence[TurnRecord], parent_call_id: str | None, hard_limit: int | None
    ) -> None:
        self._turns, self._parent_call_id = turns, parent_call_id
        self._hard_limit, self._limit = hard_limit, get_soft_limit(hard_limit)
        self.compaction = get_compaction(turns)
        self._update_compaction(
            first_turn=max(self.compaction.first_turn, turns[0].number),
            clipped_before=max(turn.number for turn in turns if turn.is_stored) + 1,
            result_length=0,
            message_length=0,
            usage=None,
            has_failed=False,
        )
        self._original_window = self._select_window()
        self._exchange_starts = get_exchange_starts(self._original_window) or [turns[0].number]
        self._step_starts = [
            turn.number
            for turn in self._original_window
            if isinstance(data := turn.typed_data, AssistantData)
            and not (data.is_continuation or data.is_partial)
        ]
        # The results of the current exchange's last step have not been read yet.
        self._unread_start = max([self._exchange_starts[-1], *self._step_starts])

    def shorten_window(self) -> None:
        target_length, starts = self._limit // 2, self._exchange_starts
        read_numbers = [n for n in self._step_starts if n < self._unread_start]
        self._advance_cursor("results_before", [*read_numbers, self._unread_start], target_length)
        self._clip_unread_results()
        files_before = find_files_cursor(self._original_window, MAX_FILE_LENGTH // 2)
        recent_start = starts[-RECENT_FILE_EXCHANGE_COUNT:][0]
        self._update_compaction(
            files_before=max(self.compaction.files_before, files_before, recent_start)
        )
        if self.measure_window() > target_length and len(starts) > RECENT_EXCHANGE_COUNT + 1:
            self._update_compaction(first_turn=starts[-RECENT_EXCHANGE_COUNT - 1])
        steps_length = max(self._limit // 4, MIN_STEPS_LENGTH)
        # The last step that was read stays too, because it may hold the visitor's latest answer.
        self._advance_cursor("silent_steps_before", read_numbers, steps_length, self._measure_steps)
        # Steps with words are dropped only for an exchange that would otherwise have no bound.
        exchanges = groupby(self._select_window(), lambda turn: bisect_right(starts, turn.number))
        if any(self._measure_steps(list(turns)) > 2 * steps_length for _index, turns in exchanges):
            self._advance_cursor("steps_before", read_numbers, steps_length, self._measure_steps)
        if self._hard_limit:  # The previous exchange stays, because it may end with a question.
            self._advance_cursor("first_turn", starts[:-1], self._hard_limit * 2 // 3)
        self._extend_excerpt()
        self.compaction = keep_open_questions(self.compaction, self._turns)
        if self._hard_limit:
            self._clip_all_texts(self._hard_limit * 9 // 10)
        self.compaction = mark_stubs(self.compaction, self._original_window)

    def measure_window(self) -> int:
        return measure_turns(self._select_window())

    def _update_compaction(self, **fields: Any) -> None:
        self.compaction = self.compaction.model_copy(update=fields)

    def _select_window(self, **fields: Any) -> list[TurnRecord]:
        compaction = self.compaction.model_copy(update=fields)
        return select_window(self._turns, self._parent_call_id, compaction)

    def _measure_steps(self, window: Sequence[TurnRecord]) -> int:
        """Return the length of the tool calls and results that the model has already read."""
        return sum(
            measure_turn(turn)
            for turn in window
            if turn.number < self._unread_start
            and (
                isinstance(data := turn.typed_data, ToolResultData)
                or (isinstance(data, AssistantData) and bool(data.calls or data.web_step))
            )
        )

    def _advance_cursor(
        self,
        name: str,
        numbers: Sequence[int],
        target_length: int,
        measure: Callable[[Sequence[TurnRecord]], int] = measure_turns,
    ) -> None:
        """Set the field `name` to the first of `numbers` that meets the target, or to the last."""
        current_number = getattr(self.compaction, name)
        numbers = [current_number, *(number for number in numbers if number > current_number)]

        def meets_target(number: int) -> bool:
            return measure(self._select_window(**{name: number})) <= target_length

        index = bisect_left(numbers, True, hi=len(numbers) - 1, key=meets_target)
        self._update_compaction(**{name: numbers[index]})

    def _clip_unread_results(self) -> None:
        max_length = max(
            self._limit, get_config().limits.tool_result_length + TRUNCATION_NOTE_LENGTH
        )
        max_length = min(max_length, self._hard_limit * 2 // 3) if self._hard_limit else max_length
        unread_turns = (turn for turn in self._select_window() if turn.number > self._unread_start)
        lengths = [len(turn.text) for turn in unread_turns if is_stored_result(turn)]
        if sum(lengths) > max_length:
            self._update_compaction(result_length=find_max_length(lengths, max_length))

    def _extend_excerpt(self) -> None:
        """Keep the words of the dropped turns, in part, until a summary covers them."""
        compaction, max_length = self.compaction, min(MAX_EXCERPT_LENGTH, self._limit // 8)
        end = max(compaction.first_turn, compaction.steps_before)
        kept_numbers = {turn.number for turn in self._select_window() if turn.kind != "answer"}
        dropped_turns = [
            turn
            for turn in self._original_window
            if turn.number < end and turn.number not in kept_numbers
        ]
        if digest := build_digest(dropped_turns, max_length, include_tools=False):
            excerpt = f"{compaction.excerpt}\n{digest}".strip()
            self._update_compaction(excerpt=clip_middle(excerpt, max_length))

    def _clip_all_texts(self, target_length: int) -> None:
        window = self._select_window()
        if (excess_length := measure_turns(window) - target_length) > 0:
            lengths = [len(turn.text) for turn in window]
            max_length = find_max_length(lengths, sum(lengths) - excess_length)
            self._update_compaction(
                message_length=max_length,
                result_length=min(max_length, self.compaction.result_length or max_length),
                summary=clip_middle(self.compaction.summary, max_length),
                excerpt=clip_middle(self.compaction.excerpt, max_length),
                open_questions={
                    number: text[:max_length]
                    for number, text in self.compaction.open_questions.items()
                },
            )
