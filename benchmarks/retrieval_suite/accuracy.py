"""Top-1 accuracy on labelled sets, beside bm25s with its defaults."""

import argparse
from typing import Any

import bm25s

from benchmarks.harness.report import print_table
from benchmarks.retrieval_suite.bases import configure_base, time_indexing


def format_accuracy(found_ids: list[Any], queries: list[dict]) -> str:
    pairs = zip(found_ids, queries, strict=True)
    return f"{sum(found == query['document'] for found, query in pairs) / len(queries):.3f}"


def measure_bm25s(data: dict) -> str:
    documents, retriever, quiet = data["documents"], bm25s.BM25(), {"show_progress": False}
    texts = [f"{document['title']} {document['text']}" for document in documents]
    retriever.index(bm25s.tokenize(texts, **quiet), **quiet)
    tokens = bm25s.tokenize([query["text"] for query in data["queries"]], **quiet)
    indexes = retriever.retrieve(tokens, k=1, **quiet).documents[:, 0]
    return format_accuracy([documents[index]["id"] for index in indexes], data["queries"])


def measure_base(name: str, data: dict, embeddings: dict | None) -> str:
    with configure_base(name, data["documents"], embeddings) as base:
        time_indexing()
        results = [base.search(query["text"], limit=1) for query in data["queries"]]
    found_ids = [found[0].document_id if found else None for found in results]
    return format_accuracy(found_ids, data["queries"])


def print_accuracy(sets: dict[str, dict], options: argparse.Namespace) -> None:
    rows = [
        ["bm25s with its defaults", *map(measure_bm25s, sets.values())],
        ["Lexical", *(measure_base(name, data, None) for name, data in sets.items())],
    ]
    if options.embeddings_url:
        alias = {"MODEL": options.embeddings_model, "BASE_URL": options.embeddings_url}
        cells = [
            measure_base(name, data, alias) if name in options.hybrid_sets else ""
            for name, data in sets.items()
        ]
        rows.append([f"Hybrid, {options.embeddings_model}", *cells])
    print_table(["Top-1 accuracy", *sets], rows)
