"""Compare the widget's WebSocket endpoint with Chainlit and a plain Channels consumer."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, product, takewhile

from benchmarks.harness import clients, venvs
from benchmarks.harness.load import (
    SCENARIOS,
    WARM_UP,
    Metrics,
    Scenario,
    measure_direct_ttft_ms,
    run_scenario,
    run_with_timeout,
)
from benchmarks.harness.processes import PROJECT_ROOT, build_environment, run_server, serve_model
from benchmarks.harness.report import get_medians, print_table
from tests.services import find_free_port

OWN_TARGET = "dddk_django"
DAPHNE_ARGUMENTS = ["-m", "daphne", "-b", "127.0.0.1", "-p", "{port}"]
CHAINLIT_APP = str(PROJECT_ROOT / "benchmarks/harness/peers/chainlit_app.py")
CHAINLIT_ARGUMENTS = ["-m", "chainlit", "run", CHAINLIT_APP]
CAPACITY_STEPS = (50, 100, 150, 200, 250, 300, 400, 600, 800)
MAX_ADDED_TTFT_MS = 100
# A title, a scenario, a metric and the target. A target is a ratio unless it has a unit.
REPORT_ROWS = [
    ("CPU per turn at 50 tokens/s, ms", "paced", "cpu_ms_per_turn", "<= 0.33"),
    ("The same, 100 conversations", "paced100", "cpu_ms_per_turn", "<= 0.33"),
    ("CPU per turn, unpaced, ms", "unpaced", "cpu_ms_per_turn", "<= 0.33"),
    ("Added time to first token, p95 of 100, ms", "paced100", "added_ttft_p95_ms", ""),
    ("Conversations with that p95 under 100 ms", "capacity", "conversations", ">= 3"),
    ("Longest gap between frames of text, ms", "paced", "longest_gap_ms", "<= 100 ms"),
    ("Memory per idle socket, KiB", "idle", "rss_kib_per_connection", "<= 40 KiB"),
]


@dataclass(frozen=True)
class Target:
    venv: str | None
    client_class: type[clients.Client]
    arguments: list[str]


TARGETS = {
    OWN_TARGET: Target(
        None, clients.WidgetClient, [*DAPHNE_ARGUMENTS, "benchmarks.harness.site:application"]
    ),
    "Chainlit": Target(
        "chainlit",
        clients.ChainlitClient,
        [*CHAINLIT_ARGUMENTS, "--headless", "--host", "127.0.0.1", "--port", "{port}"],
    ),
    "Channels": Target(
        "channels",
        clients.WebSocketClient,
        [*DAPHNE_ARGUMENTS, "benchmarks.harness.peers.channels_plain:application"],
    ),
}


@contextmanager
def run_target(target: Target, model_port: int, **env: str) -> Iterator[tuple[int, int]]:
    """Start and warm up a server for `target`, and yield its port and pid."""
    port = find_free_port()
    command = [
        venvs.get_interpreter(target.venv),
        *(argument.format(port=port) for argument in target.arguments),
    ]
    with run_server(command, port, build_environment(model_port) | env) as pid:
        with serve_model(model_port, 0):
            run_with_timeout(run_scenario(target.client_class, port, pid, WARM_UP))
        yield port, pid


class RunningServer:
    def __init__(
        self, target: Target, port: int, pid: int, model_port: int, direct_ms: float
    ) -> None:
        self._run_scenario = partial(run_scenario, target.client_class, port, pid)
        self._model_port, self._direct_ms = model_port, direct_ms
        self._results: dict[Scenario, Metrics] = {}

    def measure_scenario(self, scenario: Scenario) -> Metrics:
        """Run `scenario`, unless this server has already run it."""
        if scenario not in self._results:
            with serve_model(self._model_port, scenario.token_rate):
                metrics = run_with_timeout(self._run_scenario(scenario))
            added_ms = metrics.get("ttft_p95_ms", 0) - self._direct_ms
            self._results[scenario] = metrics | {"added_ttft_p95_ms": added_ms}
        return self._results[scenario]

    def measure_capacity(self, steps: list[int]) -> Metrics:
        """Search `steps` up or down from the scenario "paced100"."""
        base = SCENARIOS["paced100"]

        def is_within_limit(count: int) -> bool:
            metrics = self.measure_scenario(replace(base, conversation_count=count))
            return metrics["added_ttft_p95_ms"] < MAX_ADDED_TTFT_MS

        if is_within_limit(count := base.conversation_count):
            larger_counts = sorted(step for step in steps if step > count)
            return {"conversations": max(takewhile(is_within_limit, larger_counts), default=count)}
        smaller_counts = sorted((step for step in steps if step < count), reverse=True)
        return {"conversations": next(filter(is_within_limit, smaller_counts), 0)}


def measure_scenarios(
    args: argparse.Namespace, scenarios: list[str], model_port: int, direct_ms: float
) -> Iterator[tuple[str, str, Metrics]]:
    """Start one server for each target, and interleave them so that noise affects all equally."""
    with ExitStack() as stack:
        servers = {}
        for name in args.targets:
            port, pid = stack.enter_context(run_target(TARGETS[name], model_port))
            servers[name] = RunningServer(TARGETS[name], port, pid, model_port, direct_ms)
        for scenario, (name, server) in product(scenarios, servers.items()):
            if scenario == "capacity":
                yield scenario, name, server.measure_capacity(args.capacity_steps)
            else:
                yield scenario, name, server.measure_scenario(SCENARIOS[scenario])


def main() -> None:
    scenarios = [*SCENARIOS, "capacity"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--scenarios", nargs="+", choices=scenarios, default=scenarios)
    parser.add_argument("--capacity-steps", nargs="+", type=int, default=CAPACITY_STEPS)
    parser.add_argument("--repeat", type=int, default=3)
    args, model_port = parser.parse_args(), find_free_port()
    direct_ms = measure_direct_ttft_ms(SCENARIOS["paced"], model_port)
    runs: dict[tuple[str, str], list[Metrics]] = defaultdict(list)
    for _ in range(args.repeat):
        # Memory is measured in servers of its own, whose heap no other scenario has grown.
        for _is_idle, group in groupby(args.scenarios, key=lambda name: name == "idle"):
            for scenario, name, metrics in measure_scenarios(args, [*group], model_port, direct_ms):
                runs[scenario, name].append(metrics)
                rounded = {key: round(value, 1) for key, value in metrics.items()}
                print(scenario, name, rounded, file=sys.stderr)
    rows = []
    for title, scenario, key, goal in REPORT_ROWS:
        if scenario in args.scenarios:
            values = {name: get_medians(runs[scenario, name])[key] for name in args.targets}
            peers = [value for name, value in values.items() if name != OWN_TARGET]
            best = (max if scenario == "capacity" else min)(peers, default=0)
            ratio = values[OWN_TARGET] / best if best and OWN_TARGET in values else ""
            rows.append([title, *values.values(), ratio, goal])
    print_table(["", *args.targets, "Ours / best peer", "Target"], rows)


if __name__ == "__main__":
    main()
