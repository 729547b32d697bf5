"""Run conversations while servers are killed, Redis and PostgreSQL restart and the model fails.

The seed determines the order of the faults, the messages and which model responses are corrupted.
"""

import argparse
import asyncio
import random
import signal
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.fault_injection.audit import audit_consistency
from benchmarks.fault_injection.clients import Conversation
from benchmarks.harness.report import print_table
from tests import services
from tests.llm.endpoint import DISCONNECT, HANG
from tests.production.browser import Browser
from tests.production.deployment import (
    DAPHNE,
    PUBSUB,
    SYNC_GUNICORN,
    UVICORN,
    Deployment,
    build_channel_layers,
    create_deployment,
)
from tests.production.model import run_fake_model

FAULTS = ("kill -9", "SIGTERM", "Redis restart", "PostgreSQL restart", "PostgreSQL crash", "drops")
CORRUPTION_RATE = 0.08
DRAIN_TIMEOUT = 150
RECYCLING_GUNICORN = f"{SYNC_GUNICORN} --workers 2 --max-requests 1000"
SERVERS = {
    "socket": (DAPHNE, DAPHNE, UVICORN),
    "http": (RECYCLING_GUNICORN, RECYCLING_GUNICORN),
    "mixed": (DAPHNE, UVICORN, SYNC_GUNICORN),
}
DEFAULT_CONVERSATIONS = {"socket": 200, "http": 60, "mixed": 60}


def build_response_corrupter(seed: int) -> Callable[[str, list[Any]], list[Any]]:
    attempts: Counter[str] = Counter()

    def corrupt_response(prompt: str, chunks: list[Any]) -> list[Any]:
        attempts[prompt] += 1
        rng = random.Random(f"{seed}/{prompt}/{attempts[prompt]}")
        if rng.random() >= CORRUPTION_RATE:
            return chunks
        return [*chunks[: rng.randrange(len(chunks) - 2)], rng.choice([DISCONNECT, HANG])]

    return corrupt_response


async def inject_fault(
    fault: str,
    rng: random.Random,
    site: Deployment,
    redis: services.Service,
    visitors: list[Conversation],
) -> None:
    server, downtime = rng.choice(site.servers), rng.uniform(0, 1.5)
    if fault == "drops":
        for tab in (tab for visitor in visitors for tab in visitor.tabs):
            if rng.random() < 0.5 and tab.socket:
                tab.socket.transport.abort()
        return
    service, signal_number = {
        "kill -9": (server, signal.SIGKILL),
        "SIGTERM": (server, signal.SIGTERM),
        "Redis restart": (redis, signal.SIGKILL),
        "PostgreSQL restart": (site.postgres, signal.SIGINT),
        "PostgreSQL crash": (site.postgres, signal.SIGQUIT),
    }[fault]
    await asyncio.to_thread(service.restart_process, signal_number, downtime)


async def run_trial(
    *,
    seed: int,
    conversations: int,
    rounds: int,
    interval: float,
    lease: float,
    transport: str = "socket",
    log: Path | None = None,
) -> tuple[dict[str, int], dict[str, int]]:
    """Inject each fault once per round, `interval` seconds apart. Return the audit's counts.

    With the `transport` "http" there is no channel layer. With "mixed", every third visitor uses
    HTTP on all servers, and the others use the ASGI servers' WebSockets.
    """
    rng, stop_event = random.Random(seed), asyncio.Event()
    limits = {"MESSAGES_PER_MINUTE": 10**6, "ANONYMOUS_MESSAGES_PER_MINUTE": 10**6}
    dddk = {"LEASE_SECONDS": lease, "LIMITS": limits}
    async with run_fake_model() as model:
        model.chunk_interval, model.inject_fault = 0.05, build_response_corrupter(seed)
        with (
            services.run_postgres() as postgres,
            services.run_redis() as redis,
            create_deployment(
                postgres,
                model,
                dddk=dddk,
                LLM_TIMEOUT=lease / 2,
                CHANNEL_LAYERS={} if transport == "http" else build_channel_layers(PUBSUB, redis),
            ) as site,
        ):
            urls = [server.url for server in site.start_servers(*SERVERS[transport])]
            socket_urls = urls[:2] if transport == "mixed" else urls
            visitors = []
            for number in range(conversations):
                user = f"member{number}" if number % 2 else None
                browser = await Browser.open_site(rng.choice(urls), user=user)
                uses_http = transport == "http" or (transport == "mixed" and number % 3 == 0)
                own_urls = urls if uses_http else socket_urls
                visitors.append(Conversation(number, seed, browser, own_urls, uses_http=uses_http))
            tasks = [asyncio.create_task(visitor.send_messages(stop_event)) for visitor in visitors]
            for _ in range(rounds):
                for fault in rng.sample(FAULTS, len(FAULTS)):
                    await asyncio.sleep(interval)
                    print(fault, file=sys.stderr)
                    await inject_fault(fault, rng, site, redis, visitors)
            stop_event.set()
            done, pending = await asyncio.wait(tasks, timeout=DRAIN_TIMEOUT)
            if log:
                log.write_text(site.logs)
            for task in pending:
                task.cancel()
            for task in done:
                task.result()
            return audit_consistency(site, visitors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--conversations", type=int, help=f"default: {DEFAULT_CONVERSATIONS}")
    parser.add_argument("--transports", nargs="+", choices=SERVERS, default=["socket", "http"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--interval", type=float, default=3, help="seconds between faults")
    parser.add_argument("--lease", type=float, default=10, help="LEASE_SECONDS")
    parser.add_argument("--log", type=Path, help="a file for the servers' output")
    options, results = vars(parser.parse_args()), {}
    for transport in options.pop("transports"):
        count = options["conversations"] or DEFAULT_CONVERSATIONS[transport]
        trial = run_trial(**options | {"transport": transport, "conversations": count})
        results[transport] = asyncio.run(trial)
    columns = [activity | violations for violations, activity in results.values()]
    rows = [[name, *(f"{column[name]:,}" for column in columns)] for name in columns[0]]
    print_table(["", *results], rows)
    return int(any(any(violations.values()) for violations, _activity in results.values()))


if __name__ == "__main__":
    sys.exit(main())
