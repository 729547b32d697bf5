"""Sums rollup changes in memory, and stores them in a few statements."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import batched
from operator import add
from typing import Any, NamedTuple

from django.db import connections

from dddk_django.analytics.event_rows import EventRow
from dddk_django.analytics.increments import Increment
from dddk_django.analytics.queries import MEASURES, ROLLUP_TABLE, TOPIC_TABLE
from dddk_django.analytics.time_cells import get_cell, get_slot, get_spans
from dddk_django.db.statements import SumUpsert
from dddk_django.db.vendors import get_vendor_sql
from dddk_django.models.rollups import OPTIONS, Topic, TopicPath, get_child_key
from dddk_django.text import make_storable

_MEASURE_INDEXES = frozendict({name: index for index, name in enumerate(MEASURES)})
_TOPIC_UPSERT = SumUpsert(TOPIC_TABLE, ["id"], ["parent", "text"], MEASURES[:2])
_ROLLUP_UPSERT = SumUpsert(ROLLUP_TABLE, ["topic", "cell", "agent", "site"], ["parent"], MEASURES)


class RollupBatch:
    def __init__(self) -> None:
        self._sums = defaultdict[tuple[TopicPath, int, str, str], list[int]](
            lambda: [0] * len(MEASURES)
        )

    def add_event(self, event: EventRow, increments: Iterable[Increment], sign: int = 1) -> None:
        slot = get_slot(event.counted_at or event.created_at)
        for path, amounts in increments:
            sums = self._sums[path, slot, event.agent, event.site]
            for name, amount in amounts.items():
                sums[_MEASURE_INDEXES[name]] += sign * amount

    def build_rows(self) -> RollupRows:
        """Compute the rows to store, so that no arithmetic runs under the lock."""

        @cache
        def get_key(path: TopicPath) -> int:
            return get_child_key(get_key(path[:-1]), path[-1]) if path else 0

        totals: dict[TopicPath, list[int]] = defaultdict(lambda: [0, 0])
        rollups: dict[tuple[int, int, str, str, int], list[int]] = {}
        for (path, slot, agent, site), sums in self._sums.items():
            total, topic, parent = totals[path], get_key(path), get_key(path[:-1])
            total[0] += sums[0]
            total[1] += sums[1]
            is_label = path[:2] == OPTIONS and len(path) > 3
            for span in () if is_label else get_spans(len(path)):
                previous = rollups.get(key := (topic, get_cell(slot, span), agent, site, parent))
                rollups[key] = list(map(add, previous, sums, strict=True)) if previous else sums
        topic_rows = [
            (get_key(path), get_key(path[:-1]), make_storable(path[-1]), *total)
            for path, total in totals.items()
        ]
        rollup_rows = [(*key, *rollups[key]) for key in sorted(rollups)]  # In index order.
        return RollupRows(topic_rows, rollup_rows)


class RollupRows(NamedTuple):
    topics: list[Any]
    rollups: list[Any]

    def save(self, database: str) -> None:
        with connections[database].cursor() as cursor:
            for upsert, rows in ((_TOPIC_UPSERT, self.topics), (_ROLLUP_UPSERT, self.rollups)):
                if rows:
                    get_vendor_sql(connections[database]).execute_upsert(cursor, upsert, rows)
            # Only a row whose `events` and `shown` did not increase can have become empty.
            topic_keys = (row[0] for row in self.topics if max(row[3:5]) <= 0)
            for keys in batched(topic_keys, 500, strict=False):
                Topic.objects.using(database).filter(pk__in=keys, events=0, shown=0).delete()
            if rollup_keys := [row[:4] for row in self.rollups if max(row[5:7]) <= 0]:
                where = "topic = %s AND cell = %s AND agent = %s AND site = %s"
                where += " AND events = 0 AND shown = 0"
                cursor.executemany(f"DELETE FROM {ROLLUP_TABLE} WHERE {where}", rollup_keys)
