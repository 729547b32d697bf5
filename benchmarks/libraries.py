"""Compare the CPU time per turn of `astream_ask` with that of libraries that store nothing."""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict

from benchmarks.harness import venvs
from benchmarks.harness.processes import build_environment, serve_model
from benchmarks.harness.report import get_medians, print_table
from tests.services import find_free_port

BASELINE = "openai_sdk"
TARGET_RATIO = 0.7
# Maps a module of harness/libraries to the virtual environment that it runs in.
LIBRARIES = frozendict(
    {
        "dddk": None,
        BASELINE: "channels",
        "openai_agents": "openai_agents",
        "pydantic_ai_agent": "pydantic_ai",
    }
)


def measure_library(name: str, port: int) -> dict[str, float]:
    interpreter = venvs.get_interpreter(LIBRARIES[name])
    command = [interpreter, "-m", "benchmarks.harness.libraries.timer", name]
    with tempfile.TemporaryDirectory() as working_directory:
        output = subprocess.check_output(
            command, cwd=working_directory, env=build_environment(port), timeout=300
        )
    return dict(json.loads(output.splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--repeat", type=int, default=3)
    args, port = parser.parse_args(), find_free_port()
    runs: dict[str, list[dict[str, float]]] = defaultdict(list)
    with serve_model(port, 0):
        for _ in range(args.repeat):
            for name in dict.fromkeys([*args.libraries, BASELINE]):
                runs[name].append(measure_library(name, port))
    baseline = get_medians(runs[BASELINE])
    rows = []
    for name, repeats in runs.items():
        row: list[object] = [name]
        for key, cpu_ms in get_medians(repeats).items():
            row += [cpu_ms, cpu_ms / baseline[key]]
        rows.append(row)
    print_table(["", "First turn, ms", "/ bare SDK", "After 20 messages, ms", "/ bare SDK"], rows)
    print(f"The target for dddk is {TARGET_RATIO} of the bare SDK loop, or less.\n")


if __name__ == "__main__":
    main()
