"""Groups the questions that the sources did not answer."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from django.db.models import Q

from dddk_django.knowledge import analysis
from dddk_django.models import Intent, IntentEvent
from dddk_django.models.knowledge import KnowledgeAnswer

type _GroupKey = tuple[frozenset[int], str, str]

MAX_EVENTS = 5_000
"""Only the latest gaps of a period are read, which bounds the dashboard's time."""
MIN_SIMILARITY = 0.6
_MAX_MERGED_GROUPS = 200


@dataclass
class GapGroup:
    terms: frozenset[int]
    knowledge_base: str
    site: str
    session_id: int | None
    """The latest conversation in which it was asked."""
    wordings: Counter[str] = field(default_factory=Counter)
    event_ids: list[int] = field(default_factory=list)

    @property
    def question(self) -> str:
        return self.wordings.most_common(1)[0][0]

    @property
    def count(self) -> int:
        return self.wordings.total()


def _get_terms(question: str) -> frozenset[int]:
    words, language = analysis.split_words(question), analysis.detect_language(question)
    topical = [word for word in words if word not in analysis.get_stop_words(language)] or words
    term_counts = {word: None if analysis.is_unspaced(word) else 1 for word in topical}
    return frozenset(
        {*analysis.get_word_terms(word, language)[:count] for word, count in term_counts.items()}
    )


def _is_similar(first: frozenset[int], second: frozenset[int]) -> bool:
    return len(first & second) >= MIN_SIMILARITY * len(first | second)


def find_gap_groups(event_filter: Q) -> list[GapGroup]:
    """Return the most frequent questions, without those that staff have answered since."""
    events = IntentEvent.objects.filter(event_filter, kind=Intent.KNOWLEDGE_GAP)
    rows = events.order_by("-created_at", "-pk").values_list(
        "pk", "question", "payload", "site", "session_id", "created_at"
    )
    get_terms = cache(_get_terms)
    groups: dict[_GroupKey, GapGroup] = {}
    latest_times: dict[_GroupKey, datetime] = {}
    for pk, question, payload, site, session_id, created_at in rows[:MAX_EVENTS]:
        alias = str(payload.get("knowledge", "")) if isinstance(payload, dict) else ""
        key = (get_terms(question), alias, site)
        groups.setdefault(key, GapGroup(*key, session_id)).wordings[question] += 1
        groups[key].event_ids.append(pk)
        latest_times.setdefault(key, created_at)
    answers = KnowledgeAnswer.objects.filter(is_published=True).order_by("-updated_at")
    answer_terms = [(get_terms(row.question), row) for row in answers[:500]] if groups else []
    merged: list[GapGroup] = []
    for key in sorted(groups, key=lambda key: -groups[key].count)[:_MAX_MERGED_GROUPS]:
        group = groups[key]
        if any(
            row.updated_at > latest_times[key]
            and row.knowledge_base == group.knowledge_base
            and row.site in ("", group.site)
            and _is_similar(terms, group.terms)
            for terms, row in answer_terms
        ):
            continue
        for other in merged:
            is_same_index = (other.knowledge_base, other.site) == (group.knowledge_base, group.site)
            if is_same_index and _is_similar(other.terms, group.terms):
                other.wordings += group.wordings
                other.event_ids += group.event_ids
                break
        else:
            merged.append(group)
    return sorted(merged, key=lambda group: -group.count)
