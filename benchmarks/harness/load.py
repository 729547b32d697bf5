"""Run concurrent conversations against one server and measure it."""

import asyncio
import statistics
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import aiohttp
import psutil

from benchmarks.harness.clients import Client, DirectClient
from benchmarks.harness.processes import serve_model
from benchmarks.harness.workload import FIRST_WORD, LAST_WORD

type Metrics = dict[str, float]
TIMEOUT_SECONDS = 240


@dataclass(frozen=True)
class Scenario:
    token_rate: float  # Reply tokens per second; 0 is unpaced.
    conversation_count: int
    turn_count: int  # 0 keeps the connections idle and measures memory.
    ramp_s: float = 0  # Conversations start evenly over this period.


WARM_UP = Scenario(0, 10, 4)
SCENARIOS = frozendict(
    {
        "idle": Scenario(0, 1000, 0),
        "unpaced": Scenario(0, 20, 4),
        "paced": Scenario(50, 20, 3, ramp_s=1),
        "paced100": Scenario(50, 100, 1, ramp_s=4),
    }
)


def get_cpu_seconds(server: psutil.Process) -> float:
    return float(sum(server.cpu_times()[:2]))


async def measure_turn(client: Client) -> Metrics:
    start, is_complete, size = time.perf_counter(), False, 0
    arrivals: list[float] = []  # Arrival times, starting at the frame with `FIRST_WORD`.
    async for frame in client.stream_turn():
        size += len(frame)
        if arrivals or FIRST_WORD in frame:
            arrivals.append(time.perf_counter() - start)
        is_complete = is_complete or LAST_WORD in frame
    if not (arrivals and is_complete):
        raise RuntimeError(f"The reply lacks {FIRST_WORD!r} or {LAST_WORD!r}.")
    gap = max((later - earlier for earlier, later in pairwise(arrivals)), default=0)
    return {"ttft": arrivals[0], "gap": gap, "frames": len(arrivals), "size": size}


async def run_conversation(client: Client, turn_count: int, delay: float) -> list[Metrics]:
    await asyncio.sleep(delay)
    return [await measure_turn(client) for _ in range(turn_count)]


async def run_scenario(
    client_class: type[Client], port: int, pid: int, scenario: Scenario
) -> Metrics:
    server, client_count = psutil.Process(pid), scenario.conversation_count
    connector = aiohttp.TCPConnector(limit=0)
    jar = aiohttp.DummyCookieJar()  # Each client stores its own cookie.
    async with aiohttp.ClientSession(
        connector=connector, cookie_jar=jar, raise_for_status=True
    ) as http:
        clients = [client_class(http, port) for _ in range(client_count)]
        rss = server.memory_info().rss
        for client in clients:
            await client.connect()
        await asyncio.sleep(0.2)
        if not scenario.turn_count:
            rss_growth = server.memory_info().rss - rss
            return {
                "base_rss_mib": rss / 2**20,
                "rss_kib_per_connection": rss_growth / 1024 / client_count,
            }
        cpu_before, stagger = get_cpu_seconds(server), scenario.ramp_s / client_count
        conversations = (
            run_conversation(client, scenario.turn_count, index * stagger)
            for index, client in enumerate(clients)
        )
        turns = [turn for result in await asyncio.gather(*conversations) for turn in result]
        await asyncio.sleep(0.1)  # Include the server's work after the last frame.
        cpu_used = get_cpu_seconds(server) - cpu_before
    ttft_quantiles = statistics.quantiles(
        (turn["ttft"] for turn in turns), n=20, method="inclusive"
    )
    return {
        "cpu_ms_per_turn": cpu_used * 1000 / len(turns),
        "ttft_p50_ms": ttft_quantiles[9] * 1000,
        "ttft_p95_ms": ttft_quantiles[18] * 1000,
        "longest_gap_ms": statistics.median(turn["gap"] for turn in turns) * 1000,
        "frames": statistics.median(turn["frames"] for turn in turns),
        "kib": statistics.median(turn["size"] for turn in turns) / 1024,
    }


def run_with_timeout(coroutine: Coroutine[Any, Any, Metrics]) -> Metrics:
    return asyncio.run(asyncio.wait_for(coroutine, TIMEOUT_SECONDS))


def measure_direct_ttft_ms(scenario: Scenario, model_port: int) -> float:
    """Return the median ms to the first token when clients call the model directly."""
    with serve_model(model_port, scenario.token_rate) as pid:
        metrics = run_with_timeout(run_scenario(DirectClient, model_port, pid, scenario))
    return metrics["ttft_p50_ms"]
