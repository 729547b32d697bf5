"""pydantic-ai on Chat Completions, with its default debounce."""

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.openai import OpenAIChatModel

from benchmarks.harness.workload import MODEL, QUESTION, SYSTEM_PROMPT, Message, lookup_order

agent = Agent(OpenAIChatModel(MODEL), instructions=SYSTEM_PROMPT, tools=[lookup_order])


def prepare_input(history: list[Message]) -> list[ModelMessage]:
    return [
        ModelRequest([UserPromptPart(message["content"])])
        if message["role"] == "user"
        else ModelResponse([TextPart(message["content"])])
        for message in history
    ]


async def run_turn(history: list[ModelMessage]) -> str:
    async with agent.run_stream(QUESTION, message_history=history) as result:
        return "".join([text async for text in result.stream_text(delta=True)])
