"""Selects the turns that a model request contains, by applying the log's latest compaction."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import pairwise

from dddk_django.models.turn_data import (
    AnswerData,
    AssistantData,
    CompactionData,
    NoticeData,
    StaffData,
    SupplementData,
    SurfaceData,
    ToolResultData,
    UserData,
    WaitData,
)
from dddk_django.runs.history.files import omit_files
from dddk_django.runs.history.steps import Kind, TurnRecord, is_prompt

READ_TOOL_NAME = "read_stored_result"
FACTS_SOURCE = "facts"
RECENT_EXCHANGE_COUNT = 8
"""The number of complete exchanges whose messages are sent whatever `HISTORY_LENGTH` is."""
MAX_UNSTUBBED_LENGTH = 200
MAX_NOTE_LENGTH = 2_000
TURN_OVERHEAD_LENGTH = 40
NO_COMPACTION = CompactionData.model_construct()


def get_compaction(turns: Sequence[TurnRecord]) -> CompactionData:
    for turn in reversed(turns):
        if isinstance(turn.typed_data, CompactionData):
            return turn.typed_data
    return NO_COMPACTION


def is_reply(turn: TurnRecord) -> bool:
    data = turn.typed_data
    return isinstance(data, StaffData) or (isinstance(data, AssistantData) and not data.is_partial)


def get_exchange_starts(turns: Sequence[TurnRecord]) -> list[int]:
    """Return the turn number of each exchange. Prompts with no reply between them share one."""
    numbers, is_answered = [], True
    for turn in turns:
        if is_prompt(turn) and is_answered:
            numbers.append(turn.number)
            is_answered = False
        is_answered = is_answered or is_reply(turn)
    return numbers


def measure_turn(turn: TurnRecord) -> int:
    """Return the approximate number of characters that `turn` adds to a request."""
    match turn.typed_data:
        case AssistantData() as reply:
            calls = (reply.web_step.call,) if reply.web_step else reply.calls
            return TURN_OVERHEAD_LENGTH + len(turn.text) + sum(len(c.arguments) for c in calls)
        case CompactionData(summary=summary, excerpt=excerpt, open_questions=questions):
            return len(summary) + len(excerpt) + sum(map(len, questions.values()))
        case SurfaceData(call_id=None, surface=surface):
            return min(len(str(surface)), MAX_NOTE_LENGTH)
        case NoticeData(decision=decision) if decision:
            return len(decision.description) + min(len(decision.result), MAX_NOTE_LENGTH)
        case WaitData(model_note=note):
            return len(note)
        case UserData() | StaffData() | ToolResultData() | SupplementData():
            return TURN_OVERHEAD_LENGTH + len(turn.text)
        case AnswerData(answers_surface=True):
            return TURN_OVERHEAD_LENGTH + len(turn.text)
    return 0


def measure_turns(turns: Sequence[TurnRecord]) -> int:
    return sum(map(measure_turn, turns))


def clip_middle(text: str, max_length: int) -> str:
    """Keep both ends of `text`, because a message often ends with its question."""
    marker = " […] "
    if len(text) <= max_length:
        return text
    half_length = max(1, (max_length - len(marker)) // 2)
    return f"{text[:half_length]}{marker}{text[-half_length:]}"


def build_supplement_record(supplement: SupplementData, number: int) -> TurnRecord:
    """Return `supplement` as a record of its own, which is never stored."""
    return TurnRecord("supplement", supplement.text, supplement.model_dump(), number)


def get_answered_call_ids(turns: Sequence[TurnRecord]) -> set[str]:
    """Return the ids of the calls whose result is a visitor's answer."""
    return {
        turn.typed_data.call_id
        for previous, turn in pairwise(turns)
        if isinstance(turn.typed_data, ToolResultData)
        and isinstance(previous.typed_data, AnswerData)
        and previous.typed_data.via
        and not previous.typed_data.answers_surface
    }


def select_window(
    turns: Sequence[TurnRecord],
    parent_call_id: str | None = None,
    compaction: CompactionData | None = None,
) -> list[TurnRecord]:
    """Return `turns` as the delegate `parent_call_id`, or else the session's agent, reads them.

    The result depends only on the log, so it is append-only until the next compaction.
    """
    compaction = compaction or get_compaction(turns)
    answered_ids = set() if compaction is NO_COMPACTION else get_answered_call_ids(turns)
    window = list(_select_turns(turns, parent_call_id, compaction, answered_ids))
    if compaction is NO_COMPACTION:
        return window
    window = [omit_files(t) if t.number < compaction.files_before else t for t in window]
    header = TurnRecord(Kind.COMPACTION, "", compaction.model_dump(), 0)
    return [header, *(_shorten_turn(turn, compaction, answered_ids) for turn in window)]


def _select_turns(
    turns: Sequence[TurnRecord],
    parent_call_id: str | None,
    compaction: CompactionData,
    answered_ids: set[str],
) -> Iterator[TurnRecord]:
    result_numbers = {
        turn.typed_data.call_id: turn.number
        for turn in (turns if compaction.silent_steps_before else ())
        if isinstance(turn.typed_data, ToolResultData)
    }

    def is_dropped(turn: TurnRecord, reply: AssistantData) -> bool:
        if not (result_numbers and (reply.calls or reply.web_step or reply.is_continuation)):
            return False
        has_words = bool(turn.text) or any(call.id in answered_ids for call in reply.calls)
        # The groups of a WebAgent's step make one message, so they cannot be dropped separately.
        is_silent = not has_words and not (reply.web_step or reply.is_continuation)
        end = compaction.silent_steps_before if is_silent else compaction.steps_before
        return turn.number < end and all(result_numbers.get(c.id, end) < end for c in reply.calls)

    parent_ids = {None, parent_call_id}
    for data in (turn.typed_data for turn in turns if parent_call_id and "resumes" in turn.data):
        if isinstance(data, AssistantData) and data.calls[0].id == parent_call_id:
            parent_ids.update(data.resumed_call_ids)  # A delegate reads its earlier attempts.
    call_ids: set[str] = set()
    for turn in turns:
        data = turn.typed_data
        if turn.number < compaction.first_turn or isinstance(data, CompactionData):
            continue
        if isinstance(data, AssistantData):
            if data.parent_call_id not in parent_ids or is_dropped(turn, data):
                continue
            for call in data.calls:
                call_ids.add(call.id)
            for item in data.supplements:
                yield build_supplement_record(item, turn.number)
        elif isinstance(data, ToolResultData | WaitData) and data.call_id not in call_ids:
            continue
        yield turn


def is_stored_result(turn: TurnRecord) -> bool:
    """Return True if the tool `READ_TOOL_NAME` can return the text of `turn`."""
    if isinstance(data := turn.typed_data, SupplementData):
        return data.source != FACTS_SOURCE and turn.is_stored
    return isinstance(data, ToolResultData)


def _shorten_turn(
    turn: TurnRecord, compaction: CompactionData, answered_ids: set[str]
) -> TurnRecord:
    text, number, data = turn.text, turn.number, turn.typed_data
    if len(text) <= MAX_UNSTUBBED_LENGTH:
        return turn
    is_clipped = number < compaction.clipped_before or not turn.is_stored
    is_answer = isinstance(data, ToolResultData) and data.call_id in answered_ids
    if not is_stored_result(turn):
        if is_clipped and compaction.message_length:
            text = clip_middle(text, compaction.message_length)
    elif number < compaction.results_before and not is_answer:
        text = f"[Omitted. {READ_TOOL_NAME}(id={number}) returns it.]"
    elif is_clipped and 0 < (length := compaction.result_length) < len(text):
        note = f"[Cut. {READ_TOOL_NAME}(id={number}, offset={length}) returns the rest.]"
        text = f"{text[:length]}\n{note}"
    if text is not turn.text:
        turn = copy(turn)
        turn.text = text
    return turn
