"""Exact sums and rankings from the rollups, in SQL that runs faster than the ORM could build it."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from django.db import connections, router
from django.db.models import Exists, OuterRef, QuerySet

from dddk_django.analytics.scope import ReportScope
from dddk_django.analytics.time_cells import DAY, QUARTER, decompose_range, get_spans
from dddk_django.db.vendors import get_vendor_sql
from dddk_django.models.rollups import Rollup, Topic, TopicPath, get_topic_key

# A ranking first sums `limit + EXTRA_CANDIDATES` children. From MAX_CANDIDATES on, it sums all.
EXTRA_CANDIDATES, MAX_CANDIDATES = 8, 300
TOPIC_TABLE, ROLLUP_TABLE = Topic._meta.db_table, Rollup._meta.db_table


class RollupSums(NamedTuple):
    events: int = 0
    shown: int = 0
    picked: int = 0
    dismissed: int = 0
    timed: int = 0
    latency_ms: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    priced: int = 0
    nanocost: int = 0
    cached_tokens: int = 0
    unanswered: int = 0

    @property
    def mean_latency_ms(self) -> float | None:
        return self.latency_ms / self.timed if self.timed else None


class TopicRow(NamedTuple):
    events: int  # Like `shown`, the all-time total.
    shown: int
    id: int
    parent: int
    text: str


type Ranking = dict[str, RollupSums]
type Spans = tuple[int, ...]

MEASURES = RollupSums._fields
_SIGN, _INTERVAL_INDEX = "ranges.column3", "ranges.column4"
_SUM_COLUMNS = ", ".join(f"SUM({name} * {_SIGN})" for name in MEASURES)
_SELECT_TOPICS = f"SELECT {', '.join(TopicRow._fields)} FROM {TOPIC_TABLE}"


def get_topics(sites: Collection[str] | None) -> QuerySet[Topic]:
    """Return the topics that have an event on one of `sites`, or all topics for None."""
    if sites is None:
        return Topic.objects.all()
    return Topic.objects.filter(Exists(Rollup.objects.filter(topic=OuterRef("pk"), site__in=sites)))


def get_frequent_topic_names(root: str, sites: Collection[str] | None = None) -> list[str]:
    """Return the 100 most frequent kinds, agents or sites, without scanning the events."""
    topics = get_topics(sites).filter(parent=get_topic_key((root,))).order_by("-events")
    return list(topics.values_list("text", flat=True)[:100])


class RollupQuery:
    def __init__(self, scope: ReportScope) -> None:
        self.scope = scope
        self._database = router.db_for_write(Rollup)  # A replica may lack the latest aggregation.

    def get_totals(self, paths: Sequence[TopicPath]) -> dict[TopicPath, RollupSums]:
        return {path: sums for path, (sums,) in self.get_series(paths, [self.scope]).items()}

    def get_series(
        self, paths: Sequence[TopicPath], intervals: Sequence[ReportScope]
    ) -> dict[TopicPath, list[RollupSums]]:
        keys = {path: get_topic_key(path) for path in paths}
        sums = self._sum_topics(keys.values(), intervals, get_spans(max(map(len, paths))))
        return {
            path: [sums.get((key, index), RollupSums()) for index in range(len(intervals))]
            for path, key in keys.items()
        }

    def get_ranking(self, parent: TopicPath, limit: int) -> Ranking:
        return self.get_rankings([parent], limit)[parent]

    def get_rankings(self, parents: Sequence[TopicPath], limit: int) -> dict[TopicPath, Ranking]:
        """Return each parent's top `limit` children by text, ordered by events, then impressions.

        There may be millions of distinct questions. A child's all-time total bounds its sum in the
        scope, so this sums the all-time top topics and stops if no other child can outrank them.
        """
        if not parents:
            return {}
        spans, top_count = get_spans(max(map(len, parents)) + 1), limit + EXTRA_CANDIDATES
        keys = {get_topic_key(parent): parent for parent in parents}
        top_topics = self._load_top_topics([f"parent = {key}" for key in keys], top_count)
        sums, rankings = self._sum_topics([t.id for t in top_topics], [self.scope], spans), {}
        for key, parent in keys.items():
            children = [topic for topic in top_topics if topic.parent == key]
            rankings[parent] = _rank_topics(children, sums, limit)
            threshold = _get_threshold(rankings[parent], limit)
            if len(children) == top_count and threshold < min(topic[:2] for topic in children):
                rankings[parent] = self._extend_ranking(children, threshold, spans, limit)
        return rankings

    def _extend_ranking(
        self, known: list[TopicRow], threshold: tuple[int, int], spans: Spans, limit: int
    ) -> Ranking:
        """Also sum the siblings of `known` that could pass `threshold` or, if many could, all."""
        is_child = f"parent = {known[0].parent}"

        def rank_in_scope(topics: list[TopicRow]) -> Ranking:
            sums = self._sum_topics([topic.id for topic in topics], [self.scope], spans)
            return _rank_topics(topics, sums, limit)

        def load_in_scope(where: str, spans: Spans, suffix: str) -> list[TopicRow]:
            ids = (r[0] for r in self._select_rollups("topic", where, [self.scope], spans, suffix))
            return self._load_topics(f"{_SELECT_TOPICS} WHERE id IN ({_join_ids(ids)})")

        if threshold < (1, 1):  # If every count is 1, any topic in the scope ranks first.
            has_events = f"{is_child} AND events > 0 AND {_SIGN} > 0"
            known = known + load_in_scope(has_events, (DAY, QUARTER), f"LIMIT {4 * limit}")
            threshold = _get_threshold(rank_in_scope(known), limit)
        # With a row comparison, SQLite would scan every topic that equals `threshold`.
        events, shown = threshold
        conditions = f"events > {events}", f"events = {events} AND shown > {shown}"
        candidates = self._load_top_topics(
            [f"{is_child} AND {c}" for c in conditions], MAX_CANDIDATES
        )
        if len(candidates) < MAX_CANDIDATES:
            return rank_in_scope(known + candidates)
        order = f"ORDER BY SUM(events * {_SIGN}) DESC, SUM(shown * {_SIGN}) DESC LIMIT {limit}"
        return rank_in_scope(load_in_scope(is_child, spans, f"GROUP BY topic {order}"))

    def _load_top_topics(self, conditions: list[str], limit: int) -> list[TopicRow]:
        """Return the top `limit` topics of all time for each of `conditions`."""
        order = f"ORDER BY events DESC, shown DESC LIMIT {limit}"
        selects = (f"SELECT * FROM ({_SELECT_TOPICS} WHERE {c} {order}) AS t" for c in conditions)
        return self._load_topics(" UNION ALL ".join(selects))

    def _load_topics(self, sql: str) -> list[TopicRow]:
        return list(map(TopicRow._make, self._fetch_rows(sql)))

    def _sum_topics(
        self, keys: Iterable[int], intervals: Sequence[ReportScope], spans: Spans
    ) -> dict[tuple[int, int], RollupSums]:
        """Return sums by topic key and index in `intervals`."""
        columns = f"topic, {_INTERVAL_INDEX}, {_SUM_COLUMNS}"
        where = f"topic IN ({_join_ids(keys)})"
        rows = self._select_rollups(columns, where, intervals, spans, "GROUP BY 1, 2")
        return {(topic, index): RollupSums(*map(int, sums)) for topic, index, *sums in rows}

    def _select_rollups(
        self, columns: str, where: str, intervals: Sequence[ReportScope], spans: Spans, suffix: str
    ) -> list[Any]:
        """Select from the rollups of `intervals`, with one index scan for each range of cells."""
        ranges = [
            (first, last, sign, index)
            for index, interval in enumerate(intervals)
            for first, last, sign in decompose_range(*interval.slot_range, spans)
        ]
        ranges = ranges or [(1, 0, 0, 0)]  # A day can be empty: Samoa skipped 30 December 2011.
        agent = [self.scope.agent] if self.scope.agent else []
        rows = f"{ROLLUP_TABLE} WHERE {where} AND cell BETWEEN ranges.column1 AND ranges.column2"
        # Given a bare column, SQLite would scan the table to build a temporary index on it.
        rows += " AND COALESCE(agent, '') = %s" if agent else ""
        if (sites := self.scope.sites) is not None:
            rows += f" AND COALESCE(site, '') IN ({', '.join(['%s'] * len(sites)) or 'NULL'})"
        source = get_vendor_sql(connections[self._database]).build_range_join(ranges, "cell", rows)
        return self._fetch_rows(f"SELECT {columns} FROM {source} {suffix}", *agent, *sites or ())

    def _fetch_rows(self, sql: str, *params: str) -> list[Any]:
        with connections[self._database].cursor() as cursor:
            cursor.execute(sql, params)
            return list(cursor.fetchall())


def _join_ids(ids: Iterable[int]) -> str:
    return ",".join(f"{pk:d}" for pk in ids) or "NULL"


def _rank_topics(topics: list[TopicRow], sums: dict[Any, RollupSums], limit: int) -> Ranking:
    # Signed ranges can cancel out and leave a topic with only zeros.
    totals = {t.text: total for t in topics if any(total := sums.get((t.id, 0), RollupSums()))}
    texts = sorted(totals, key=lambda text: (-totals[text].events, -totals[text].shown, text))
    return {text: totals[text] for text in texts[:limit]}


def _get_threshold(ranking: Ranking, limit: int) -> tuple[int, int]:
    """Return the (events, shown) that a child must exceed to enter `ranking`."""
    return min(sums[:2] for sums in ranking.values()) if len(ranking) == limit else (0, 0)
