"""Time a library module's `async run_turn(prepared)`. Its `prepare_input(history)` is untimed."""

import asyncio
import importlib
import json
import sys
import time
from types import ModuleType

from benchmarks.harness.workload import LAST_WORD, build_history

WARM_UP_TURNS = 5
TIMED_TURNS = 40


async def measure_turn_cpu_ms(library: ModuleType, history_length: int) -> float:
    durations = []
    for _ in range(WARM_UP_TURNS + TIMED_TURNS):
        prepared = await asyncio.to_thread(library.prepare_input, build_history(history_length))
        start = time.process_time()
        reply = await library.run_turn(prepared)
        durations.append(time.process_time() - start)
        if not reply.endswith(LAST_WORD):
            raise RuntimeError(f"The reply does not end with {LAST_WORD!r}.")
    return sum(durations[WARM_UP_TURNS:]) * 1000 / TIMED_TURNS


async def main(library: ModuleType) -> None:
    print(
        json.dumps(
            {
                f"cpu_ms_history_{length}": await measure_turn_cpu_ms(library, length)
                for length in (0, 20)
            }
        )
    )


if __name__ == "__main__":
    asyncio.run(main(importlib.import_module(f"benchmarks.harness.libraries.{sys.argv[1]}")))
