"""An index of the distinct texts in each block of intent events, and the events that have each.

Aggregation maintains it, so it covers exactly the events that are not pending.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from itertools import batched
from operator import and_, or_

from django.db.models import Q

from dddk_django.models.intents import IntentEvent, RollupState
from dddk_django.models.lexicon import EventLexicon
from dddk_django.search.query import normalize_phrase

BLOCK_SIZE = 250
MAX_BLOCKS_PER_QUERY = 64


def build_block_filter(blocks: Iterable[int]) -> Q:
    ranges = (Q(pk__range=(block * BLOCK_SIZE, (block + 1) * BLOCK_SIZE - 1)) for block in blocks)
    return reduce(or_, ranges, Q(pk__in=[]))


def reindex_events(database: str, event_ids: Iterable[int]) -> None:
    """Rebuild the blocks of `event_ids`. The caller holds `lock_derived_tables`."""
    events = IntentEvent.objects.using(database).exclude(tallied=RollupState.PENDING)
    all_blocks = sorted({pk // BLOCK_SIZE for pk in event_ids})
    for blocks in batched(all_blocks, MAX_BLOCKS_PER_QUERY, strict=False):
        builders = defaultdict[int, _BlockBuilder](_BlockBuilder)
        rows = events.filter(build_block_filter(blocks))
        for row in rows.values_list("pk", "kind", "question", "answer", "labels"):
            builders[row[0] // BLOCK_SIZE].add_event(*row)
        entries = [builder.build_entry(block) for block, builder in builders.items()]
        EventLexicon.objects.using(database).filter(pk__in=blocks).delete()
        EventLexicon.objects.using(database).bulk_create(entries)


class _BlockBuilder:
    def __init__(self) -> None:
        self._texts, self._labels = defaultdict[str, int](int), defaultdict[str, int](int)

    def add_event(self, pk: int, kind: str, question: str, answer: str, labels: str | None) -> None:
        bit = 1 << pk % BLOCK_SIZE
        self._texts[question] |= bit
        self._texts[f"{kind} {answer}"] |= bit
        self._labels[labels or ""] |= bit

    def build_entry(self, block: int) -> EventLexicon:
        texts = "\n".join(map(normalize_phrase, self._texts))
        labels = "\n".join(map(normalize_phrase, self._labels))
        masks = (f"{mask:x}" for mask in (*self._texts.values(), *self._labels.values()))
        return EventLexicon(block=block, texts=texts, labels=labels, masks=" ".join(masks))


def find_label_blocks(phrase: str, limit: int) -> list[int]:
    """Return at most `limit` blocks in which an option's label has the normalized `phrase`."""
    entries = EventLexicon.objects.filter(labels__contains=phrase)
    return list(entries.values_list("pk", flat=True)[:limit])


def iterate_candidate_ids(terms: Sequence[Collection[str]]) -> Iterator[int]:
    """Yield, highest first, the ids of events that have one normalized phrase of each term."""
    conditions = (
        reduce(or_, (Q(texts__contains=phrase) | Q(labels__contains=phrase) for phrase in phrases))
        for phrases in terms
    )
    remaining = entries = EventLexicon.objects.filter(*conditions).order_by("-pk")
    while page := list(remaining[:MAX_BLOCKS_PER_QUERY]):
        for entry in page:
            mask = reduce(and_, (_get_event_mask(entry, phrases) for phrases in terms))
            while mask:
                offset = mask.bit_length() - 1
                mask ^= 1 << offset
                yield entry.block * BLOCK_SIZE + offset
        if len(page) < MAX_BLOCKS_PER_QUERY:
            return
        remaining = entries.filter(pk__lt=page[-1].pk)


def _get_event_mask(entry: EventLexicon, phrases: Collection[str]) -> int:
    lines = zip(f"{entry.texts}\n{entry.labels}".split("\n"), entry.masks.split(), strict=True)
    masks = (int(mask, 16) for line, mask in lines if any(phrase in line for phrase in phrases))
    return reduce(or_, masks, 0)
