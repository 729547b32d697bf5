"""Decides whether a reply without a citation has left the visitor's question unanswered."""

import re
from collections.abc import Sequence

from dddk_django.knowledge import analysis
from dddk_django.knowledge.message_filter import is_acknowledgement
from dddk_django.knowledge.passages import SEARCH_TOOL_NAME, collect_passages
from dddk_django.models.turn_data import ToolResultData, UserData
from dddk_django.runs.history.read_tool import read_stored_result
from dddk_django.runs.history.steps import (
    ModelStep,
    TurnRecord,
    get_current_turns,
    group_into_steps,
)
from dddk_django.runs.history.supplements import get_supplements
from dddk_django.runs.links import KNOWLEDGE_SOURCE

MAX_QUESTION_LENGTH = 500
MIN_SOURCE_RATIO = 0.6
_MAX_EARLIER_RESULTS, _MAX_RESULT_LENGTH = 4, 3_000
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？।\n]")
# A passage may have the words in which the agent is told to decline.
_DECLINING_WORDS = "help pages cover information person staff team contact support"


def find_unanswered_question(turns: Sequence[TurnRecord], reply: str) -> str:
    """Return the visitor's message if it was searched for, and no passage or tool answered it."""
    current_turns = get_current_turns(turns)
    steps = [item for item in group_into_steps(current_turns) if isinstance(item, ModelStep)]
    # A lookup that found nothing did not answer.
    names = {
        call.name
        for step in steps
        for call in step.calls
        if step.get_result_text(call) not in ("[]", "{}")
    }
    if SEARCH_TOOL_NAME in names:  # An escalation that follows a search is the result of a gap.
        names -= {SEARCH_TOOL_NAME, "escalate_to_human"}
    elif not get_supplements(current_turns, KNOWLEDGE_SOURCE):
        return ""
    if names - {read_stored_result.name} or any(step.data.citations for step in steps):
        return ""
    messages = (turn.text for turn in reversed(turns) if isinstance(turn.typed_data, UserData))
    question = next(messages, "")[:MAX_QUESTION_LENGTH]
    if is_acknowledgement(question):
        return ""
    passages = collect_passages(current_turns).values()
    sources = [f"{passage.title} {passage.text}" for passage in passages] + _list_results(turns)
    return "" if _is_from_sources(reply, question, "\n".join(sources)) else question


def _list_results(turns: Sequence[TurnRecord]) -> list[str]:
    """Return the latest results of the host's tools, from which a follow-up may be answered."""
    results = [
        turn.text[:_MAX_RESULT_LENGTH]
        for turn in turns
        if isinstance(data := turn.typed_data, ToolResultData)
        and data.name not in (SEARCH_TOOL_NAME, "escalate_to_human")
    ]
    return results[-_MAX_EARLIER_RESULTS:]


def _is_from_sources(reply: str, question: str, sources: str) -> bool:
    """Compare the first sentence that adds to `question`: a reply that declines does so there."""
    language = analysis.detect_language(reply)
    known_terms = _get_terms(f"{question} yes", language)
    sentences = _SENTENCE_END.split(reply[:1_000])
    new_terms = (_get_terms(sentence, language) - known_terms for sentence in sentences)
    terms: set[str | int] = next(filter(None, new_terms), set())
    matches = terms & (_get_terms(sources, language) - _get_terms(_DECLINING_WORDS, language))
    # A number is rarely shared by chance, so it counts twice.
    number_count = sum(isinstance(term, str) and term.isdigit() for term in matches)
    score = len(matches) + number_count
    return score >= max(2, MIN_SOURCE_RATIO * (len(terms) + number_count))


def _get_terms(text: str, language: str) -> set[str | int]:
    terms: set[str | int] = set()
    for word in set(analysis.split_words(text)):
        if analysis.is_unspaced(word):
            terms.update(analysis.build_ngrams(word, 3))
        elif word.isdigit():
            terms.add(word)
        elif word not in analysis.get_stop_words(language):
            terms.add(analysis.get_word_terms(word, language)[0])
    return terms
