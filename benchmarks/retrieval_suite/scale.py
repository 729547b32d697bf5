"""Search and indexing times on large synthetic indexes, with synthetic vectors."""

import json
import random
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial, reduce
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from operator import or_
from typing import Any
from zlib import crc32

import numpy as np
from django.db import connection, models
from pydantic_core import to_json
lazy from django.contrib.postgres.indexes import GinIndex
lazy from django.contrib.postgres.search import (
    SearchQuery,
    SearchRank,
    SearchVector,
    SearchVectorField,
)

from benchmarks.harness.report import print_table
from benchmarks.retrieval_suite.bases import configure_base, time_indexing

QUESTION_COUNT, DIMENSIONS, WORDS_PER_PASSAGE, WORDS_PER_FRAGMENT = 100, 384, 100, 10
ENGLISH_SETS = ("stackfaq", "xquad-en")
# Real embeddings have far fewer degrees of freedom than dimensions, which an index relies on.
PROJECTION = np.random.default_rng(0).standard_normal((16, DIMENSIONS))


class EmbeddingsHandler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, request_count = "HTTP/1.1", True, 0

    def do_POST(self) -> None:
        EmbeddingsHandler.request_count += 1
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        points = [np.random.default_rng(crc32(text.encode())).standard_normal(16) for text in texts]
        body = to_json(
            {"data": [{"embedding": row} for row in (points @ PROJECTION).round(4).tolist()]}
        )
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: object) -> None:
        pass


def build_corpus(sets: dict[str, dict], size: int) -> tuple[list[dict], list[str]]:
    """Return passages made of random fragments of the English sets, and the sets' questions."""
    generator, english = random.Random(0), [sets[name] for name in ENGLISH_SETS if name in sets]
    words = [*item["text"].split() for data in english for item in data["documents"]]
    questions = [query["text"] for data in english for query in data["queries"]]
    if not english:  # Invented words with a Zipf distribution, less the 50 most frequent ones.
        vocabulary = ["".join(generator.choices("bdfgklmnprtaeiou", k=7)) for _ in range(20_000)]
        words = generator.choices(vocabulary, [1 / (n + 50) for n in range(20_000)], k=100_000)
        questions = [" ".join(words[n : n + 5]) for n in range(0, 5_000, 5)]

    def build_text() -> str:
        starts = generator.choices(range(len(words)), k=WORDS_PER_PASSAGE // WORDS_PER_FRAGMENT)
        return " ".join([*words[start : start + WORDS_PER_FRAGMENT] for start in starts])[:1_200]

    documents = [{"id": number, "title": "", "text": build_text()} for number in range(size)]
    return documents, generator.sample(questions, QUESTION_COUNT)


def time_searches(search: Callable[[str], Any], questions: Sequence[str]) -> list[object]:
    """Return the first, mean and median milliseconds, and the share of questions with a result."""
    durations, found_count = [], 0
    for question in [questions[-1], *questions]:
        start_time = time.perf_counter()
        found_count += bool(search(question)) and bool(durations)
        durations.append(1_000 * (time.perf_counter() - start_time))
    first, *others = durations
    share = f"{found_count / len(questions):.0%}"
    return [first, statistics.mean(others), statistics.median(others), share]


def time_search_rank(documents: list[dict], questions: list[str]) -> list[list[object]]:
    """Time Django's full-text search on a stored vector column with a GIN index."""
    meta = {"app_label": "baseline", "indexes": [GinIndex(fields=["vector"], name="baseline_gin")]}
    fields = {"text": models.TextField(), "vector": SearchVectorField(null=True)}
    attributes = {"__module__": __name__, "Meta": type("Meta", (), meta), **fields}
    model: Any = type(f"Page{len(documents)}", (models.Model,), attributes)
    with connection.schema_editor() as editor:
        editor.create_model(model)
    model.objects.bulk_create([model(text=item["text"]) for item in documents], batch_size=5_000)
    model.objects.update(vector=SearchVector("text", config="english"))
    with connection.cursor() as cursor:
        cursor.execute("VACUUM FULL ANALYZE " + model._meta.db_table)

    def search(question: str, *, needs_all_words: bool) -> list[Any]:
        parts = [question] if needs_all_words else question.split()
        query = reduce(or_, (SearchQuery(part, config="english") for part in parts))
        rows = model.objects.filter(vector=query).annotate(
            rank=SearchRank(models.F("vector"), query)
        )
        return list(rows.order_by("-rank").values_list("pk", "text")[:5])

    rows = [
        [f"SearchRank, {label}", *time_searches(partial(search, needs_all_words=flag), questions)]
        for label, flag in {"any word": False, "all words": True}.items()
    ]
    with connection.schema_editor() as editor:
        editor.delete_model(model)
    return rows


def enable_pgvector() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'")
        if is_available := bool(cursor.fetchone()):
            cursor.execute("CREATE EXTENSION IF NOT EXISTS vector")
            cursor.execute("SET maintenance_work_mem = '512MB'")
    return is_available


def print_timings(sets: dict[str, dict], sizes: Sequence[int]) -> None:
    is_postgresql = connection.vendor == "postgresql"
    hybrid_label = "Hybrid, pgvector" if is_postgresql and enable_pgvector() else "Hybrid"
    with ThreadingHTTPServer(("127.0.0.1", 0), EmbeddingsHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        alias = {"MODEL": "synthetic", "BASE_URL": f"http://127.0.0.1:{server.server_port}/v1"}
        for size in sizes:
            documents, questions = build_corpus(sets, size)
            search_rows, index_rows = [], []
            for label, embeddings in {"Lexical": None, hybrid_label: alias}.items():
                with configure_base(f"scale-{size}", documents, embeddings) as base:
                    first_seconds, request_count = time_indexing(), EmbeddingsHandler.request_count
                    again_seconds = time_indexing()
                    request_count = EmbeddingsHandler.request_count - request_count
                    share = f"{again_seconds / first_seconds:.1%}"
                    step = "Adding embeddings" if embeddings else "Lexical"
                    index_rows.append([step, first_seconds, again_seconds, share, request_count])
                    search_rows.append([label, *time_searches(base.search, questions)])
            search_rows += time_search_rank(documents, questions) if is_postgresql else []
            title = f"{size:,} passages, {connection.display_name}"
            print_table([title, "First, ms", "Mean, ms", "Median, ms", "Found"], search_rows)
            headers = ["First index, s", "Unchanged, s", "Share", "Embedding calls if unchanged"]
            print_table([title, *headers], index_rows)
