"""`astream_ask`, with every turn and intent stored."""

from benchmarks.harness.site import insert_turns, support
from benchmarks.harness.workload import QUESTION, Message
from dddk_django import AgentSession


def prepare_input(history: list[Message]) -> AgentSession | None:
    if not history:
        return None
    session = AgentSession.objects.create()
    insert_turns(session, history)
    return session


async def run_turn(session: AgentSession | None) -> str:
    return "".join([chunk.delta async for chunk in support.astream_ask(QUESTION, session=session)])
