"""Each process's copy of an index, as an inverted index in NumPy arrays.

The passages table is the source of truth. A large base segment is loaded once. After a write, only
a small segment of the passages that differ from it is loaded again.
"""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched
from math import log
from typing import Any

import numpy as np
from django.db import connections
from numpy.typing import NDArray

from dddk_django.db.vectors import has_pgvector
from dddk_django.knowledge.analysis import TERM_TYPE, QueryTerms
from dddk_django.models.knowledge import Passage

type Scores = NDArray[np.float32]
type Mask = NDArray[np.bool]
type Ids = NDArray[np.int64]

BM25_K1, BM25_B = 1.0, 0.75
_IMPACT_SCALE = 65_535
_MAX_CHANGED_RATIO = 0.1
_LABEL_FIELDS = ("source", "site", "language", "analyzer")
_READ_BATCH_SIZE = 900


def _read_rows(ids: Ids, *names: str, **filters: Any) -> Iterator[Any]:
    """Yield the position in `ids` and the fields of each passage that still exists."""
    positions = {passage_id: position for position, passage_id in enumerate(ids.tolist())}
    for batch in batched(positions, _READ_BATCH_SIZE, strict=False):
        rows = Passage.objects.filter(pk__in=batch, **filters).values_list("pk", *names)
        yield from ((positions[row[0]], *row[1:]) for row in rows)


class Segment:
    """An immutable set of passages. `stamps` changes when a passage gets an embedding."""

    def __init__(self, ids: Ids, stamps: Ids, average_length: float = 0) -> None:
        self.ids, self.stamps, self.item_keys = ids, stamps, np.zeros(len(ids), np.int64)
        blobs, labels = [b""] * len(ids), [("",) * len(_LABEL_FIELDS)] * len(ids)
        distinct_labels: dict[Any, Any] = {}
        for position, item_key, terms, *label in _read_rows(
            ids, "item_key", "terms", *_LABEL_FIELDS
        ):
            self.item_keys[position], blobs[position] = item_key, terms
            labels[position] = distinct_labels.setdefault(tuple(label), tuple(label))
        self.labels = labels
        sizes = np.array([len(blob) // TERM_TYPE.itemsize for blob in blobs], np.int64)
        entries = np.frombuffer(b"".join(blobs), TERM_TYPE)
        del blobs
        self._build_postings(entries, sizes, average_length)
        self._vectors: dict[tuple[int, int], Scores] = {}
        self._vectors_lock = threading.Lock()

    def _build_postings(self, entries: Any, sizes: Ids, average_length: float) -> None:
        positions = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        counts = entries["count"].astype(np.float32)
        lengths = np.bincount(positions, counts, len(sizes)).astype(np.float32)
        self.average_length = average_length or float(lengths.sum()) / max(len(sizes), 1) or 1
        norms = BM25_K1 * (1 - BM25_B + BM25_B * lengths / self.average_length)
        impacts = (counts / (counts + norms[positions]) * _IMPACT_SCALE).astype(np.uint16)
        # Sorting the term and the entry's index as one integer is faster than `argsort`.
        keys = entries["term"].astype(np.uint64) << np.uint64(32)
        keys |= np.arange(len(keys), dtype=np.uint32)
        keys.sort()
        order, terms = keys.astype(np.uint32), (keys >> np.uint64(32)).astype(np.uint32)
        self._positions, self._impacts = positions[order], impacts[order]
        starts = np.flatnonzero(np.append(True, terms[1:] != terms[:-1]))[: len(terms)]
        self._terms, self._offsets = terms[starts], np.append(starts, len(terms))

    def get_postings(self, term: int) -> tuple[Any, Any]:
        """Return the positions of the passages that have `term`, and its weight in each."""
        index = int(self._terms.searchsorted(np.uint32(term)))
        is_found = index < len(self._terms) and self._terms[index] == term
        start, end = self._offsets[index : index + 2] if is_found else (0, 0)
        return self._positions[start:end], self._impacts[start:end]

    def get_vectors(self, embedding_key: int, dimensions: int) -> Scores:
        """Return a row for each passage, which is NaN if the passage has no such embedding."""
        with self._vectors_lock:
            if (key := (embedding_key, dimensions)) not in self._vectors:
                vectors = np.full((len(self.ids), dimensions), np.nan, np.float32)
                for position, blob in _read_rows(
                    self.ids, "embedding", embedding_key=embedding_key
                ):
                    if len(blob) == 4 * dimensions:
                        vectors[position] = np.frombuffer(blob, "<f4")
                self._vectors = {key: vectors}
            return self._vectors[key]


class MemoryIndex:
    """One revision of an index. Its arrays have an element for each passage of each segment."""

    segments: list[Segment]

    def __init__(self, index_key: int, revision: int, previous: MemoryIndex | None) -> None:
        self.key, self.revision = index_key, revision
        rows = Passage.objects.filter(index_key=index_key).values_list("pk", "embedding_key")
        ids, embedding_keys = np.array(sorted(rows), np.int64).reshape(-1, 2).T
        stamps = ids ^ embedding_keys
        self.embedding_keys = set(np.unique(embedding_keys).tolist())
        base = previous.segments[0] if previous else None
        is_new = ~np.isin(stamps, base.stamps) if base else np.ones(len(ids), bool)
        is_current = np.isin(base.stamps, stamps) if base else is_new
        if base is None or is_new.sum() + (~is_current).sum() > _MAX_CHANGED_RATIO * len(ids):
            self.segments, self.is_current = [Segment(ids, stamps)], np.ones(len(ids), bool)
        else:
            self.segments = [base, Segment(ids[is_new], stamps[is_new], base.average_length)]
            self.is_current = np.append(is_current, np.ones(is_new.sum(), bool))
        self.ids = np.concatenate([segment.ids for segment in self.segments])
        self.item_keys = np.concatenate([segment.item_keys for segment in self.segments])
        labels = [*segment.labels for segment in self.segments]
        codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        self._labels, self._label_codes = list(codes), np.array([*map(codes.get, labels)], np.intp)
        analyzers = Counter(label[-1] for label in labels)
        self.languages = [language for language, _ in analyzers.most_common()]
        """The languages that the passages were analyzed in, the most frequent first."""

    @cached_property
    def uses_pgvector(self) -> bool:
        return has_pgvector(connections[Passage.objects.all().db])

    def select_passages(self, field: str, values: Sequence[str]) -> Mask:
        """Return which passages have one of `values` in `field`, one of `_LABEL_FIELDS`."""
        column = _LABEL_FIELDS.index(field)
        is_selected = np.array([label[column] in values for label in self._labels], bool)
        return np.ones(len(self.ids), bool) if is_selected.all() else is_selected[self._label_codes]

    def has_term(self, term: int) -> bool:
        return any(len(segment.get_postings(term)[0]) for segment in self.segments)

    def score_terms(self, query: QueryTerms) -> Scores:
        """Return the BM25 score of each passage, which is 0 if it does not match."""
        scores = np.zeros(len(self.ids), np.float32)
        self._add_scores(scores, query.content)
        is_match = scores > 0
        self._add_scores(scores, query.function)
        return scores * is_match

    def _add_scores(self, scores: Scores, weights: dict[int, float]) -> None:
        for term, weight in weights.items():
            postings, offset = [segment.get_postings(term) for segment in self.segments], 0
            count = sum(len(positions) for positions, _ in postings)
            idf = log(1 + (len(scores) - count + 0.5) / (count + 0.5))
            for segment, (positions, impacts) in zip(self.segments, postings, strict=True):
                if len(positions):
                    values = impacts * np.float32(weight * idf / _IMPACT_SCALE)
                    np.add.at(scores[offset:], positions, values)
                offset += len(segment.ids)

    def score_vector(self, embedding_key: int, vector: Scores) -> Scores:
        matrices = (segment.get_vectors(embedding_key, len(vector)) for segment in self.segments)
        return np.concatenate([matrix @ vector for matrix in matrices])

    def find_positions(self, ids: Ids) -> tuple[Ids, Mask]:
        """Return the position of each of `ids`, and whether this revision has it."""
        positions, offset = np.zeros(len(ids), np.int64), 0
        for segment in filter(lambda segment: len(segment.ids), self.segments):
            indexes = segment.ids.searchsorted(ids).clip(max=len(segment.ids) - 1)
            positions = np.where(segment.ids[indexes] == ids, indexes + offset, positions)
            offset += len(segment.ids)
        return positions, self.ids[positions] == ids


_indexes: dict[int, MemoryIndex] = {}
_locks: dict[int, threading.Lock] = {}


def get_memory_index(index_key: int, revision: int) -> MemoryIndex:
    """Return the copy of the index, in the state of `revision` or a later one."""
    with _locks.setdefault(index_key, threading.Lock()):
        if (index := _indexes.get(index_key)) is None or index.revision != revision:
            index = _indexes[index_key] = MemoryIndex(index_key, revision, index)
        return index
