"""The requests of a WebAgent's task that exceeds `HISTORY_LENGTH`."""

import pytest

from dddk_django import TaskAgent, WebAgent
from tests.runs.history.helpers import fetch_report, join_texts, measure_request
from tests.web_agent.page_requests import complete_page_requests
from tests.web_agent.scripted_model import FINISH_TASK, build_action, build_narration


@pytest.mark.parametrize("is_delegated", [False, True])
async def test_long_task_is_compacted(site, model, visitor, override_config, is_delegated):
    agent = WebAgent(tools=[fetch_report], reading_pace=None)
    site.set_agent(TaskAgent(system_prompt="", tools=[agent.as_tool()]) if is_delegated else agent)
    override_config(HISTORY_LENGTH=6_000)
    if is_delegated:
        model.queue_reply("will_call", "operate_site", task="Fill it in")
    for index in range(20):
        model.queue_turn(
            build_narration(f"Step {index}."),
            build_action("fetch_report", name="a", length=1_000),
            build_narration("Now the button."),
            build_action("click", 1),
        )
    model.queue_turn(build_narration("Finished."), FINISH_TASK).queue_reply("will_say", "Bye.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Do it for me", tab="task-tab")
        await complete_page_requests(tab, 21)
        await tab.wait_for_reply("Bye." if is_delegated else "Finished.")
    request = model.requests[-1 - is_delegated]
    assert max(map(measure_request, model.requests)) < 6_500
    assert "Do it for me" in join_texts(request) and "## read_stored_result" in request.system
    assert "Step 19." in request.messages[-2].calls[0].arguments
    assert ("you now do it: Fill it in" in request.messages[-1].text) == is_delegated
