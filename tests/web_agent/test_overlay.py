"""Narration, the element outline, the panel's position and the Stop control."""

import threading
import time

import pytest
from playwright.async_api import expect

from tests.client import TIMEOUT_SECONDS
from tests.web_agent.scripted_model import FINISH_TASK, build_action, build_narration

CHECKBOXES = (
    "<label><input type=checkbox id=first>One</label>"
    "<p><label><input type=checkbox id=second>Two</label>"
)
# At this pace, a narration delays the next action by the maximum reading time.
SLOWEST_READING_PACE = 0.01


async def test_web_agent_scripts_load_only_when_a_task_runs(widget):
    requested_urls = []
    widget.page.on("request", lambda request: requested_urls.append(request.url))
    await widget.open_page()
    assert not [url for url in requested_urls if "/web" in url]
    await widget.take_snapshot()
    assert [url for url in requested_urls if url.endswith("/web.js")]


async def test_narration_streams_into_the_subtitle_bar(widget):
    await widget.open_page()
    await widget.page.locator("#narration").evaluate(
        """bar => { window.subtitles = [];
        new MutationObserver(() => subtitles.push(bar.textContent))
          .observe(bar, {childList: true}) }"""
    )
    narration = "This sentence is long enough to be streamed to the subtitle bar in several deltas."
    widget.model.queue_turn(build_narration(narration), FINISH_TASK, pause=0.1)
    await widget.send_message()
    await widget.expect_text(narration)
    subtitles = await widget.page.evaluate("subtitles")
    assert [text for text in subtitles if text and text != narration and narration.startswith(text)]


async def test_narration_is_paced_outlines_its_element_and_is_stored(widget):
    widget.site.set_agent(reading_pace=20)
    await widget.open_page(CHECKBOXES)
    widget.model.queue_turn(
        build_narration("This is the first.", "One"),
        build_narration("This is the other.", "Two"),
        build_action("click", "Two"),
        FINISH_TASK,
    )
    start_time = time.monotonic()
    await widget.send_message()
    for narration, selector in [
        ("This is the first.", "#first"),
        ("This is the other.", "#second"),
    ]:
        await widget.expect_text(narration, widget.page.locator("#narration"))
        top = (await widget.page.locator(selector).bounding_box())["y"]
        await expect(widget.page.locator("#ring")).to_have_css("top", f"{top - 5:g}px")
    await expect(widget.page.locator("#second")).to_be_checked()
    assert time.monotonic() - start_time > 3.5
    await widget.page.reload()
    await widget.expect_text("This is the first.")


@pytest.mark.parametrize("stop_method", ["Escape", "Stop", "phone"])
async def test_stop_cancels_the_task_immediately(widget, stop_method):
    widget.site.set_agent(reading_pace=SLOWEST_READING_PACE)
    if stop_method == "phone":
        await widget.page.set_viewport_size({"width": 390, "height": 800})
    await widget.open_page(CHECKBOXES)
    widget.model.queue_turn(
        build_narration("Checking.", "One"),
        build_action("click", "One"),
        build_action("click", "Two"),
    )
    await widget.send_message()
    await expect(widget.page.locator("#ring")).to_be_visible()
    if stop_method == "Escape":
        await widget.page.keyboard.press("Escape")
    else:
        await expect(widget.page.get_by_role("log")).to_be_visible(visible=stop_method != "phone")
        await widget.get_button("Stop").click(timeout=5_000)
    await widget.expect_text("You stopped this reply.")
    await expect(widget.page.locator("#ring")).to_be_hidden()

    await widget.open_panel()
    assert (await widget.take_snapshot()).count("unchecked") == 2
    assert "The task was stopped" in widget.model.last_tool_result


async def test_panel_closes_while_it_covers_the_target_and_reopens(widget):
    await widget.open_page("<a href='/' style='position:fixed; right:100px; top:50%'>Behind</a>")
    await widget.start_task(
        build_action("highlight", "Behind"), build_action("ask_user", question="See it?")
    )
    await expect(widget.page.get_by_role("log")).to_be_hidden()
    await widget.page.get_by_role("textbox", name="See it?").fill("Yes")
    await widget.page.keyboard.press("Enter")
    await expect(widget.page.get_by_role("log")).to_be_visible()


async def test_panel_reopens_on_phone_for_a_final_reply_that_is_not_narration(widget):
    await widget.page.set_viewport_size({"width": 390, "height": 800})
    await widget.open_page("<a href='/p/next/'>Continue</a>")
    await widget.run_task(build_narration("Going on."), build_action("click", "Continue"))
    await expect(widget.transcript.get_by_text("End of task 1.")).to_be_visible()


async def test_action_keeps_focus_in_a_nonempty_message_box(widget):
    has_typed = threading.Event()

    def wait_for_typing() -> bool:
        return has_typed.wait(TIMEOUT_SECONDS)

    widget.site.set_agent(tools=[wait_for_typing])
    await widget.open_page(CHECKBOXES)
    await widget.start_task(
        build_action("wait_for_typing"),
        build_narration("Checking one."),
        build_action("click", "One"),
    )
    message_box = widget.page.get_by_role("textbox", name="Message")
    await message_box.fill("And also")
    has_typed.set()
    await widget.wait_for_task_end()
    await expect(message_box).to_be_focused()
