"""A turn that ends when the visitor is shown cards."""

from collections.abc import Awaitable, Callable
from typing import Any

import dddk_django
from benchmarks.billing.dddk import configure_project
from benchmarks.harness.workload import SYSTEM_PROMPT


def suggest_gifts() -> Any:
    """Show gift ideas, and return the visitor's pick."""
    options = [{"value": f"g{number}", "title": f"Gift {number}"} for number in (1, 2, 3)]
    return dddk_django.ask_visitor({"root": {"kind": "OptionGroup", "options": options}})


async def start_conversation(model: str, tool: Any) -> Callable[[str], Awaitable[str]]:
    await configure_project(model)
    agent = dddk_django.TaskAgent(system_prompt=SYSTEM_PROMPT, tools=[suggest_gifts])

    async def send_message(text: str) -> str:
        try:
            await agent.aask(text, present=True)
        except dddk_django.InputRequired as request:
            return ", ".join(option["label"] for option in request.wait.options)
        return ""

    return send_message
