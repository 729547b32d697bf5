"""A task ends immediately when its page unloads or its tab closes."""

import json
import threading

import pytest
from playwright.async_api import expect

from dddk_django import AgentSession, TaskAgent, WebAgent
from tests.client import TIMEOUT_SECONDS, wait_until
from tests.site.agents import opening_hours
from tests.web_agent.driver import WidgetDriver
from tests.web_agent.page_requests import (
    complete_page_requests,
    receive_page_request,
    wait_for_open_turn,
)
from tests.web_agent.scripted_model import build_action, build_narration

FORM = "<form method=post action='/save/'><button>Save</button></form>"
INTERRUPTED_NOTICE = "This reply was interrupted."


@pytest.fixture(autouse=True)
def _long_action_timeout(monkeypatch):
    monkeypatch.setattr("dddk_django.web_agent.page_requests.ACTION_SECONDS", 600)


async def retry_task(widget):
    """Retry the interrupted task, and return the tool result that the model receives."""
    await widget.expect_text(INTERRUPTED_NOTICE)
    await expect(widget.page.locator(".sheet.open")).to_have_count(0)
    await widget.page.locator("#retry").click()
    await widget.expect_text("End of task 1.")
    return widget.model.last_tool_result


async def open_second_tab(widget):
    other_tab = WidgetDriver(await widget.page.context.new_page(), widget.site, widget.model)
    await other_tab.open_page()
    return other_tab


async def test_cross_origin_redirect_ends_the_task(widget, other_origin):
    widget.site.redirect_url = other_origin.url
    await widget.open_page("<a href='/redirect/'>Pay</a>")
    await widget.start_task(build_action("click", "Pay"))
    await widget.page.wait_for_url(f"{other_origin.url}/")
    await wait_until(lambda: AgentSession.objects.get().turns.filter(kind="notice").exists())
    await widget.page.go_back()
    assert "went to another site" in await retry_task(widget)


async def test_url_with_cross_origin_redirect_parameter_is_blocked(widget, other_origin):
    await widget.open_page(f"<a href='/p/next/?next=//{other_origin.host}/'>Continue</a>")
    for action in (
        build_action("click", "Continue"),
        build_action("navigate", path=f"/?return_to={other_origin.url}"),
    ):
        assert "leave this site" in await widget.run_task(action)
    assert "now at" in await widget.run_task(build_action("navigate", path="/?next=/p/next/"))


@pytest.mark.parametrize("sends_left_frame", [True, False])
async def test_reload_replaces_the_open_approval(widget, sends_left_frame):
    await widget.open_page(FORM)
    widget.model.queue_turn(build_action("click", "Save"))
    await widget.start_task(build_action("click", "Save"))
    await widget.wait_for_approval()
    if not sends_left_frame:  # As with a disconnected socket, no `left` frame is sent.
        await widget.page.evaluate("() => { WebSocket.prototype.send = () => {} }")
    await widget.page.reload()
    await widget.expect_text("Not approved, so nothing was done.")
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert "lapsed" in widget.model.requests[1].messages[-1].text
    assert len(widget.site.posted_bodies) == 1


@pytest.mark.parametrize("script", ["location = '/p/next/'", "document.forms[0].remove()"])
async def test_approval_is_withdrawn_when_its_form_is_gone(widget, script):
    # At this width the panel closes during the task, and must reopen to show the notice.
    await widget.page.set_viewport_size({"width": 390, "height": 800})
    await widget.open_page(FORM)
    await widget.start_task(build_action("click", "Save"))
    await widget.wait_for_approval()
    await widget.page.evaluate(f"void setTimeout(() => {script})")
    assert "lapsed" in await retry_task(widget)
    assert widget.site.posted_bodies == []


async def test_manual_submit_during_approval_is_not_reported_as_interruption(widget):
    await widget.open_page(FORM)
    await widget.start_task(build_action("click", "Save"))
    await widget.wait_for_approval()
    await widget.get_button("Save").click()
    await widget.expect_text("Sent", widget.transcript.locator(".answer"))
    assert INTERRUPTED_NOTICE not in await widget.transcript.text_content()


@pytest.mark.parametrize(
    "action", [build_action("click", "Save"), build_action("ask_user", question="Save it?")]
)
async def test_second_tab_can_retry_after_the_task_tab_closes(widget, action):
    await widget.open_page(FORM)
    other_tab = await open_second_tab(widget)
    await widget.start_task(action)
    for driver in (widget, other_tab):
        await driver.expect_text("Save", driver.page.locator(".sheet.open"))
    # Dispatch the event directly: under load, a closing tab can exit before it sends the frame.
    await widget.page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide'))")
    assert "was closed" in await retry_task(other_tab)


async def test_question_stays_open_after_reload_and_cross_origin_navigation(widget, other_origin):
    await widget.open_page()
    await widget.start_task(build_action("ask_user", question="Which order?"))
    await widget.expect_text("Which order?", widget.page.locator(".sheet.open"))
    await widget.page.reload()
    await expect(widget.page.locator("#working")).to_be_attached()
    await widget.page.goto(other_origin.url)
    await widget.page.go_back()
    await widget.page.get_by_role("textbox", name="Which order?").fill("12345")
    await widget.page.keyboard.press("Enter")
    await widget.wait_for_task_end()


async def test_run_continues_after_tab_closes_until_next_page_action(site, model, visitor):
    gate = threading.Event()

    def find_order() -> bool:
        return gate.wait(TIMEOUT_SECONDS)

    site.set_agent(tools=[find_order])
    model.queue_turn(
        build_action("find_order"), build_narration("Found it."), build_action("click", 1)
    )
    async with visitor.open_tab() as tab:
        await tab.send_message("Click", tab="task-tab")
        await complete_page_requests(tab, 1)
        left_frame = {"type": "left", "session": tab.session, "why": "closed", "tab": "task-tab"}
        await tab.socket.send(json.dumps(left_frame))
        gate.set()
        await tab.wait_for_text(INTERRUPTED_NOTICE)
    assert "Found it." in tab.html


async def test_calls_after_delegate_are_reported_as_not_run_when_tab_closes(site, model, visitor):
    site.set_agent(TaskAgent(system_prompt="Help.", tools=[WebAgent().as_tool(), opening_hours]))
    model.queue_reply("will_reply", "", ("operate_site", {"task": "Click"}), ("opening_hours", {}))
    model.queue_turn(build_action("click", 1)).queue_reply("will_say", "Let me check.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Go", tab="task-tab")
        await complete_page_requests(tab, 1)
        await receive_page_request(tab)
        await tab.send_frame("left", session=tab.session, why="closed", tab="task-tab")
        await tab.send_message("Did it work?", tab="task-tab")
        await tab.wait_for_reply("Let me check.")
    delegate_result, skipped_result = model.results
    assert "may or may not have taken effect" in delegate_result
    assert "Not run" in skipped_result


async def test_left_frame_for_another_tab_or_turn_is_ignored(site, model, visitor):
    async with visitor.open_tab() as tab:
        await tab.send_message("Click", tab="task-tab")
        turn_number = (await receive_page_request(tab))["turn"]
        for fields in ({"tab": "other-tab"}, {"tab": "task-tab", "turn": turn_number + 1}):
            assert await tab.send_frame("left", session=tab.session, why="closed", **fields) is None
        assert await wait_for_open_turn() == turn_number
