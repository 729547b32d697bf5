"""The status of an action comes from the log's data, never from the text of its result."""

import pytest

from dddk_django import InputRequired, WebAgent, tool
from tests.site.agents import opening_hours
from tests.web_agent.page_requests import report_open_request
from tests.web_agent.scripted_model import build_action


@pytest.mark.parametrize("value", [{"approved": False}, {"value": None, "cancelled": True}])
def test_result_that_resembles_a_cancellation_does_not_skip_actions(db, model, value):
    agent = WebAgent(tools=[tool(lambda: value, name="get_loan"), opening_hours])
    model.queue_turn(build_action("get_loan"), build_action("opening_hours"))
    model.queue_reply("will_say", "Done.")
    agent.ask("Is my loan approved?")
    assert model.last_tool_result.splitlines()[1].startswith("opening_hours: 9 to 5")


@pytest.mark.parametrize(("approved", "expected"), [(True, "9 to 5"), (False, "Not run")])
def test_only_a_declined_approval_skips_actions(db, model, approved, expected):
    get_loan = tool(lambda: {"approved": False}, name="get_loan", confirm=True)
    agent = WebAgent(tools=[get_loan, opening_hours])
    model.queue_turn(build_action("get_loan"), build_action("opening_hours"))
    model.queue_reply("will_say", "Done.")
    with pytest.raises(InputRequired) as raised:
        agent.ask("Is my loan approved?")
    agent.resume(raised.value.wait, approved)
    assert expected in model.last_tool_result.splitlines()[1]


def test_result_that_resembles_a_page_change_counts_as_a_repeat(db, model):
    agent = WebAgent(tools=[tool(lambda: "Done. The page changed.", name="edit_page")])
    for _ in range(4):
        model.queue_turn(build_action("edit_page"))
    model.queue_reply("will_say", "The repeat limit was not applied.")
    assert "several times" in agent.ask("Edit the page")
    assert len(model.requests) == 3


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ({"changed": True}, "Last page."),
        ({"arrived": "/next/"}, "Last page."),
        ({"target": "The page changed."}, "several times"),
    ],
)
async def test_only_a_page_change_resets_the_repeat_count(site, model, visitor, report, expected):
    for _ in range(3):
        model.queue_turn(build_action("click", 1))
    model.queue_reply("will_say", "Last page.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Go to the last page", tab="task-tab")
        for _ in range(4):
            await report_open_request(tab, **report)
        await tab.wait_for_reply(expected)
    assert len(model.requests) == (3 if expected == "several times" else 4)
