"""pydantic-ai with its defaults, and `all_messages()` as the history."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_ai import Agent

from benchmarks.harness.workload import SYSTEM_PROMPT


async def start_conversation(model: str, tool: Any) -> Callable[[str], Awaitable[str]]:
    agent = Agent(f"openai:{model}", instructions=SYSTEM_PROMPT, tools=[tool])
    history: list[Any] = []

    async def send_message(text: str) -> str:
        result = await agent.run(text, message_history=history)
        history[:] = result.all_messages()
        return str(result.output)

    return send_message
