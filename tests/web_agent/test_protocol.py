"""Turns, prompts and delegation, with a WebSocket client in place of the browser."""

import json

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import ImproperlyConfigured
from hypothesis import given
from hypothesis import strategies as st

from dddk_django import AgentContext, AgentSession, TaskAgent, WebAgent, tool
from dddk_django.llm import AssistantMessage
from dddk_django.testing import Conversation
from dddk_django.web_agent import step_arguments
from tests.client import wait_until
from tests.site.agents import cancel_order, opening_hours
from tests.web_agent.page_requests import (
    complete_page_requests,
    receive_page_request,
    send_page_report,
    wait_for_open_turn,
)
from tests.web_agent.scripted_model import FINISH_TASK, build_action, build_narration

pytestmark = pytest.mark.database
OPTIONS_SURFACE = {"root": {"kind": "OptionGroup", "options": [{"sku": "g1"}, {"sku": "g2"}]}}


async def test_present_surface_ends_the_turn_and_drops_its_narration(
    site, model, visitor, products
):
    site.set_agent(allow_present=True)
    model.queue_turn(
        build_narration("Here you go"),
        build_action("present_surface", surface=OPTIONS_SURFACE),
        build_action("click", 1),
        FINISH_TASK,
    )
    model.queue_reply("will_say", "Good choice")
    async with visitor.open_tab() as tab:
        await tab.send_message("A gift", tab="task-tab")
        await complete_page_requests(tab, 1)
        await tab.wait_for_text("Burr grinder")
        await tab.send_answer(await wait_for_open_turn(), "g2", tab="task-tab")
        page_request = await receive_page_request(tab)
        assert page_request["action"] == "look"
        await send_page_report(tab, page_request)
        await tab.wait_for_text("Good choice")
    assert "Here you go" not in tab.html
    assert model.last_tool_result.splitlines() == [
        'present_surface: {"value":"g2","cancelled":false}',
        "present_surface ended the turn: no action after it was run.",
        "The narration beside present_surface was dropped.",
    ]


async def test_page_reports_do_not_count_against_the_message_rate(
    site, model, visitor, override_config
):
    override_config(LIMITS={"MESSAGES_PER_MINUTE": 1})
    model.queue_turn(*[build_action("click", 1)] * 4, build_narration("All clicked"), FINISH_TASK)
    async with visitor.open_tab() as tab:
        await tab.send_message("Click", tab="task-tab")
        await complete_page_requests(tab, 5)
        await tab.wait_for_text("All clicked")


async def test_anonymous_task_ends_when_token_budget_is_exhausted(
    site, model, visitor, override_config
):
    override_config(LIMITS={"ANONYMOUS_TOKENS_PER_DAY": 100})
    model.queue_turn(build_action("click", 1))
    async with visitor.open_tab() as tab:
        await tab.send_message("Click", tab="task-tab")
        await complete_page_requests(tab, 1)
        await send_page_report(tab, await receive_page_request(tab))
        await tab.wait_for_text("limit for guests")
    assert len(model.requests) == 1


async def test_page_report_is_accepted_only_from_task_tab_for_a_page_wait(
    site, model, authenticated_visitor, order
):
    site.set_agent(tools=[cancel_order])
    model.queue_turn(build_action("cancel_order", id="12345"))
    async with authenticated_visitor.open_tab() as tab:
        await tab.send_message("Cancel", tab="task-tab")
        snapshot_request = await receive_page_request(tab)
        await send_page_report(tab, snapshot_request, tab="other-tab")
        assert await tab.send_answer(snapshot_request["turn"], "done") is not None
        assert await wait_for_open_turn() == snapshot_request["turn"]
        await send_page_report(tab, snapshot_request)
        await tab.wait_for_text("Approve")
        approval_turn = await wait_for_open_turn()
        await send_page_report(tab, {"turn": approval_turn})
        assert await wait_for_open_turn() == approval_turn


async def test_page_request_timeout_interrupts_the_task(site, model, visitor, monkeypatch):
    monkeypatch.setattr("dddk_django.web_agent.page_requests.ACTION_SECONDS", 0.1)
    async with visitor.open_tab() as tab:
        await tab.send_message("Click", tab="task-tab")
        await tab.wait_for_text("This reply was interrupted.")


async def test_oversized_snapshot_is_truncated_on_the_server(site, model, visitor):
    model.queue_reply("will_say", "Seen")
    async with visitor.open_tab() as tab:
        await tab.send_message("Look", tab="task-tab")
        await send_page_report(tab, await receive_page_request(tab), text="x" * 200_000)
        await tab.wait_for_text("Seen")
    assert len(model.last_snapshot) < 12_200


async def test_approved_delegate_tool_runs_with_the_delegate_as_agent(
    site, model, authenticated_visitor
):
    @tool(confirm=True)
    def subscribe_visitor(ctx) -> str:
        return f"Subscribed by {type(ctx.agent).__name__}"

    web_agent = WebAgent(tools=[subscribe_visitor])
    site.set_agent(TaskAgent(system_prompt="Help.", tools=[web_agent.as_tool()]))
    model.queue_reply("will_call", "operate_site", task="Subscribe them")
    model.queue_turn(build_action("subscribe_visitor")).queue_reply(
        "will_say", "They are on the list"
    )
    model.queue_reply("will_say", "Anything else?")
    async with authenticated_visitor.open_tab() as tab:
        await tab.send_message("Sign me up", tab="task-tab")
        await complete_page_requests(tab, 1)
        await tab.wait_for_text("Approve")
        await tab.send_answer(await wait_for_open_turn(), "approve", tab="task-tab")
        await complete_page_requests(tab, 1)
        await tab.wait_for_text("Anything else?")
    assert "you now do it: Subscribe them" in model.requests[1].messages[-1].text
    assert "Subscribed by WebAgent" in model.requests[2].messages[-1].text
    assert model.results == ["They are on the list"]


async def test_stopped_delegate_reports_an_unknown_outcome(site, model, visitor):
    site.set_agent(TaskAgent(system_prompt="Help.", tools=[WebAgent(reading_pace=None).as_tool()]))
    model.queue_reply("will_call", "operate_site", task="Click twice")
    model.queue_turn(build_action("click", 1), build_action("click", 1))
    model.queue_reply("will_say", "Let me check.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Go", tab="task-tab")
        await complete_page_requests(tab, 2)
        await receive_page_request(tab)
        await tab.send_frame("stop")
        await tab.send_message("Did it work?", tab="task-tab")
        await tab.wait_for_reply("Let me check.")
    assert "may or may not have taken effect" in model.results[0]


def test_delegate_tool_requires_access_and_a_present_user(customer):
    support_agent = TaskAgent(
        system_prompt="Help.", tools=[WebAgent(login_required=True).as_tool()]
    )
    assert list(support_agent.get_available_tools(AgentContext(user=customer), present=True)) == [
        "operate_site"
    ]
    assert not support_agent.get_available_tools(AgentContext(user=AnonymousUser()), present=True)
    assert not support_agent.get_available_tools(AgentContext(user=customer), present=False)


async def test_agents_sharing_a_session_read_each_others_turns(
    site, model, authenticated_visitor, customer
):
    support_agent = TaskAgent(system_prompt="Help.", tools=[opening_hours])
    session = await AgentSession.objects.anamed("support", customer)
    model.queue_reply("will_call", "opening_hours").queue_reply("will_say", "Until five")
    await support_agent.aask("When do you close?", session=session)

    model.queue_turn(
        build_narration("Clicking"),
        build_action("click", 1),
        build_narration("Clicked"),
        FINISH_TASK,
    )
    async with authenticated_visitor.open_tab() as tab:
        await tab.send_message("Click it", tab="task-tab")
        await complete_page_requests(tab, 2)
        await tab.wait_for_text("Clicked")
        await wait_until(lambda: not AgentSession.objects.get().lease)
    _, call, result, answer, _ = model.requests[-1].messages
    assert call.calls[0].name == "agent_turn"
    assert json.loads(call.calls[0].arguments)["actions"] == [build_action("opening_hours")]
    assert (result.text, answer.text) == ("opening_hours: 9 to 5", "Until five")

    model.queue_reply("will_say", "You clicked")
    await support_agent.aask("What happened?", session=session)
    assistant_messages = [
        message for message in model.requests[-1].messages if isinstance(message, AssistantMessage)
    ]
    texts_and_calls = [
        (message.text, [call.name for call in message.calls]) for message in assistant_messages[-2:]
    ]
    assert texts_and_calls == [("Clicking", ["click"]), ("Clicked", [])]
    assert model.results[-1] == "Done. The page changed."


@pytest.mark.parametrize("is_present", [False, True])
def test_without_browser_only_host_tools_are_available(db, site, model, is_present):
    agent = site.set_agent(tools=[opening_hours])
    model.queue_turn(build_action("click", 1))
    model.queue_turn(build_action("opening_hours"), build_narration("Nine to five."), FINISH_TASK)
    assert agent.ask("When are you open?", present=is_present) == "Nine to five."
    first_request = model.requests[0]
    assert "No browser is attached" in first_request.messages[-1].text
    assert "## click" not in first_request.system
    assert "error" in model.last_tool_result


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("{oops", "not valid JSON"),
        ({"actions": []}, "actions"),
        ({"actions": [{"x": 1}]}, "narrate"),
    ],
)
def test_malformed_turn_is_returned_to_the_model_up_to_the_retry_limit(
    db, model, arguments, expected_error
):
    for _ in range(5):
        model.queue_reply("will_reply", "", ("agent_turn", arguments))
    assert "I have stopped" in WebAgent().ask("Go")
    assert expected_error in model.results[-1]
    assert len(model.requests) == 3


def test_ask_user_is_answered_through_the_python_api(db, model):
    conversation = Conversation(WebAgent())
    model.queue_turn(build_action("ask_user", question="Which city?"))
    model.queue_reply("will_say", "Noted")
    assert conversation.say("Send it").wait.question == "Which city?"
    assert conversation.pick("Oslo").text == "Noted"
    assert '"answer":"Oslo"' in model.last_tool_result


def test_direct_tool_call_is_treated_as_a_turn(db, model):
    model.queue_reply("will_call", "opening_hours").queue_turn(FINISH_TASK)
    assert WebAgent(tools=[opening_hours]).ask("Hours?") == "Done."
    assert model.last_tool_result.startswith("opening_hours: 9 to 5")


async def test_prompt_options_are_appended_to_the_default_prompt(transactional_db, model):
    model.queue_reply("will_say", "A").queue_reply("will_say", "B")
    await WebAgent().aask("Hi")
    customized_agent = WebAgent(
        persona="Be Bean.", brand="Slow Pour.", append_system_prompt="No puns."
    )
    await sync_to_async(customized_agent.ask)("Hi")
    default_prompt, customized_prompt = (request.system for request in model.requests)
    expected_suffix = "\n\n# Persona\nBe Bean.\n\n# Brand\nSlow Pour.\n\nNo puns."
    assert customized_prompt == default_prompt + expected_suffix


@pytest.mark.parametrize("options", [{"page_budget": 10}, {"safe_paths": "/a/"}])
def test_invalid_option_is_rejected(options):
    with pytest.raises(ImproperlyConfigured, match=next(iter(options))):
        WebAgent(**options)


def test_host_tool_cannot_use_a_builtin_action_name():
    def click() -> None: ...

    with pytest.raises(ImproperlyConfigured, match="click"):
        WebAgent(tools=[click])


ACTION_STRATEGY = st.sampled_from(
    [
        build_narration("Hi"),
        build_action("click", 1),
        build_action("present_surface"),
        build_action("ask_user"),
        FINISH_TASK,
    ]
)


@given(st.lists(ACTION_STRATEGY, min_size=1, max_size=12))
def test_parsed_turn_keeps_order_and_ends_at_question_or_finish(actions):
    arguments = json.dumps({"todos_remaining": ["more"], "actions": actions})
    parsed = step_arguments.parse_step(arguments)
    expected = []
    for action in actions:
        if action != FINISH_TASK:
            expected.append(action.get("tool", "Hi"))
        if action not in (build_narration("Hi"), build_action("click", 1)):
            break
    if "present_surface" in expected:
        expected = [name for name in expected if name != "Hi"]
    assert [item[0] for group in parsed.groups for item in group["say"] + group["do"]] == expected
    assert parsed.finishes_task == (action == FINISH_TASK)
    for length in range(len(arguments)):
        assert "Hi".startswith(step_arguments.parse_first_narration(arguments[:length]))
