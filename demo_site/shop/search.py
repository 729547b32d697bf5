"""Ranked keyword search for natural-language queries, on any database backend."""

import re
import unicodedata
from typing import Any

from django.db.models import Case, Max, Model, QuerySet, Value, When

MAX_WORDS = 12
STOP_WORDS = re.compile(
    r"a|about|an|and|any|are|at|be|buy|can|could|do|does|find|for|from|get|good|got|have|hello"
    r"|help|hi|how|i|in|is|it|like|look|looking|me|much|my|need|of|on|or|please|recommend|s|search"
    r"|sell|should|show|some|something|tell|that|the|there|this|to|want|what|whats|when|where"
    r"|which|who|why|will|with|would|you|your"
)


def extract_stems(query: str) -> list[str]:
    """Return the stems of the words in `query`, without stop words: "Grinders" gives "grinder"."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", query).casefold())
    keywords = (word for word in words if len(word) > 1 and not STOP_WORDS.fullmatch(word))
    return [re.sub(r"(?<=\w{3})(ping|ped|ing|es|s)$", "", word) for word in keywords][:MAX_WORDS]


def rank_matches[Row: Model](queryset: QuerySet[Row], query: str, **weights: int) -> QuerySet[Row]:
    """Return the rows that match `query`, best first. `weights` maps fields to a match's score."""
    if not query.strip():
        return queryset
    score_terms = [
        Case(When(**{f"{field}__iregex": rf"(^|\W){stem}"}, then=weight), default=0)
        for stem in extract_stems(query)
        for field, weight in weights.items()
    ]
    scored: QuerySet[Any] = queryset.annotate(score=sum(score_terms, start=Value(0) + 0))
    max_score = scored.aggregate(max_score=Max("score"))["max_score"] or 0
    return scored.filter(score__gt=max_score // 2).order_by("-score", "pk")
