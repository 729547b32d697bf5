"""The raw openai SDK loop."""

from benchmarks.harness.peers.sdk_loop import stream_turn
from benchmarks.harness.workload import QUESTION, Message


def prepare_input(history: list[Message]) -> list[Message]:
    return [*history, {"role": "user", "content": QUESTION}]


async def run_turn(messages: list[Message]) -> str:
    return "".join([token async for token in stream_turn(messages)])
