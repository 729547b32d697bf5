"""Lets synchronous code iterate over an async generator inside its own transaction.

`async_to_sync` would create an event loop, and so an HTTP client, for each call, and it closes
a generator after one item. Here one shared loop runs the generator, and the calling thread runs
the generator's synchronous work while it waits for the next item.
"""

import asyncio
import sys
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing

from asgiref.sync import ThreadSensitiveContext

from dddk_django.concurrency.event_loop_thread import EventLoopThread
from dddk_django.concurrency.tasks import get_running_loop_or_none
from dddk_django.concurrency.thread_pools import ExecutorJob, QueueExecutor
from dddk_django.errors import DddkError


async def _close_generators() -> None:
    await asyncio.get_running_loop().shutdown_asyncgens()


# The relay has a separate thread, so that an async tool which blocks this one cannot delay it.
_loop_thread = EventLoopThread(_close_generators, "dddk-loop")


def iterate_sync[T](items: AsyncGenerator[T]) -> Generator[T]:
    loop, executor = _loop_thread.get_loop(), QueueExecutor()
    if get_running_loop_or_none() is loop:
        raise DddkError("An async tool must use the async methods: aask, astream_ask, aresume.")
    tasks: list[asyncio.Task[None]] = []

    async def produce_items() -> None:
        async with ThreadSensitiveContext(executor=executor), aclosing(items):
            async for item in items:
                executor.queue.put(item)

    def start_producer() -> None:
        tasks.append(loop.create_task(produce_items()))
        tasks[0].add_done_callback(executor.queue.put)

    def consume_queue() -> Generator[T]:
        while not isinstance(item := executor.queue.get(), asyncio.Task):
            if isinstance(item, ExecutorJob):
                item.run_function()
            else:
                yield item

    loop.call_soon_threadsafe(start_producer)
    try:
        yield from consume_queue()
    except BaseException:
        # The caller stopped iterating. The generator's cleanup still needs this thread.
        if loop.is_running() and not sys.is_finalizing():
            loop.call_soon_threadsafe(lambda: tasks[0].cancel())
            list(consume_queue())
        raise
    tasks[0].result()
