"""Send messages as one conversation of a library, and print the seconds of each turn as JSON.

A library's module has `start_conversation(model, tool)`, which returns an async `send(text)`.
"""

import asyncio
import importlib
import json
import sys
import time

from benchmarks.billing import workload


async def main(library_name: str, model: str, tool_name: str, *messages: str) -> None:
    library = importlib.import_module(f"benchmarks.billing.{library_name}")
    send_message = await library.start_conversation(model, getattr(workload, tool_name))
    durations = []
    for message in messages:
        start_time = time.monotonic()
        if not await send_message(message):
            raise RuntimeError(f"{library_name} did not answer {message!r}.")
        durations.append(time.monotonic() - start_time)
    print(json.dumps(durations))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
