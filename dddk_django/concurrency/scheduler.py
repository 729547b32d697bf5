"""Shares threads among the types and owners of host code."""

import asyncio
import sys
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from dddk_django.concurrency.thread_pools import ElasticThreadPool, ExecutorJob

MAX_THREADS_PER_OWNER = 4


class FairScheduler:
    """Shares `capacity` threads so that jobs that never return cannot starve other jobs.

    A job starts only while its type has fewer threads than remain free, so one type gets at most
    half of `capacity`, a second type half of the rest, and so on. A type with no thread always gets
    one, so the thread count is at most `capacity` plus the number of types.
    """

    def __init__(self, name: str, capacity: int) -> None:
        self.pool, self._free_count = ElasticThreadPool(name, sys.maxsize), capacity
        self._type_counts, self._owner_counts = Counter[str](), Counter[str]()
        self._queues: dict[str, dict[Future[Any], tuple[ExecutorJob, str, ElasticThreadPool]]] = {}
        self._lock = threading.RLock()

    def schedule_job(
        self, job: ExecutorJob, job_type: str, owner: str, pool: ElasticThreadPool
    ) -> None:
        with self._lock:
            queue = self._queues.setdefault(job_type, {})
            queue[job.future] = job, owner, pool
            self._start_jobs(job_type)
        job.future.add_done_callback(partial(self._remove_queued_job, job_type))

    def count_thread(self, job_type: str, owner: str, increment: int) -> None:
        """Add `increment` to the threads of `job_type` and `owner`, and start what now fits."""
        with self._lock:
            self._free_count -= increment
            self._type_counts += Counter({job_type: increment})  # `+=` removes zero counts.
            self._owner_counts += Counter({owner: increment} if owner else {})
            if increment < 0:
                for queued_type in sorted(self._queues, key=self._type_counts.__getitem__):
                    self._start_jobs(queued_type)

    def _remove_queued_job(self, job_type: str, future: Future[Any]) -> None:
        with self._lock:
            self._queues.get(job_type, {}).pop(future, None)

    def _start_jobs(self, job_type: str) -> None:
        queue = self._queues[job_type]
        while self._type_counts[job_type] < max(self._free_count, 1):
            for job, owner, pool in queue.values():  # noqa: B007
                if self._owner_counts[owner] < MAX_THREADS_PER_OWNER:
                    del queue[job.future]
                    break
            else:
                break
            self.count_thread(job_type, owner, 1)
            job.on_finish = partial(self.count_thread, job_type, owner, -1)
            pool.enqueue_job(job)
        if not queue:
            del self._queues[job_type]


@dataclass(frozen=True)
class HostExecutor(Executor):
    """Submits jobs to `scheduler` as `job_type`. An empty `owner` has no per-owner limit."""

    scheduler: FairScheduler
    job_type: str = ""
    owner: str = ""
    pool: ElasticThreadPool | None = None
    """Supplies the threads in place of the scheduler's own pool."""

    def submit[**P, T](self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        job = ExecutorJob(Future(), partial(fn, *args, **kwargs))
        self.scheduler.schedule_job(
            job, self.job_type, self.owner, self.pool or self.scheduler.pool
        )
        return job.future

    def count_thread(self, increment: int) -> None:
        self.scheduler.count_thread(self.job_type, self.owner, increment)

    def count_thread_until_done(self, task: asyncio.Task[Any]) -> None:
        """Count the thread of an abandoned async call, which may hang in `sync_to_async`."""
        self.count_thread(1)
        task.add_done_callback(lambda task: self.count_thread(-1))
