"""Keeps deferred forms and pinned surfaces in the request after a compaction drops their turns."""

from collections.abc import Sequence

from pydantic_core import to_json

from dddk_django.conversations.questions import get_form_key
from dddk_django.models.turn_data import AnswerData, CompactionData, SurfaceData, WaitData
from dddk_django.runs.history.steps import TurnRecord
from dddk_django.runs.history.window import MAX_NOTE_LENGTH


def keep_open_questions(compaction: CompactionData, turns: Sequence[TurnRecord]) -> CompactionData:
    """Set `open_questions`. A question stays while its answer is sent, to give that a meaning."""
    questions, first_turn = dict(compaction.open_questions), compaction.first_turn
    first_step = max(first_turn, compaction.silent_steps_before, compaction.steps_before)
    for turn in turns:
        match turn.typed_data:
            case SurfaceData(is_interactive=True, revised_turn=None) as surface:
                if turn.number < (first_step if surface.call_id else first_turn):
                    questions[str(turn.number)] = _describe_question(turn.text, surface)
            case WaitData() as wait if turn.number < first_step and get_form_key(wait):
                questions[str(turn.number)] = _describe_question(turn.text, wait)
            case AnswerData() as answer:
                is_note = (answer.starts_run or answer.answers_surface) and not answer.cancelled
                if not is_note or turn.number < first_turn:
                    questions.pop(str(answer.question_turn), None)
    return compaction.model_copy(update={"open_questions": questions})


def _describe_question(text: str, question: SurfaceData | WaitData) -> str:
    tool_name = question.tool_name if isinstance(question, WaitData) else ""
    fields = {"question": text, "tool": tool_name, "surface": question.surface}
    description = to_json({name: value for name, value in fields.items() if value}).decode()
    return description[:MAX_NOTE_LENGTH]
