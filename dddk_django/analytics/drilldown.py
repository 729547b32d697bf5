"""Finds the events and sessions behind each dashboard figure, and their total."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

from django.db.models import JSONNull, Q, QuerySet
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from dddk_django.analytics import increments
from dddk_django.analytics.cases import build_without_staff_filter, count_sessions_with_staff
from dddk_django.analytics.event_rows import EventTag, build_tag
from dddk_django.analytics.increments import ANSWERS, CITATIONS, CONVERSATIONS
from dddk_django.analytics.labels import get_answer_label, get_option_labels, get_option_names
from dddk_django.analytics.queries import RollupQuery, RollupSums, get_topics
from dddk_django.analytics.scope import ReportScope
from dddk_django.analytics.time_cells import QUARTER, get_cell, get_slot_start
from dddk_django.models.intents import (
    INTENT_LABELS,
    Intent,
    IntentEvent,
    RollupState,
    get_intent_label,
)
from dddk_django.models.rollups import (
    KIND,
    OPTIONS,
    OUTCOME,
    Rollup,
    Topic,
    TopicPath,
    get_topic_key,
)

LATENCY_BUCKET_LABELS = (
    *(_("Under 2 s"), _("2 to 5 s"), _("5 to 10 s"), _("10 to 30 s"), _("30 to 60 s")),
    *(_("1 to 5 min"), _("Over 5 min")),
)
SLOTS_PER_QUERY = 8
PREFETCHED_ROWS = 100  # Enough for most first pages.


def _iterate_lazily(rows: QuerySet[Any, Any]) -> Iterator[Any]:
    """Query the rows after the first `PREFETCHED_ROWS` only if the caller reaches them."""
    yield from (first_rows := rows[:PREFETCHED_ROWS])
    if len(first_rows) == PREFETCHED_ROWS:
        yield from rows[PREFETCHED_ROWS:]


@dataclass(frozen=True)
class Drilldown:
    """The events that match `condition`. The `measure` of the topic `path` is their number."""

    label: str | Promise
    condition: Q
    path: TopicPath
    measure: str = "events"
    time_field: str = "created_at"

    def get_total(self, scope: ReportScope) -> int:
        total: int = getattr(self.get_sums(scope), self.measure)
        return total

    def get_sums(self, scope: ReportScope) -> RollupSums:
        return RollupQuery(scope).get_totals([self.path])[self.path]

    def build_filter(self, scope: ReportScope) -> Q:
        return self._build_source_filter(scope) & self._build_time_filter(*scope.time_range)

    def get_events(self, scope: ReportScope) -> QuerySet[IntentEvent]:
        return IntentEvent.objects.filter(self.build_filter(scope))

    def iterate_ids(self, scope: ReportScope, field: str) -> Iterator[int]:
        """Yield each value of `field`, "pk" or "session", once, latest event first."""
        seen_ids = set()
        for events in self._iterate_windows(scope):
            ids = events.order_by(f"-{self.time_field}", "-pk").values_list(field, flat=True)
            for pk in _iterate_lazily(ids):
                if pk is not None and pk not in seen_ids:
                    seen_ids.add(pk)
                    yield pk

    def _build_source_filter(self, scope: ReportScope) -> Q:
        return self.condition & scope.source_filter & ~Q(tallied=RollupState.PENDING)

    def _build_time_filter(self, start: object, end: object) -> Q:
        return Q((f"{self.time_field}__gte", start), (f"{self.time_field}__lt", end))

    def _iterate_windows(self, scope: ReportScope) -> Iterator[QuerySet[IntentEvent]]:
        """Yield the events by time window. No index finds a rare question, but its rollups do."""
        events = IntentEvent.objects.filter(self._build_source_filter(scope))
        first_cell, end_cell = (get_cell(slot, QUARTER) for slot in scope.slot_range)
        rollups = Rollup.objects.filter(scope.source_filter, topic=get_topic_key(self.path))
        rollups = rollups.filter(cell__gte=first_cell, cell__lt=end_cell).exclude(
            Q((self.measure, 0))
        )
        cells = rollups.order_by("-cell").values_list("cell", flat=True)
        for _index, window in groupby(_iterate_lazily(cells), lambda cell: cell // SLOTS_PER_QUERY):
            slots = [cell - get_cell(0, QUARTER) for cell in window]
            start, end = get_slot_start(min(slots)), get_slot_start(max(slots) + 1)
            yield events.filter(self._build_time_filter(start, end))


class WithoutStaffDrilldown(Drilldown):
    """The first events of the sessions that have neither a case nor a staff approval."""

    def get_total(self, scope: ReportScope) -> int:
        return super().get_total(scope) - count_sessions_with_staff(scope)

    def _build_source_filter(self, scope: ReportScope) -> Q:
        return super()._build_source_filter(scope) & build_without_staff_filter(scope)


class CountedDrilldown(Drilldown):
    """A small subset of the events of `path`, which no rollup counts."""

    def get_total(self, scope: ReportScope) -> int:
        return self.get_events(scope).count()

    def _iterate_windows(self, scope: ReportScope) -> Iterator[QuerySet[IntentEvent]]:
        yield self.get_events(scope)


def _match_tag(tag: str) -> Q:
    return Q(tags__contains=f" {tag} ")


NO_EVENTS = Drilldown(_("No events"), Q(pk__in=[]), (OUTCOME, "none"))
_IS_ANSWER = _match_tag(
    EventTag.ANSWER
)  # With `kind=`, SQLite would not use the index on `counted_at`.
_PICKED, _DISMISSED = _IS_ANSWER & ~Q(answer=""), _IS_ANSWER & Q(answer="") & ~Q(via="")
_QUESTION_MEASURES = frozendict(
    events=(INTENT_LABELS[Intent.ANSWERED], _IS_ANSWER),
    shown=(_("Question shown"), _match_tag(EventTag.SHOWN)),
    picked=(pgettext_lazy("question", "Picked"), _PICKED),
    dismissed=(pgettext_lazy("question", "Dismissed"), _DISMISSED),
    unanswered=(pgettext_lazy("question", "Unanswered"), _match_tag(EventTag.UNANSWERED)),
    timed=(_("Time to answer"), (_PICKED | _DISMISSED) & Q(latency_ms__isnull=False)),
)


def _build_named_drilldowns() -> frozendict[str, Drilldown]:
    answer_outcomes = {
        "picked-gesture": (_("Picked by click or key"), _PICKED & Q(via="gesture")),
        "picked-text": (_("Picked by typing"), _PICKED & Q(via="text")),
        "dismissed-gesture": (_("Dismissed by click or key"), _DISMISSED & Q(via="gesture")),
        "dismissed-text": (_("Typed something else"), _DISMISSED & Q(via="text")),
        "ended": (_("Ended unanswered"), _IS_ANSWER & Q(answer="", via="")),
    }
    for index, (low, high) in enumerate(pairwise([0, *increments.LATENCY_BUCKET_BOUNDS_MS, None])):
        in_bucket = Q(latency_ms__gte=low) & (Q(latency_ms__lt=high) if high else Q())
        condition = (_PICKED | _DISMISSED) & in_bucket
        answer_outcomes[f"time-{index}"] = LATENCY_BUCKET_LABELS[index], condition
    is_first, is_downvote = Q(tallied=RollupState.SESSION_START), Q(answer="down")
    is_downvote &= Q(kind=Intent.FEEDBACK)
    is_unpriced = ~Q(payload__has_key="cost") | Q(payload__cost=JSONNull())
    outcomes = {
        "conversations": (_("Conversations"), is_first),
        "replies": (_("How replies ended"), Q(kind__in=increments.RUN_END_KINDS)),
        "llm-failed": (_("Failed model calls"), Q(kind=Intent.LLM_CALL, payload__ok=False)),
        "llm-unpriced": (_("Calls with no price set"), Q(kind=Intent.LLM_CALL) & is_unpriced),
        "unreviewed": (_("To review"), is_downvote & ~Q(payload__has_key=increments.REVIEWER_KEY)),
    }
    drilldowns = {name: Drilldown(*outcome, (OUTCOME, name)) for name, outcome in outcomes.items()}
    for name, outcome in answer_outcomes.items():
        drilldowns[name] = Drilldown(*outcome, (OUTCOME, name), time_field="counted_at")
    for measure in ("shown", "picked", "dismissed", "unanswered", "timed"):
        drilldowns[measure] = Drilldown(
            *_QUESTION_MEASURES[measure], ANSWERS, measure, "counted_at"
        )
    drilldowns["downvotes"] = Drilldown(_("Not helpful"), is_downvote, increments.DOWNVOTES)
    label = _("Resolved without staff")
    drilldowns["without-staff"] = WithoutStaffDrilldown(label, is_first, CONVERSATIONS)
    return frozendict(drilldowns)


NAMED_DRILLDOWNS = _build_named_drilldowns()


def get_drilldown_name(path: TopicPath, measure: str = "events") -> str:
    """Return the URL parameter for `path`. A topic key keeps visitors' text out of access logs."""
    if path[0] == OUTCOME:
        return path[1]
    return f"{get_topic_key(path)}{'' if measure == 'events' else f'-{measure}'}"


def resolve_drilldown(name: str, sites: Collection[str] | None = None) -> Drilldown:
    if name in NAMED_DRILLDOWNS:
        return NAMED_DRILLDOWNS[name]
    match = re.fullmatch(r"(-?[0-9]{1,19})(?:-([a-z]+))?", name)
    try:
        path = get_topics(sites).get(pk=int(match[1])).get_path() if match else ()
    except Topic.DoesNotExist:
        return NO_EVENTS
    measure = (match and match[2]) or "events"
    if path[:2] == OPTIONS and len(path) == 3:
        return _build_option_drilldown(path, measure, sites)
    if not (2 <= len(path) <= 4 and path[0] == KIND):
        return NO_EVENTS
    if path[:2] == ANSWERS:
        return _build_question_drilldown(path, measure, sites)
    if path[:2] == CITATIONS and len(path) == 3:
        return _build_citation_drilldown(path, measure)
    return _build_kind_drilldown(path) if measure == "events" else NO_EVENTS


def _join_labels(*labels: object) -> str:
    return " › ".join(filter(None, map(str, labels)))


def _build_option_drilldown(
    path: TopicPath, measure: str, sites: Collection[str] | None
) -> Drilldown:
    prefixes = {"events": EventTag.PICKED_OPTION, "shown": EventTag.OFFERED_OPTION}
    if measure not in prefixes:
        return NO_EVENTS
    heading = _QUESTION_MEASURES["picked" if measure == "events" else measure][0]
    label = _join_labels(heading, get_option_names([path], sites)[path].label)
    condition = _match_tag(build_tag(prefixes[measure], path[2]))
    return Drilldown(label, condition, path, measure, "counted_at")


def _build_question_drilldown(
    path: TopicPath, measure: str, sites: Collection[str] | None
) -> Drilldown:
    if measure not in (("events", "shown") if len(path) == 4 else _QUESTION_MEASURES):
        return NO_EVENTS
    (heading, condition), texts = _QUESTION_MEASURES[measure], list(path[2:])
    if len(path) == 4:
        is_offered = _match_tag(build_tag(EventTag.OFFERED_VALUE, path[3]))
        condition = is_offered if measure == "shown" else condition & Q(answer=path[3])
        label = get_option_labels([path], sites).get(path)
        texts[1] = label or get_answer_label(Intent.ANSWERED, path[3])
    if texts:
        condition &= Q(question=path[2])
    return Drilldown(_join_labels(heading, *texts), condition, path, measure, "counted_at")


def _build_citation_drilldown(path: TopicPath, measure: str) -> Drilldown:
    url, title = increments.parse_page_key(path[2])
    label = _join_labels(get_intent_label(Intent.KNOWLEDGE_CITED), title or url)
    drilldown = Drilldown(label, Q(kind=Intent.KNOWLEDGE_CITED, question=title, answer=url), path)
    for rating, rating_measure in increments.RATING_MEASURES.items():
        if measure == rating_measure:
            label = _join_labels(label, get_answer_label(Intent.FEEDBACK, rating))
            condition = drilldown.condition & _match_tag(rating)
            return replace(drilldown, label=label, condition=condition, measure=measure)
    return drilldown if measure == "events" else NO_EVENTS


def _build_kind_drilldown(path: TopicPath) -> Drilldown:
    kind, *texts = path[1:]
    fields = ["answer"] if kind in increments.KINDS_GROUPED_BY_ANSWER else ["question", "answer"]
    condition = Q(kind=kind, **dict(zip(fields, texts, strict=False)))
    if kind == Intent.LLM_CALL and texts:
        is_unnamed = ~Q(payload__has_key="model") | Q(payload__model=JSONNull())
        condition = Q(kind=kind) & (Q(payload__model=texts[0]) | (Q() if texts[0] else is_unnamed))
    elif len(texts) == len(fields):
        texts[-1] = get_answer_label(kind, texts[-1])
    return Drilldown(_join_labels(get_intent_label(kind), *texts), condition, path)
