"""The index updates that need no command: after a save, and when the index is missing."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple

from dddk_django.concurrency.executors import get_atomic_connections
from dddk_django.errors import LLMError
from dddk_django.knowledge import background, embedding
from dddk_django.knowledge.index_spec import IndexSpec
from dddk_django.knowledge.indexing import Indexer, IndexReport
from dddk_django.knowledge.storage import INCOMPLETE, store_signature
from dddk_django.sites.tenants import activate_schema

logger = logging.getLogger("dddk_django")
BUILD_WAIT_SECONDS = 5
"""Searches wait this long for an automatic build, and then use the part that is finished."""
RETRY_SECONDS = 60


class _Build(NamedTuple):
    signature: int
    start_time: float
    future: Future[None] | None


_builds: dict[int, _Build] = {}
_embedding_retry_times: dict[int, float] = {}
_lock = threading.RLock()


def _log_report(spec: IndexSpec, report: IndexReport) -> None:
    for message in (*report.failures, *report.skipped):
        logger.warning("The knowledge base %r could not index %s", spec.alias, message)


def _embed_new_passages(spec: IndexSpec) -> None:
    """After a failure, the jobs that queued behind it must not each wait for the endpoint."""
    if time.monotonic() < _embedding_retry_times.get(spec.key, 0):
        return
    is_inline = bool(get_atomic_connections())
    timeout = embedding.IN_TRANSACTION_TIMEOUT_SECONDS if is_inline else embedding.TIMEOUT_SECONDS
    try:
        embedding.embed_passages(spec, embedding.find_unembedded_ids(spec), timeout=timeout)
    except LLMError as error:
        _embedding_retry_times[spec.key] = time.monotonic() + RETRY_SECONDS
        logger.warning("New passages are lexical until `manage.py dddk_index` runs. %s", error)


def update_rows(
    spec: IndexSpec, source_name: str, item_ids: Sequence[str], is_worker: bool
) -> None:
    """`is_worker` is True in a task worker's process, which can wait for the embeddings."""
    report = Indexer(spec).update_rows(source_name, item_ids)
    _log_report(spec, report)
    if spec.embeddings and report.indexed_count:
        job = partial(_embed_new_passages, spec)
        job() if is_worker else background.embedding_worker.run_job(job)


def _build_index(spec: IndexSpec, signature: int) -> None:
    with activate_schema(spec.schema_name):
        _log_report(spec, report := Indexer(spec).update_sources())
    store_signature(spec.key, INCOMPLETE if report.failures else signature)
    if spec.embeddings:
        background.embedding_worker.run_job(partial(_embed_new_passages, spec), timeout=2)


def build_outdated_index(spec: IndexSpec, signature: int, stored_signature: int) -> None:
    """Update an index that was never built, or that was built for another configuration."""
    with _lock:
        build = _builds.get(spec.key)
        is_running = build and build.future and not build.future.done()
        # During a deployment, old and new processes must not undo each other's work repeatedly.
        is_done = build and build.signature == signature and stored_signature
        start_time = time.monotonic()
        if (
            build
            and stored_signature == INCOMPLETE
            and start_time > build.start_time + RETRY_SECONDS
        ):
            is_done = False
        if build is None or not (is_running or is_done):
            future = background.build_worker.run_job(partial(_build_index, spec, signature))
            build = _builds[spec.key] = _Build(signature, start_time, future)
    if build.future:
        wait([build.future], max(0, build.start_time + BUILD_WAIT_SECONDS - time.monotonic()))
