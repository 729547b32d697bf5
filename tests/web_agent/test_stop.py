"""Stop at each stage of a task, what the visitor is told was sent, and Try again."""

import asyncio

import pytest
from playwright.async_api import expect

from dddk_django import AgentSession, TaskAgent, WebAgent, tool
from dddk_django.models import Turn
from tests.client import wait_until
from tests.web_agent.note_form import FORM
from tests.web_agent.page_requests import (
    complete_page_requests,
    receive_page_request,
    report_open_request,
    wait_for_open_turn,
)
from tests.web_agent.scripted_model import build_action

STOPPED_NOTICE = "You stopped this reply."
FETCH_BUTTON = "<button data-dddk-safe onclick=\"fetch('/save/', {method: 'POST'})\">Save</button>"
CLICK_SAVE = build_action("click", "Save")


async def wait_for_stop(widget, stop_count):
    await expect(widget.transcript.locator("[data-code=stopped]")).to_have_count(stop_count)
    await expect(widget.page.locator(".sheet.open")).to_have_count(0)


async def test_escape_stops_at_each_stage(widget):
    page, model = widget.page, widget.model
    await widget.open_page(FORM + "<a href=/p/next/>Next</a>")
    for stop_count, action in enumerate([CLICK_SAVE, build_action("ask_user", question="Why?")], 1):
        model.queue_turn(action)
        await widget.send_message()
        await expect(page.locator(".sheet.open")).to_be_visible()
        await expect(widget.get_button("Stop")).to_be_visible()
        await widget.get_button("Close chat").click()
        await expect(widget.get_button("Stop")).to_be_visible()
        await page.keyboard.press("Escape")
        await wait_for_stop(widget, stop_count)
        await widget.open_panel()

    # On a new page, before the widget has loaded.
    model.queue_turn(build_action("click", "Next"))
    has_escaped = asyncio.Event()

    async def delay_request(route):
        await has_escaped.wait()
        await route.continue_()

    await page.route("**/dddk/open/", delay_request)
    async with page.expect_request("**/dddk/open/"):
        await widget.send_message()
    await page.keyboard.press("Escape")
    has_escaped.set()
    await wait_for_stop(widget, 3)
    assert len(model.requests) == 3


async def test_escape_before_the_delegation_stops_the_task(widget):
    widget.site.set_agent(TaskAgent(system_prompt="Help.", tools=[WebAgent().as_tool()]))
    await widget.open_page(FORM)
    has_escaped = asyncio.Event()

    async def delay_request(route):
        await has_escaped.wait()
        await route.continue_()

    await widget.page.route("**/web.js", delay_request)
    widget.model.queue_reply("will_call", "operate_site", task="Save")
    async with widget.page.expect_request("**/web.js"):
        await widget.send_message()
    await widget.page.keyboard.press("Escape")
    has_escaped.set()
    await wait_for_stop(widget, 1)
    assert len(widget.model.requests) == 1


@pytest.mark.parametrize("body", [FORM, FETCH_BUTTON], ids=["form", "fetch"])
async def test_escape_during_an_approved_request_reports_that_it_was_sent(widget, body):
    await widget.open_page(body)
    routes = []
    await widget.page.route("**/save/", lambda route: routes.append(route))
    await widget.start_task(CLICK_SAVE)
    async with widget.page.expect_request("**/save/"):
        await widget.wait_for_approval()
        await widget.get_button("Approve").click(no_wait_after=True)
    await widget.page.keyboard.press("Escape")
    await wait_until(lambda: routes and Turn.objects.filter(kind="notice").exists())
    await routes[0].continue_()
    await widget.expect_text(f"“Save” was sent.\n{STOPPED_NOTICE}")


async def start_approval(tab, model):
    """Start a task, and return the turn number of its open approval."""
    model.queue_turn(build_action("click", 1))
    await tab.send_message("Order", tab="task-tab")
    await complete_page_requests(tab, 1)
    await receive_page_request(tab)
    await report_open_request(tab, outcome="consent", target="Order", consent={"to": "/order/"})
    await tab.wait_for_text("Go ahead")
    return await wait_for_open_turn()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"sent": True}, "“Order” was sent."),
        ({"sent": False}, "“Order” was not sent."),
        ({"sent": False, "tab": "other-tab"}, "“Order” may have been sent."),
        ({}, "“Order” may have been sent."),
    ],
)
async def test_stop_reports_the_approved_request(site, model, visitor, fields, expected):
    async with visitor.open_tab() as tab:
        await tab.send_answer(await start_approval(tab, model), "approve", tab="task-tab")
        turn_number = (await receive_page_request(tab))["turn"]
        await tab.send_frame("stop_task", turn=turn_number, **{"tab": "task-tab"} | fields)
        await tab.wait_for_text(STOPPED_NOTICE)
    assert expected in tab.html


@pytest.mark.parametrize(
    ("frame_type", "tab_id", "is_stopped"),
    [("new", "task-tab", True), ("select", "task-tab", True), ("new", "other-tab", False)],
)
async def test_leaving_the_conversation_stops_the_task_of_that_tab(
    site, model, visitor, frame_type, tab_id, is_stopped
):
    async with visitor.open_tab() as tab:
        await start_approval(tab, model)
        session, fields = await AgentSession.objects.aget(), {"tab": tab_id}
        if frame_type == "select":
            values = {"name": session.name, "visitor": session.visitor, "site": session.site}
            fields["session"] = (await AgentSession.objects.acreate(**values)).pk
        assert await tab.send_frame(frame_type, **fields) is None
    await session.arefresh_from_db()
    assert (session.is_current, session.waiting_on is None) == (False, is_stopped)
    assert await session.turns.filter(data__code="stopped").aexists() == is_stopped


async def test_retry_resumes_a_delegated_task_with_its_steps(site, model, visitor):
    site.set_agent(TaskAgent(system_prompt="Help.", tools=[WebAgent().as_tool()]))
    model.queue_reply("will_call", "operate_site", task="Order a mug")
    async with visitor.open_tab() as tab:
        await start_approval(tab, model)
        await tab.send_frame("stop")
        await tab.wait_for_text(STOPPED_NOTICE)
        await tab.send_frame("retry", tab="task-tab")
        await receive_page_request(tab)
        await tab.send_frame("stop")
        await tab.wait_for_frame(lambda frame: frame.get("retry"))
        model.queue_reply("will_say", "Ordered.").queue_reply("will_say", "Anything else?")
        await tab.send_frame("retry", tab="task-tab")
        await complete_page_requests(tab, 1)
        await tab.wait_for_reply("Anything else?")
    resumed_request = str(model.requests[-2].messages)
    assert "you now do it: Order a mug" in resumed_request
    assert "click: " in resumed_request
    assert model.results[-1] == "Ordered."


async def test_palette_command_keeps_the_approval_open(site, model, visitor):
    set_theme = tool(lambda: None, name="set_theme", command=True, event="theme:set")
    list_orders = tool(lambda: "None yet", name="list_orders", command=True)
    site.set_agent(tools=[set_theme, list_orders])
    async with visitor.open_tab() as tab:
        turn_number = await start_approval(tab, model)
        assert "stop its task" in await tab.send_frame("command", name="list_orders")
        assert await tab.send_frame("command", name="set_theme") is None
        await tab.wait_for_frame(lambda frame: "theme:set" in str(frame.get("effects")))
        assert await tab.send_answer(turn_number, "approve", tab="task-tab") is None
        assert (await receive_page_request(tab))["approved"]
