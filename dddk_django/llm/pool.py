"""One HTTP connection pool for each event loop, closed when the loop ends."""

import asyncio
import atexit
import os
from collections.abc import AsyncGenerator
from contextlib import suppress

import aiohttp

CLOSE_TIMEOUT_SECONDS = 2
type _Pool = tuple[aiohttp.ClientSession, AsyncGenerator[None], int]
"""A session, the generator that closes it, and the id of the process that created it."""
_pools: dict[asyncio.AbstractEventLoop, _Pool] = {}


async def get_http_session() -> aiohttp.ClientSession:
    """Return the running loop's session, which is created on first use."""
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        for closed_loop in [other for other in list(_pools) if other.is_closed()]:
            _close_pool(closed_loop)
        session = aiohttp.ClientSession(
            # A connection limit would queue conversations without any error.
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=2**18,
        )
        finalizer = _close_on_shutdown(loop, session)
        _pools[loop] = session, finalizer, os.getpid()
        await anext(finalizer)
    return _pools[loop][0]


async def _close_on_shutdown(
    loop: asyncio.AbstractEventLoop, session: aiohttp.ClientSession
) -> AsyncGenerator[None]:
    """Close `session` when `asyncio.run` finalizes generators. A loop has no shutdown hook."""
    try:
        yield
    finally:
        _pools.pop(loop, None)
        await session.close()


def _close_pool(loop: asyncio.AbstractEventLoop) -> None:
    """Close the pool of a `loop` that does not finalize its generators, such as daphne's."""
    # aiohttp closes connections in a task, which only `loop` can run, in its own thread.
    with suppress(Exception):
        _, finalizer, _ = _pools.pop(loop)
        closing = finalizer.aclose()
        if loop.is_closed():
            closing.send(None)  # Completes in one step, without a task.
        elif loop.is_running():
            asyncio.run_coroutine_threadsafe(closing, loop).result(CLOSE_TIMEOUT_SECONDS)
        else:
            loop.run_until_complete(asyncio.wait_for(closing, CLOSE_TIMEOUT_SECONDS))


@atexit.register
def _close_all_pools() -> None:
    for loop, (_, _, process_id) in list(_pools.items()):
        # A forked child shares the parent's sockets, and has no thread to run its loops.
        if process_id == os.getpid():
            _close_pool(loop)
