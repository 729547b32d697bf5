"""Each action dispatches the DOM events of real input, and reports its result."""

import pytest
from playwright.async_api import expect

from tests.web_agent.scripted_model import build_action

EVENT_RECORDER = """<script>eventTypes = [];
for (const type of ["pointerdown", "mousedown", "focusin", "mouseup", "click", "keydown",
    "beforeinput", "input", "keyup", "change"])
  document.querySelector("main").addEventListener(type, () => eventTypes.push(type))</script>"""


@pytest.mark.parametrize(
    ("body", "action", "expected_events"),
    [
        (
            "<input type=checkbox aria-label=Field>",
            build_action("click", "Field"),
            "pointerdown mousedown focusin mouseup click input change",
        ),
        (
            "<input aria-label=Field>",
            build_action("fill_input", "Field", value="é"),
            "focusin keydown beforeinput input keyup change",
        ),
        (
            "<select aria-label=Field><option>A<option value=2>Two  Words</select>",
            build_action("select_option", "Field", value=" two words"),
            "focusin input change",
        ),
    ],
)
async def test_action_dispatches_the_events_of_real_input(widget, body, action, expected_events):
    await widget.open_page(f"<main>{body}</main>{EVENT_RECORDER}")
    assert 'Done on "Field". The page changed.' in await widget.run_task(action)
    assert await widget.page.evaluate("eventTypes.join(' ')") == expected_events


async def test_arrow_keys_change_select_and_range_values(widget):
    await widget.open_page(
        """<select aria-label=Size><option>S<option disabled>M<option>L</select>
        <input type=range aria-label=Heat value=4 step=2>"""
    )
    await widget.run_task(
        build_action("press_key", "Size", key="ArrowDown"),
        build_action("press_key", "Heat", key="ArrowRight"),
    )
    assert 'selected=["L"]' in widget.model.last_snapshot
    assert 'value="6"' in widget.model.last_snapshot


async def test_scrolling_brings_elements_into_the_viewport(widget):
    await widget.open_page(
        "<a href='/'>Top</a><div style='height:3000px'></div><a href='/'>Bottom</a>"
    )
    assert "changed" in await widget.run_task(build_action("scroll_to", "Bottom"))
    assert 'link "Bottom" /\n' in widget.model.last_snapshot
    await widget.run_task(build_action("press_key", key="Home"))
    assert 'link "Top" /\n' in widget.model.last_snapshot


@pytest.mark.parametrize("textbox_name", ["Which city?", "Message"])
async def test_ask_user_accepts_answer_from_its_field_or_the_message_box(widget, textbox_name):
    await widget.open_page()
    await widget.start_task(
        build_action("ask_user", question="Which city?"), build_action("click", 1)
    )
    await expect(widget.page.get_by_role("textbox", name="Which city?")).to_be_visible()
    await widget.page.get_by_role("textbox", name=textbox_name).fill("Zürich")
    await widget.page.keyboard.press("Enter")
    await widget.wait_for_task_end()
    assert '"answer":"Zürich"' in widget.model.last_tool_result
    assert ("change of mind" in widget.model.last_tool_result) == (textbox_name == "Message")
    assert "no action after it was run" in widget.model.last_tool_result
    await widget.expect_text("Zürich")
