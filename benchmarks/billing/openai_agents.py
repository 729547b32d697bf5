"""openai-agents with its defaults, and its SQLite session as the history."""

from collections.abc import Awaitable, Callable
from typing import Any

from agents import Agent, Runner, SQLiteSession, function_tool

from benchmarks.harness.workload import SYSTEM_PROMPT


async def start_conversation(model: str, tool: Any) -> Callable[[str], Awaitable[str]]:
    tools: Any = [function_tool(tool)]
    agent = Agent(name="support", instructions=SYSTEM_PROMPT, model=model, tools=tools)
    session = SQLiteSession("conversation")

    async def send_message(text: str) -> str:
        return str((await Runner.run(agent, text, session=session)).final_output)

    return send_message
