"""What a search term matches besides the text of turns: people, events, and options' labels."""

import re
from collections.abc import Iterable
from functools import reduce
from itertools import batched
from operator import or_
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext, pgettext

from dddk_django.analytics.labels import ANSWER_LABELS
from dddk_django.models import AgentSession, Case, Intent, IntentEvent, Turn
from dddk_django.models.intents import INTENT_LABELS, RollupState
from dddk_django.models.routing import is_user_database_shared
from dddk_django.search import event_index
from dddk_django.search.query import SearchTerm, normalize_phrase, parse_search_terms

MAX_MATCHED_USERS = 1_000  # For each search term.
MAX_NAME_WORDS = 8
CANDIDATE_BATCH_SIZE, MAX_CANDIDATE_BATCHES = 110, 20
MAX_LABEL_BLOCKS = 100  # With more, a scan from the latest session fills a page sooner.
_NAME_FIELDS = frozenset({"first_name", "last_name", "full_name", "display_name", "name"})


def _find_labelled_codes(term: SearchTerm) -> list[tuple[str, str, Q]]:
    """Return the kind, the answer and the filter of the events whose label matches `term`."""
    unpicked = Q(answer="")
    labels: list[tuple[Any, str, str, Q]] = [
        *((label, kind, "", Q()) for kind, label in INTENT_LABELS.items()),
        *(
            (label, kind, answer, Q(answer=answer))
            for kind, answers in ANSWER_LABELS.items()
            for answer, label in answers.items()
        ),
        (pgettext("one question", "Dismissed"), Intent.ANSWERED, "", unpicked & ~Q(via="")),
        (gettext("Ended unanswered"), Intent.ANSWERED, "", unpicked & Q(via="")),
    ]
    return [
        (kind, answer, Q(kind=kind) & condition)
        for label, kind, answer, condition in labels
        if re.search(term.pattern, str(label))
    ]


def build_event_filter(term: SearchTerm) -> Q:
    text_filter = term.build_text_filter("question", "answer", "labels", "kind")
    return reduce(
        or_, (condition for *_codes, condition in _find_labelled_codes(term)), text_filter
    )


def find_event_ids(events: QuerySet[Any], query: str, limit: int) -> list[int]:
    """Return the `limit` highest ids of `events`, which is already filtered by `query`."""

    def filter_candidates(condition: Q) -> Iterable[int]:
        # Applied directly, a filter such as `kind=` would make SQLite scan that index instead.
        matches = IntentEvent.objects.filter(condition, Exists(events.filter(pk=OuterRef("pk"))))
        return matches.values_list("pk", flat=True)

    terms = [
        {term.phrase, *(normalize_phrase(f"{k} {a}") for k, a, _q in _find_labelled_codes(term))}
        for term in parse_search_terms(query)
    ]
    pending_ids, ids = set(filter_candidates(Q(tallied=RollupState.PENDING))), set[int]()
    candidate_ids = event_index.iterate_candidate_ids(terms)
    for index, batch in enumerate(batched(candidate_ids, CANDIDATE_BATCH_SIZE, strict=False)):
        if index == MAX_CANDIDATE_BATCHES:  # The terms are common, so a scan is faster.
            remaining = events.filter(pk__lte=batch[0]).order_by("-pk")
            ids.update(remaining.values_list("pk", flat=True)[:limit])
            break
        ids.update(filter_candidates(Q(pk__in=batch)))
        if len(ids) >= limit:
            break
    return sorted(ids | pending_ids, reverse=True)[:limit]


def _find_users(term: SearchTerm) -> QuerySet[Any]:
    model = get_user_model()
    names = {model.USERNAME_FIELD, model.get_email_field_name(), *_NAME_FIELDS}
    fields = [f.name for f in model._meta.fields if f.name in names and not f.is_relation]
    condition = term.build_text_filter(*fields)
    if {"first_name", "last_name"} <= set(fields) and len(term.words) <= MAX_NAME_WORDS:
        for index in range(1, len(term.words)):  # A full name spans two columns, in either order.
            parts = (
                SearchTerm(" ".join(term.words[:index])),
                SearchTerm(" ".join(term.words[index:])),
            )
            for first, last in (parts, parts[::-1]):
                is_first_name = first.build_text_filter("first_name")
                condition |= is_first_name & last.build_text_filter("last_name")
    return model._base_manager.filter(condition)


def build_session_filter(term: SearchTerm) -> Q:
    """Match a session's owner, id, turns and options. Private notes are never searched."""
    users, id_queries, conditions = _find_users(term), list[Any](), []
    if is_user_database_shared():
        conditions += [Q(user__in=users)] if users.exists() else []
    elif ids := list(users.order_by("-pk").values_list("pk", flat=True)[:MAX_MATCHED_USERS]):
        conditions.append(Q(user__in=ids))  # A subquery cannot span databases.
    if (number := term.text.removeprefix("#")).isdecimal() and len(number) < 19:
        conditions.append(Q(pk=int(number)))
    id_queries += (AgentSession.objects.filter(c).values("pk") for c in conditions)
    guest_cases = Case.objects.filter(term.build_text_filter("guest_name", "guest_email"))
    id_queries.append(guest_cases.values("session"))

    blocks = event_index.find_label_blocks(term.phrase, MAX_LABEL_BLOCKS)
    label_index = event_index.build_block_filter(blocks) if len(blocks) < MAX_LABEL_BLOCKS else None
    sources: list[tuple[QuerySet[Any], Q | None]] = [
        (Turn.objects.filter(term.build_text_filter("text")), term.build_index_filter()),
        (IntentEvent.objects.filter(term.build_text_filter("labels")), label_index),
    ]
    scans = []
    for rows, index_filter in sources:
        if index_filter is None:
            scans.append(Q(Exists(rows.filter(session=OuterRef("pk")))))
        else:
            id_queries.append(rows.filter(index_filter).values("session"))
    # With OR instead of UNION, PostgreSQL would scan every session.
    return reduce(or_, [*scans, Q(pk__in=id_queries[0].union(*id_queries[1:], all=True))])
