"""Keeps the rollups and the event search index equal to the events that are marked in `tallied`.

Events are inserted unmarked and aggregated later. Unlike a high-water mark on the id, a state on
each row misses no transaction that commits late.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import batched
from math import inf
from time import monotonic

from django.db import connections, router, transaction
from django.db.models import Q, QuerySet

from dddk_django.analytics.annotation import LINKED_KINDS, annotate_events, get_sort_key
from dddk_django.analytics.event_rows import EventRow, get_unguarded_events, load_rows
from dddk_django.analytics.increments import CONVERSATIONS, ONE_EVENT, get_increments
from dddk_django.analytics.rollup_batch import RollupBatch
from dddk_django.db.vendors import get_vendor_sql
from dddk_django.models.intents import IntentEvent, RollupState
from dddk_django.models.lexicon import EventLexicon
from dddk_django.models.rollups import (
    ROLLUP_FORMAT,
    Rollup,
    RollupVersion,
    Topic,
    lock_derived_tables,
)
from dddk_django.search.event_index import reindex_events

BATCH_SIZE = 5_000
_SESSION_INCREMENTS = ((CONVERSATIONS, ONE_EVENT),)


def aggregate_new_events(timeout_seconds: float = inf) -> bool:
    """Add new events to the rollups. Return False on timeout, which keeps completed batches."""
    database, deadline = router.db_for_write(IntentEvent), monotonic() + timeout_seconds
    while not _aggregate_batch(database):
        if monotonic() >= deadline:
            return False
    return True


def _aggregate_batch(database: str) -> bool:
    """Aggregate the oldest new events, which share few cells. Return True if none remain.

    Reading and summing take no lock, so that SQLite can write messages meanwhile. The batch is
    discarded if the rollup version has changed.
    """
    versions = RollupVersion.objects.using(database)
    if (version := versions.get_or_create(pk=1)[0]).format != ROLLUP_FORMAT:
        with lock_derived_tables(database):
            _reset_outdated_rollups(database)
        version = versions.get(pk=1)
    new_events = get_unguarded_events(database).filter(tallied=RollupState.PENDING)
    with get_vendor_sql(connections[database]).force_index_order(database):
        events = load_rows(new_events.order_by("created_at")[:BATCH_SIZE])
    if not events:
        return True
    batch, stored_events = RollupBatch(), _load_stored_events(database, events)
    annotated_events = _count_events(events, stored_events, batch)
    first_ids, displaced_ids = _count_sessions(events, stored_events, batch)
    rows, other_ids = batch.build_rows(), {event.id for event in events} - first_ids | displaced_ids
    with transaction.atomic(database):
        if not versions.filter(number=version.number).update(number=version.number + 1):
            return False
        _set_state(database, other_ids, RollupState.AGGREGATED)
        _set_state(database, first_ids, RollupState.SESSION_START)
        _save_annotations(database, annotated_events)
        rows.save(database)
        reindex_events(database, (event.id for event in (*events, *annotated_events)))
    return len(events) < BATCH_SIZE


def _load_stored_events(database: str, events: list[EventRow]) -> list[EventRow]:
    """Return the aggregated events whose counts `events` may change."""
    session_ids = {event.session for event in events} - {None}
    is_relevant = Q(tallied=RollupState.SESSION_START) | Q(kind__in=LINKED_KINDS)
    return load_rows(_get_aggregated_events(database).filter(is_relevant, session__in=session_ids))


def _count_events(
    events: list[EventRow], stored_events: list[EventRow], batch: RollupBatch
) -> list[EventRow]:
    """Count `events`, and recount the `stored_events` that they affect. Return the changed rows."""
    originals, changed_events = {event.id: event for event in (*events, *stored_events)}, []
    for event in annotate_events(originals.values()):
        if is_changed := event != (original := originals[event.id]):
            changed_events.append(event)
        if event.tallied == RollupState.PENDING:
            batch.add_event(event, get_increments(event))
        elif is_changed:
            batch.add_event(original, get_increments(original), sign=-1)
            batch.add_event(event, get_increments(event))
    return changed_events


def _count_sessions(
    events: list[EventRow], stored_events: list[EventRow], batch: RollupBatch
) -> tuple[set[int], set[int]]:
    """Count each session at its first event. Return the ids of new and displaced first events."""
    first_events = {e.session: e for e in sorted(events, key=get_sort_key, reverse=True)}
    first_events.pop(None, None)
    displaced_ids = set()
    for stored in stored_events:
        if stored.tallied != RollupState.SESSION_START:
            continue
        if get_sort_key(stored) < get_sort_key(first_events[stored.session]):
            del first_events[stored.session]
        else:
            _count_session(stored, batch, sign=-1)
            displaced_ids.add(stored.id)
    for event in first_events.values():
        _count_session(event, batch)
    return {event.id for event in first_events.values()}, displaced_ids


def _count_session(first_event: EventRow, batch: RollupBatch, sign: int = 1) -> None:
    batch.add_event(first_event._replace(counted_at=None), _SESSION_INCREMENTS, sign)


@contextmanager
def subtract_from_rollups(
    events: QuerySet[IntentEvent], database: str | None = None
) -> Iterator[None]:
    """Subtract `events` for a block that changes them. Any that remain are aggregated again."""
    database = database or router.db_for_write(IntentEvent)
    with lock_derived_tables(database):
        _reset_outdated_rollups(database)
        aggregated = events.using(database).exclude(tallied=RollupState.PENDING)
        for ids in batched(aggregated.values_list("pk", flat=True), BATCH_SIZE, strict=False):
            _subtract_batch(database, ids)
        yield


def _subtract_batch(database: str, ids: Collection[int]) -> None:
    aggregated = _get_aggregated_events(database)
    events = set(load_rows(aggregated.filter(pk__in=ids)))
    # A session is aggregated again if it loses its first event, or one that others depend on.
    session_ids = {
        event.session
        for event in events
        if event.tallied == RollupState.SESSION_START or event.kind in LINKED_KINDS
    }
    events.update(load_rows(aggregated.filter(session__in=session_ids - {None})))
    batch = RollupBatch()
    for event in events:
        batch.add_event(event, get_increments(event), sign=-1)
        if event.tallied == RollupState.SESSION_START:
            _count_session(event, batch, sign=-1)
    _set_state(database, {event.id for event in events}, RollupState.PENDING)
    batch.build_rows().save(database)
    reindex_events(database, (event.id for event in events))


def reset_rollups(database: str | None = None) -> None:
    """Delete the rollups and mark every event as new, for use after raw SQL has changed events."""
    database = database or router.db_for_write(IntentEvent)
    with lock_derived_tables(database):
        for model in (Rollup, Topic, EventLexicon):
            model.objects.using(database).all().delete()
        # On MySQL, the update waits for every transaction that has inserted an event.
        if (events := _get_aggregated_events(database)).exists():
            events.update(tallied=RollupState.PENDING)
        RollupVersion.objects.using(database).update(format=ROLLUP_FORMAT)


def _reset_outdated_rollups(database: str) -> None:
    """Discard rollups that an earlier release summed by other rules. The caller holds the lock."""
    if RollupVersion.objects.using(database).exclude(format=ROLLUP_FORMAT).exists():
        reset_rollups(database)


def _get_aggregated_events(database: str) -> QuerySet[IntentEvent]:
    return get_unguarded_events(database).exclude(tallied=RollupState.PENDING)


def _set_state(database: str, ids: set[int], state: int) -> None:
    for chunk in batched(sorted(ids), BATCH_SIZE, strict=False):
        get_unguarded_events(database).filter(pk__in=chunk).update(tallied=state)


def _save_annotations(database: str, events: list[EventRow]) -> None:
    """`bulk_update` would take longer to compile its CASE expressions than to run them."""
    adapt_time = connections[database].ops.adapt_datetimefield_value
    if rows := [(adapt_time(e.counted_at), e.tags, e.labels, e.id) for e in events]:
        assignments = "counted_at = %s, tags = %s, labels = %s WHERE id = %s"
        with connections[database].cursor() as cursor:
            cursor.executemany(f"UPDATE {IntentEvent._meta.db_table} SET {assignments}", rows)
