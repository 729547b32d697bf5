"""Measure the CPU time of each user operation, at a typical size and at ten or more times that."""

import asyncio
import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp
import psutil

from benchmarks.harness.clients import WidgetClient
from benchmarks.harness.load import get_cpu_seconds
from benchmarks.harness.processes import PROJECT_ROOT, build_environment, serve_model
from benchmarks.harness.report import print_table
from benchmarks.servers import OWN_TARGET, TARGETS, run_target
from tests.services import find_free_port

type Step = Callable[[WidgetClient], Awaitable[int]]
"""Performs one operation as a client and returns the number of characters received."""
REPORT_RATE = 500


async def count_run_characters(client: WidgetClient, frame: dict[str, Any]) -> int:
    return sum([len(text) async for text in client.stream_run(frame)])


def build_message_step(text: str) -> Step:
    return lambda client: count_run_characters(client, {"type": "say", "text": text})


async def reopen_socket(client: WidgetClient) -> int:
    await client.ws.close()
    return len(await client.open_socket())


def select_option(client: WidgetClient) -> Awaitable[int]:
    state = json.loads(client.last_frame)
    answer = {"session": state["session"], "turn": state["open"][0], "value": "g0"}
    return count_run_characters(client, {"type": "answer", **answer})


async def request_next_action(client: WidgetClient, frame: dict[str, Any]) -> int:
    await client.ws.send_json(frame | {"url": client.url, "tab": "one"})
    size = 0
    while '"effects"' not in (text := await client.ws.receive_str()):
        size += len(text)
    client.last_frame = text
    return size + len(text)


def build_page_step(element_count: int) -> Step:
    lines = "\n".join(f'[{n}] button "Add gift {n} to the cart"' for n in range(element_count))

    def report_action(client: WidgetClient) -> Awaitable[int]:
        action = json.loads(client.last_frame)["effects"][0]["detail"]
        report = {"report": {"outcome": "done", "changed": True}, "page": "p", "title": "Shop"}
        wait = {"session": action["session"], "turn": action["turn"]}
        return request_next_action(client, {"type": "page", "text": lines, **report, **wait})

    return report_action


def start_task(client: WidgetClient) -> Awaitable[int]:
    return request_next_action(client, {"type": "say", "id": "task", "text": "Find a gift"})


async def measure_steps(
    port: int, pid: int, client_count: int, steps: list[Step], **query: Any
) -> list[float]:
    """Return the mean CPU ms and kB of the last of `steps`, run concurrently by each client."""
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
    ) as http:
        clients = [WidgetClient(http, port) for _ in range(client_count)]
        for client in clients:
            client.query = query
            await client.connect()
        for step in steps:
            cpu_before = get_cpu_seconds(server := psutil.Process(pid))
            sizes = await asyncio.wait_for(asyncio.gather(*map(step, clients)), 120)
        return [
            (get_cpu_seconds(server) - cpu_before) * 1000 / client_count,
            sum(sizes) / client_count / 1000,
        ]


def measure_socket_operations(model_port: int) -> list[list[Any]]:
    rows = []
    with run_target(TARGETS[OWN_TARGET], model_port) as (port, pid):

        def add_row(label: str, steps: list[Step], client_count: int = 50, **query: Any) -> None:
            metrics = asyncio.run(measure_steps(port, pid, client_count, steps, **query))
            rows.append([label, *metrics])

        with serve_model(model_port, 0):
            for turn_count in (20, 200, 2000):
                label = f"Opening a session of {turn_count:,} turns"
                add_row(label, [reopen_socket], client_count=20, turns=turn_count)
            for turn_count in (20, 200, 2000):
                label = f"A turn in a session of {turn_count:,}"
                add_row(label, [build_message_step("Where?")], client_count=20, turns=turn_count)
            for node_count in (5, 200):
                steps = [build_message_step(f"surface {node_count}")]
                add_row(f"Showing a surface of {node_count} nodes", steps, agent="picker")
                add_row("A selection in it, and the reply", [*steps, select_option], agent="picker")
            for element_count in (40, 400):
                steps = [start_task, *[build_page_step(element_count)] * 3]
                add_row(f"A WebAgent step on {element_count} elements", steps, agent="web")
        with serve_model(model_port, REPORT_RATE):
            for length in (400, 4000):
                label = f"A reply of {length:,} tokens, with tables and code, at {REPORT_RATE}/s"
                add_row(label, [build_message_step(f"report {length}")], client_count=20)
            for length in (400, 4000):
                label = f"A reply of {length:,} tokens in one paragraph, at {REPORT_RATE}/s"
                add_row(label, [build_message_step(f"paragraph {length}")], client_count=20)
    return rows


def measure_python_api(model_port: int) -> list[list[Any]]:
    command = [sys.executable, "-m", "benchmarks.harness.in_process"]
    with serve_model(model_port, 0), tempfile.TemporaryDirectory() as working_directory:
        output = subprocess.check_output(
            command, cwd=working_directory, env=build_environment(model_port)
        )
    return [[name, ms, ""] for name, ms in json.loads(output).items()]


def measure_startup_ms(*arguments: str) -> float:
    def measure_process() -> float:
        cpu_before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [sys.executable, *arguments], cwd=PROJECT_ROOT, check=True, capture_output=True
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(cpu_before[:2])

    return min(measure_process() for _ in range(5)) * 1000


def main() -> None:
    port, interpreter_ms = find_free_port(), measure_startup_ms("-c", "pass")
    rows = [*measure_python_api(port), *measure_socket_operations(port)]
    for label, arguments, baseline_ms in [
        ("`import dddk_django`", ["-c", "import dddk_django"], interpreter_ms),
        ("The demo's `manage.py check`", ["manage.py", "check"], 0),
        ("Of which importing daphne", ["-c", "import daphne.server"], interpreter_ms),
    ]:
        rows.append([label, measure_startup_ms(*arguments) - baseline_ms, ""])
    print_table(["", "CPU, ms", "Sent, kB"], rows)


if __name__ == "__main__":
    main()
