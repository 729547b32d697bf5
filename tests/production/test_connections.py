"""The number of database connections, as reported by pg_stat_activity."""

import asyncio
import json
import resource
import secrets
from contextlib import AsyncExitStack

import pytest

from tests.client import wait_until
from tests.production.browser import Browser
from tests.production.deployment import DAPHNE

DATABASE_THREADS, TOOL_THREADS, POOL_SIZE = 4, 32, 6
CASES = {
    "defaults": (1_000, {}),
    "CONN_MAX_AGE": (100, {"CONN_MAX_AGE": 600}),
    "pool": (100, {"OPTIONS": {"pool": {"min_size": 1, "max_size": POOL_SIZE}}}),
}


async def wait_for_text(socket, text):
    while text not in await socket.recv():
        pass


@pytest.mark.timeout(500)
@pytest.mark.parametrize("case", CASES)
async def test_connections_are_bounded_and_released_during_model_calls(
    deployment_factory, model_server, case
):
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 10_000), hard_limit))
    socket_count, database = CASES[case]
    site, gate = (
        deployment_factory(database=database, dddk={"LEASE_SECONDS": 600}),
        secrets.token_hex(4),
    )
    [server] = site.start_servers(DAPHNE, LLM_TIMEOUT=400)
    # Create the sessions without HTTP requests, so that only sockets open connections.
    browsers = await asyncio.to_thread(site.create_browsers, socket_count)
    peak_count, initial_held_count, semaphore = 0, model_server.held_count, asyncio.Semaphore(60)

    def count_connections(condition="true"):
        nonlocal peak_count
        query = f"SELECT count(*) FROM pg_stat_activity WHERE datname = %s AND {condition}"
        [[connection_count]] = site.execute_sql(query, site.name, database="postgres")
        peak_count = max(peak_count, connection_count)
        return connection_count

    async def start_held_run(browser: Browser):
        async with semaphore:
            socket = await stack.enter_async_context(
                browser.connect_socket(server.url, ping_interval=None)
            )
            await socket.send(json.dumps({"type": "say", "id": "a", "text": f"hold {gate}"}))
            await wait_for_text(socket, "First half")
        return socket

    async def gather_while_sampling(coroutines):
        task = asyncio.gather(*coroutines)
        while not (await asyncio.wait([task], timeout=0.2))[0]:
            await asyncio.to_thread(count_connections)
        return task.result()

    async with AsyncExitStack() as stack:
        sockets = await gather_while_sampling(map(start_held_run, browsers))
        await wait_until(lambda: model_server.held_count - initial_held_count == socket_count)
        # A pool keeps idle connections open. If runs held them, 100 runs could not be waiting.
        await wait_until(
            lambda: not count_connections("state <> 'idle'" if case == "pool" else "true")
        )
        model_server.gates[gate].set()
        await gather_while_sampling(wait_for_text(socket, '"busy":false') for socket in sockets)
        for socket in sockets:
            socket.transport.abort()
    assert site.execute_sql("SELECT count(*) FROM dddk_django_turn WHERE text LIKE '%Done%'") == [
        (socket_count,)
    ]
    print(f"At most {peak_count} connections.")
    # A thread that has just exited may still be closing its connection.
    assert 0 < peak_count <= (POOL_SIZE if case == "pool" else DATABASE_THREADS + TOOL_THREADS + 4)
