"""Time buckets. A slot is 15 minutes, and a cell is an aligned span of slots in one rollup row."""

from datetime import UTC, datetime, timedelta

from django.conf import settings

SLOT_DURATION = timedelta(minutes=15)  # Midnight is on a slot boundary in every time zone.
WEEK, DAY, HOUR, QUARTER = 672, 96, 4, 1
_EPOCH = datetime(1970, 1, 5)  # A Monday, so that week cells align with the charts' weeks.
_AWARE_EPOCH = _EPOCH.replace(tzinfo=UTC)


def get_slot(timestamp: datetime) -> int:
    return (timestamp - (_AWARE_EPOCH if timestamp.tzinfo else _EPOCH)) // SLOT_DURATION


def get_slot_start(slot: int) -> datetime:
    return (_AWARE_EPOCH if settings.USE_TZ else _EPOCH) + slot * SLOT_DURATION


def get_cell(slot: int, span: int) -> int:
    """Return the id of the cell of `span` slots that contains `slot`."""
    return span * 10**9 + slot // span


def get_spans(depth: int) -> tuple[int, ...]:
    """Return the spans that are stored for a topic path of length `depth`, widest first."""
    if depth <= 2:
        return WEEK, DAY, HOUR, QUARTER  # These topics are few, and charts query them for each day.
    if depth == 3:
        return WEEK, DAY, QUARTER  # A ranking may have to sum thousands of questions.
    return (DAY, QUARTER) if depth == 4 else ()  # Option labels need only all-time totals.


def decompose_range(start: int, end: int, spans: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """Return few (first cell, last cell, sign) ranges that sum to the slots in [`start`, `end`).

    For example, six days are one week minus one day.
    """
    if start > end:
        return [(first, last, -sign) for first, last, sign in decompose_range(end, start, spans)]
    if start == end:
        return []
    span, finer = spans[0], spans[1:]
    if end - start <= span // 2:
        return decompose_range(start, end, finer)
    low, high = ((slot + span // 2) // span * span for slot in (start, end))
    aligned = [(get_cell(low, span), get_cell(high - 1, span), 1)] if low < high else []
    return [*decompose_range(start, low, finer), *aligned, *decompose_range(high, end, finer)]
