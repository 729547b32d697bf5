"""Failed actions, and the limits on repeated actions and steps."""

from playwright.async_api import expect

from tests.web_agent.scripted_model import FINISH_TASK, build_action, build_narration


async def test_failed_action_reports_its_cause(widget):
    await widget.open_page(
        """<button disabled>Off</button><a href="/" target="_blank">Popup</a>
        <a href="/" download>Manual</a><input aria-label="Day" type="date">
        <input aria-label="Fixed" readonly><select aria-label="Size"><option>Small</select>
        <button data-dddk-safe onclick="window.open('/')">Window</button>
        <button data-dddk-safe>No-op</button><a href="/p/missing/">Broken</a>
        <button data-dddk-safe onclick="first.hidden = true; second.remove()">Clean up</button>
        <a id="first" href="/">First</a><a id="second" href="/">Second</a>"""
    )
    for actions, expected in [
        ([build_action("click", 999)], "No element has that number"),
        ([build_action("click", "Off")], "disabled"),
        ([build_action("click", "Popup")], "new tab"),
        ([build_action("click", "Window")], "new tab"),
        ([build_action("click", "Manual")], "file"),
        ([build_action("click", "No-op")], "Nothing changed"),
        ([build_action("fill_input", "Day", value="next week")], "does not take that value"),
        ([build_action("fill_input", "Fixed", value="x")], "read-only"),
        ([build_action("fill_input", "Popup", value="x")], "no text field"),
        ([build_action("select_option", "Size", value="Huge")], "Small"),
        ([build_action("click", "Clean up"), build_action("click", "First")], "hidden"),
        ([build_action("click", 12)], "earlier state"),
        ([build_action("click", "Broken")], "HTTP 404"),
    ]:
        assert expected in await widget.run_task(*actions)
    assert len(widget.page.context.pages) == 1


async def test_click_on_element_under_an_overlay_fails(widget):
    await widget.open_page(
        """<a href="/p/next/">Continue</a><div id=overlay style="position:fixed; inset:0">
        <button data-dddk-safe onclick="overlay.remove()">Agree</button></div>"""
    )
    assert "overlay" in await widget.run_task(build_action("click", "Continue"))
    result = await widget.run_task(
        build_action("click", "Agree"), build_action("click", "Continue")
    )
    assert "now at /p/next/" in result


async def test_failed_action_skips_remaining_actions_and_narration(widget):
    await widget.open_page("<input aria-label=Note>")
    result = await widget.run_task(
        build_narration("Trying."),
        build_action("click", 99),
        build_action("fill_input", "Note", value="x"),
        build_narration("It worked!"),
        FINISH_TASK,
    )
    assert "fill_input: " in result
    assert "Not run" in result
    assert "the task was not finished" in result
    await widget.expect_text("Trying.")
    assert "It worked!" not in await widget.transcript.inner_text()
    await expect(widget.page.get_by_label("Note")).to_be_empty()


async def test_repeated_action_without_effect_ends_the_task(widget):
    await widget.open_page("<button data-dddk-safe>No-op</button>")
    for _ in range(5):
        widget.model.queue_turn(build_action("click", "No-op"))
    await widget.send_message()
    await widget.expect_text("it did not work, so I have stopped")
    assert len(widget.model.requests) == 3


async def test_repeated_action_with_effect_runs_until_max_steps(widget):
    widget.site.set_agent(max_steps=5)
    await widget.open_page(
        "<button data-dddk-safe onclick='counter.textContent++'>More</button><p id=counter>0</p>"
    )
    for _ in range(7):
        widget.model.queue_turn(build_action("click", "More"))
    await widget.send_message()
    await widget.expect_text("I have not finished")
    await expect(widget.page.locator("#counter")).to_have_text("5")
