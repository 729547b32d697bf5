"""Configures and indexes one knowledge base at a time."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.core.management import call_command
from django.test import override_settings

lazy from dddk_django.knowledge import Document, KnowledgeBase

current_base = None


@contextmanager
def configure_base(alias: str, documents: Sequence[dict], embeddings: dict | None) -> Iterator[Any]:
    """The documents declare no language, as in a source that does not know it."""
    global current_base
    current_base = KnowledgeBase(
        sources=[lambda: (Document(**document) for document in documents)],
        embeddings=embeddings and "embeddings",
    )
    models = {"embeddings": embeddings} if embeddings else {}
    with override_settings(DDDK={"KNOWLEDGE": {alias: f"{__name__}.current_base"}, "LLM": models}):
        yield current_base


def time_indexing() -> float:
    start_time = time.perf_counter()
    call_command("dddk_index", verbosity=0)
    return time.perf_counter() - start_time
