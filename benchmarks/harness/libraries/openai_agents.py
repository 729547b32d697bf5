"""openai-agents on Chat Completions, with tracing off."""

from typing import Any

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

from benchmarks.harness.workload import MODEL, QUESTION, SYSTEM_PROMPT, Message, lookup_order

set_tracing_disabled(True)
agent = Agent(
    name="support",
    instructions=SYSTEM_PROMPT,
    model=OpenAIChatCompletionsModel(MODEL, AsyncOpenAI()),
    tools=[function_tool(lookup_order)],
)


def prepare_input(history: list[Message]) -> list[Any]:
    return [*history, {"role": "user", "content": QUESTION}]


async def run_turn(items: list[Any]) -> str:
    text = ""
    async for event in Runner.run_streamed(agent, items).stream_events():
        if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
            text += event.data.delta
    return text
