"""Ranks the passages of an index, and returns the best ones that the visitor may see."""

import json
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from django.db import connections

from dddk_django.context import AgentContext
from dddk_django.db.statements import get_statements
from dddk_django.db.vectors import PgvectorQueries
from dddk_django.errors import LLMError, LLMTimeout
from dddk_django.knowledge import analysis
from dddk_django.knowledge.documents import SearchResult, compute_key
from dddk_django.knowledge.index_spec import IndexSpec
from dddk_django.knowledge.memory_index import Ids, Mask, MemoryIndex, Scores
from dddk_django.knowledge.message_filter import has_topic
from dddk_django.knowledge.sources.base import get_context_site
from dddk_django.llm.embeddings import Embedder, get_embedder
from dddk_django.models.knowledge import Passage
from dddk_django.text import make_storable
from dddk_django.tracing import start_span

logger = logging.getLogger("dddk_django")
MAX_QUERY_LENGTH = 1_000
LEXICAL_WEIGHT = 0.4
# Similarities are scaled to the range of this many nearest passages, because each model has its
# own range. It is also the most that pgvector's index returns by default.
NEAREST_COUNT = 40
OTHER_LANGUAGE_FACTOR = 0.6
EMBEDDING_TIMEOUT_SECONDS = 3.0
# After a timeout, searches are lexical for this long, so that only one visitor waits.
EMBEDDING_BACKOFF_SECONDS = 30
_retry_times: dict[Embedder, float] = {}


class _Hit(NamedTuple):
    id: int
    source: str
    item_id: str
    document_id: str
    title: str
    url: str
    text: str


def _find_top_positions(scores: Scores, count: int) -> Ids:
    """Return the positions of the `count` highest positive `scores`, the highest first."""
    # Few scores are near the maximum, so this threshold usually saves a partition of them all.
    positions = np.flatnonzero(scores > scores.max(initial=0) / 2)
    if len(positions) < count:
        positions = np.flatnonzero(scores > 0)
    if len(positions) > count:
        positions = np.sort(positions[np.argpartition(-scores[positions], count)[:count]])
    return positions[np.argsort(-scores[positions], kind="stable")]


class Search:
    def __init__(self, spec: IndexSpec, index: MemoryIndex, query: str, ctx: AgentContext) -> None:
        self._spec, self._index, self._ctx = spec, index, ctx
        self._query = make_storable(query.strip()[:MAX_QUERY_LENGTH])

    def has_topic(self) -> bool:
        languages = self._index.languages or ["en"]

        def is_indexed(word: str) -> bool:
            return any(map(self._index.has_term, analysis.get_word_terms(word, languages[0])))

        return has_topic(self._query, languages, is_indexed)

    def find_results(self, limit: int, *, is_lexical: bool = False) -> list[SearchResult]:
        with start_span("retrieval", self._spec.alias) as span:
            if span:
                span.set_attributes({"gen_ai.data_source.id": self._spec.alias})
                span.set_content("gen_ai.retrieval.query.text", lambda: self._query)
            return self._search_index(limit, is_lexical)

    def _search_index(self, limit: int, is_lexical: bool) -> list[SearchResult]:
        index = self._index
        if not (words := analysis.split_words(self._query)) or not index.languages or limit < 1:
            return []
        allowed = index.is_current & index.select_passages(
            "site", ["", get_context_site(self._ctx)]
        )
        allowed &= index.select_passages("source", list(self._spec.sources))
        lexical = index.score_terms(analysis.build_query_terms(words, index.languages))
        vector = None if is_lexical else self._embed_query()
        results, hidden_sources = self._rank_passages(lexical, vector, allowed, limit)
        excluded_sources: set[str] = set()
        # Usually every hit is visible. If not, rank again without the source's invisible items.
        while hidden_sources := hidden_sources - excluded_sources:
            for name in hidden_sources:
                keys = [
                    compute_key(name, item) for item in self._find_visible_ids(name, None) or ()
                ]
                allowed &= ~index.select_passages("source", [name]) | np.isin(index.item_keys, keys)
            excluded_sources |= hidden_sources
            results, hidden_sources = self._rank_passages(lexical, vector, allowed, limit)
        return results

    def _embed_query(self) -> Scores | None:
        if not self._spec.embeddings or self._spec.embedding_key not in self._index.embedding_keys:
            return None
        embedder = get_embedder(self._spec.embeddings, can_retry=False)
        if time.monotonic() < _retry_times.get(embedder, 0):
            return None
        try:
            vector: Scores = embedder.embed_texts([self._query], EMBEDDING_TIMEOUT_SECONDS)[0]
        except LLMError as error:
            if isinstance(error, LLMTimeout):
                _retry_times[embedder] = time.monotonic() + EMBEDDING_BACKOFF_SECONDS
            logger.warning("The search is lexical, because embedding the query failed. %s", error)
            return None
        return vector

    def _rank_passages(
        self, lexical: Scores, vector: Scores | None, allowed: Mask, limit: int
    ) -> tuple[list[SearchResult], set[str]]:
        """Return the visible ones of the best passages, and the sources of the invisible ones."""
        index, language = self._index, analysis.get_base_language(self._ctx.locale)
        scores = lexical * allowed
        if vector is not None:
            scores = self._fuse_scores(scores, vector, allowed, limit)
        if not (is_preferred := index.select_passages("language", ["", language])).all():
            scores = np.where(is_preferred, scores, scores * OTHER_LANGUAGE_FACTOR)
        positions = _find_top_positions(scores, limit)
        ranking = dict(zip(index.ids[positions].tolist(), scores[positions].tolist(), strict=True))
        hits, item_ids = _load_hits(ranking), defaultdict(set)
        for hit in hits:
            item_ids[hit.source].add(hit.item_id)
        visible = {name: self._find_visible_ids(name, ids) for name, ids in item_ids.items()}
        results, hidden_sources = [], set()
        for hit in hits:
            if (visible_ids := visible[hit.source]) is None or hit.item_id in visible_ids:
                document_id, score = json.loads(hit.document_id), ranking[hit.id]
                results.append(SearchResult(document_id, hit.title, hit.url, hit.text, score))
            else:
                hidden_sources.add(hit.source)
        return results, hidden_sources

    def _find_visible_ids(self, name: str, item_ids: set[str] | None) -> Collection[str] | None:
        try:
            return self._spec.sources[name].find_visible_ids(self._ctx, item_ids)
        except Exception:
            logger.exception("The source %s is left out, because its queryset failed.", name)
            return ()

    def _fuse_scores(self, lexical: Scores, vector: Scores, allowed: Mask, limit: int) -> Scores:
        """Return a weighted sum. Rank fusion would discard how far the best passage leads."""
        similarities = self._get_similarities(lexical, vector, allowed, limit)
        is_known = allowed & ~np.isnan(similarities)
        if not len(known := similarities[is_known]):
            return lexical
        nearest = np.partition(known, -min(NEAREST_COUNT, len(known)))[-NEAREST_COUNT:]
        spread = nearest.max() - nearest.min()
        lexical = lexical / (lexical.max() or 1)
        dense = (similarities - nearest.min()) / spread if spread > 1e-6 else similarities
        if self._index.embedding_keys == {self._spec.embedding_key}:
            dense = np.where(is_known, dense, 0)
        else:  # A passage that is not embedded yet keeps its lexical rank.
            dense = np.where(is_known, dense, lexical)
        return np.asarray(
            LEXICAL_WEIGHT * lexical + (1 - LEXICAL_WEIGHT) * dense.clip(0), np.float32
        )

    def _get_similarities(
        self, lexical: Scores, vector: Scores, allowed: Mask, limit: int
    ) -> Scores:
        """Return each passage's similarity to `vector`, or NaN if it has no embedding."""
        index, embedding_key = self._index, self._spec.embedding_key
        if not index.uses_pgvector:
            return index.score_vector(embedding_key, vector)
        connection, table = connections[Passage.objects.all().db], Passage._meta.db_table
        queries = PgvectorQueries(connection, table, index.key, embedding_key, len(vector))
        # The approximate index cannot filter, so a small share of it is compared exactly.
        if allowed.mean() < 0.5:
            ids, nearest_count = index.ids[allowed], 0
        else:
            nearest_count = max(NEAREST_COUNT, limit)
            ids = index.ids[_find_top_positions(lexical, nearest_count)]
        rows = dict(queries.get_similarities(vector.tobytes(), ids.tolist(), nearest_count))
        positions, is_found = index.find_positions(np.array(list(rows), np.int64))
        similarities = np.full(len(lexical), min(rows.values(), default=np.nan), np.float32)
        similarities[lexical > 0 if not nearest_count else index.find_positions(ids)[0]] = np.nan
        similarities[positions[is_found]] = np.array(list(rows.values()))[is_found]
        return similarities


def _load_hits(ranking: Mapping[int, Any]) -> list[_Hit]:
    if not ranking:
        return []
    condition = f"{{id}} IN ({', '.join(['%s'] * len(ranking))})"
    rows = get_statements(Passage).select_rows(_Hit._fields, condition, *ranking)
    hits = {row[0]: _Hit(*row) for row in rows}
    return [hits[passage_id] for passage_id in ranking if passage_id in hits]
