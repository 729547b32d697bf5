"""Runs indexing outside the caller's thread, so that it can neither fail nor block a request."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from dddk_django.concurrency.executors import get_atomic_connections
from dddk_django.concurrency.thread_pools import ElasticThreadPool

logger = logging.getLogger("dddk_django")


class BackgroundWorker:
    """One thread that runs jobs in order and logs their errors."""

    def __init__(self, name: str) -> None:
        self._pool, self._lock = ElasticThreadPool(name, 1), threading.Lock()
        self._last_job: Future[None] | None = None

    def run_job(self, job: Callable[[], object], timeout: float = 0) -> Future[None] | None:
        """Start `job`. Wait up to `timeout` seconds for it, unless an earlier job still runs."""
        if get_atomic_connections():  # Another thread could not see this transaction's rows.
            return _run_and_log(job)  # type: ignore[func-returns-value]
        with self._lock:
            is_idle = self._last_job is None or self._last_job.done()
            self._last_job = future = self._pool.submit(_run_and_log, job)
        wait([future], timeout if is_idle else 0)
        return future

    def wait_until_idle(self) -> None:
        if self._last_job:
            self._last_job.result()


def _run_and_log(job: Callable[[], object]) -> None:
    try:
        job()
    except Exception:
        logger.exception("Could not update the knowledge index. Run `manage.py dddk_index`.")


# Separate threads, so that neither a full update nor a slow endpoint delays a saved row.
build_worker = BackgroundWorker("dddk-index")
row_worker = BackgroundWorker("dddk-index-rows")
embedding_worker = BackgroundWorker("dddk-embeddings")
