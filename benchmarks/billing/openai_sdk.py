"""An append-only tool loop on the openai SDK."""

import inspect
import json
from collections.abc import Awaitable, Callable
from typing import Any

from openai import AsyncOpenAI

from benchmarks.harness.workload import SYSTEM_PROMPT


async def start_conversation(model: str, tool: Any) -> Callable[[str], Awaitable[str]]:
    client = AsyncOpenAI()
    types = {str: "string", int: "integer"}
    parameters = inspect.signature(tool).parameters
    properties = {name: {"type": types[item.annotation]} for name, item in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    definition = {"name": tool.__name__, "description": tool.__doc__, "parameters": schema}
    tools: Any = [{"type": "function", **definition}]
    items: list[Any] = [{"role": "developer", "content": SYSTEM_PROMPT}]

    async def send_message(text: str) -> str:
        items.append({"role": "user", "content": text})
        while True:
            response = await client.responses.create(model=model, input=items, tools=tools)
            items.extend(item.model_dump(exclude_none=True) for item in response.output)
            if not (calls := [item for item in response.output if item.type == "function_call"]):
                return response.output_text
            for call in calls:
                result = {"call_id": call.call_id, "output": tool(**json.loads(call.arguments))}
                items.append({"type": "function_call_output", **result})

    return send_message
