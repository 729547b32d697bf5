"""A conventional streaming tool loop on the openai SDK, shared by several peers."""

import json
from collections.abc import AsyncIterator
from typing import Any

from openai import AsyncOpenAI

from benchmarks.harness.workload import MODEL, SYSTEM_PROMPT, TOOLS, lookup_order

MAX_ROUNDS = 5
client = AsyncOpenAI()


async def stream_turn(messages: list[Any]) -> AsyncIterator[str]:
    """Yield the reply's tokens, appending the assistant and tool messages to `messages`."""
    for _ in range(MAX_ROUNDS):
        text = ""
        calls: dict[int, dict[str, Any]] = {}
        stream = await client.chat.completions.create(
            model=MODEL,
            messages=[{"role": "system", "content": SYSTEM_PROMPT}, *messages],
            tools=TOOLS,
            stream=True,
        )
        async for chunk in stream:
            if not chunk.choices:
                continue
            delta = chunk.choices[0].delta
            if delta.content:
                text += delta.content
                yield delta.content
            for part in delta.tool_calls or []:
                assert part.function
                if part.id:
                    function = {"name": part.function.name, "arguments": ""}
                    calls[part.index] = {"id": part.id, "type": "function", "function": function}
                calls[part.index]["function"]["arguments"] += part.function.arguments or ""
        if not calls:
            messages.append({"role": "assistant", "content": text})
            return
        messages.append({"role": "assistant", "tool_calls": list(calls.values())})
        for call in calls.values():
            result = lookup_order(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
