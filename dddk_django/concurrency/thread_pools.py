"""Executors whose threads are started on demand and release their database connections."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from django.db import connections

logger = logging.getLogger("dddk_django")
IDLE_SECONDS = 1.0


@dataclass(slots=True)
class ExecutorJob:
    future: Future[Any]
    function: Callable[[], Any]
    on_finish: Callable[[], None] | None = None
    """An `ElasticThreadPool` calls this once the job's thread is available again."""

    def run_function(self) -> None:
        if self.future.set_running_or_notify_cancel():
            try:
                self.future.set_result(self.function())
            except BaseException as error:
                self.future.set_exception(error)


class QueueExecutor(Executor):
    """Puts each job on `queue`, for the thread that reads it to run."""

    def __init__(self) -> None:
        self.queue: SimpleQueue[Any] = SimpleQueue()

    def submit[**P, T](self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        job = ExecutorJob(Future(), partial(fn, *args, **kwargs))
        self.enqueue_job(job)
        return job.future

    def enqueue_job(self, job: ExecutorJob) -> None:
        self.queue.put(job)


class ElasticThreadPool(QueueExecutor):
    """Up to `size` threads. An idle thread closes its database connections and exits.

    A ThreadPoolExecutor would either hold connections indefinitely or reconnect for every job.
    """

    def __init__(self, name: str, size: int) -> None:
        super().__init__()
        self.name, self.size = name, size
        self._thread_count = self._job_count = 0
        self._lock = threading.Lock()

    def enqueue_job(self, job: ExecutorJob) -> None:
        with self._lock:
            self._job_count += 1
            if self._thread_count < min(self.size, self._job_count):
                self._thread_count += 1
                threading.Thread(target=self._run_worker, name=self.name, daemon=True).start()
        super().enqueue_job(job)

    def _run_worker(self) -> None:
        while self._run_next_job():
            pass
        connections.close_all()

    def _run_next_job(self) -> bool:
        try:
            job = self.queue.get(timeout=IDLE_SECONDS)
        except Empty:
            with self._lock:
                is_needed = self._thread_count <= self._job_count
                self._thread_count -= not is_needed
                return is_needed
        job.run_function()
        try:
            _release_connections()
        except Exception:
            logger.exception("Could not close a database connection.")
        with self._lock:
            self._job_count -= 1
        if job.on_finish:
            job.on_finish()
        return True


def _release_connections() -> None:
    """Close connections that may be broken, and return pooled ones to Django's pool."""
    for connection in connections.all(initialized_only=True):
        if connection.errors_occurred or connection.settings_dict["OPTIONS"].get("pool"):
            connection.close()
