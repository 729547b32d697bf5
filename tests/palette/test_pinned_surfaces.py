"""Commands that present a pinned surface."""

import pytest

from dddk_django import AgentContext, TaskAgent, tool
from dddk_django.models import Intent, IntentEvent, Turn
from tests.client import wait_until

BANNER = {"root": {"kind": "Text", "text": "Free shipping"}}


@tool(command=True)
def replace_banner(ctx: AgentContext) -> str:
    ctx.agent_session.present(BANNER, "banner")
    return "The banner was replaced."


agent = TaskAgent(system_prompt="Help.", tools=[replace_banner])


@pytest.mark.parametrize("command_count", [1, 2])
async def test_result_is_shown_if_command_replaces_pinned_surface(
    visitor, override_config, command_count
):
    override_config(AGENTS={"support": f"{__name__}.agent"})
    completions = IntentEvent.objects.filter(kind=Intent.RUN_COMPLETED)
    async with visitor.open_tab() as tab:
        for index in range(command_count):
            await tab.send_frame("command", name="replace_banner")
            await wait_until(completions[index:].exists)
    results = Turn.objects.filter(kind="surface", data__html__icontains="The banner was replaced.")
    assert await Turn.objects.filter(kind="answer").acount() == command_count - 1
    assert await results.acount() == command_count
