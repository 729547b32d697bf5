"""Print the CPU ms per call of the Python API as JSON, for `benchmarks.wide`."""

import asyncio
import json
import time
from collections.abc import Callable
from functools import partial

from benchmarks.harness import workload
from benchmarks.harness.site import PAGE, lookup_order, support
from dddk_django import TaskAgent

responses_agent = TaskAgent(
    system_prompt=workload.SYSTEM_PROMPT, llm="responses", tools=[lookup_order]
)
looping_agent = TaskAgent(
    system_prompt=workload.SYSTEM_PROMPT, tools=[workload.lookup_order], max_tool_rounds=1000
)


def measure_cpu_ms(function: Callable[[], object], repeat_count: int = 60) -> float:
    for _ in range(min(5, repeat_count)):
        function()
    start = time.process_time()
    for _ in range(repeat_count):
        function()
    return (time.process_time() - start) * 1000 / repeat_count


def main() -> None:
    question = workload.QUESTION
    with asyncio.Runner() as runner:
        metrics = {
            "`aask`": measure_cpu_ms(lambda: runner.run(support.aask(question))),
            "`aask` on the Responses API": measure_cpu_ms(
                lambda: runner.run(responses_agent.aask(question))
            ),
            "`ask`": measure_cpu_ms(lambda: support.ask(question)),
            "`stream_ask`": measure_cpu_ms(lambda: list(support.stream_ask(question))),
            "`{% dddk_widget %}`": measure_cpu_ms(PAGE.render, 2000),
        }
        for count in (28, 280):
            metrics[f"`ask` with {count} tool rounds"] = measure_cpu_ms(
                partial(looping_agent.ask, f"rounds {count}"), 280 // count
            )
    print(json.dumps(metrics))


if __name__ == "__main__":
    main()
