"""Approvals, the same-origin restriction and private fields."""

import pytest
from playwright.async_api import expect

from tests.web_agent.note_form import FILL_NOTE, FORM, FRAGMENT_URL, NOTE_FIELD, ON_CHANGE_SCRIPT
from tests.web_agent.scripted_model import build_action, build_narration


async def test_form_changed_during_approval_requires_a_new_approval(widget):
    await widget.open_page(FORM)
    await widget.start_task(build_action("click", "Save"))
    await widget.wait_for_approval()
    await widget.page.locator("input[name=note]").fill("Changed")
    await widget.answer_approval("Approve")
    await widget.expect_text("Changed", widget.page.locator(".sheet.open"))
    assert widget.site.posted_bodies == []
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert widget.site.posted_bodies == [{"note": "Changed"}]


async def test_approval_shows_unchecked_box_and_joins_split_field(widget):
    await widget.open_page(
        """<form method=post><label><input type=checkbox name=on checked>Active</label>
        <input name=due_0 value=2027-01-02><input name=due_1 value=10:30><button>Save</button>
        </form>"""
    )
    await widget.start_task(build_action("click", "Active"), build_action("click", "Save"))
    assert "due 2027-01-02 10:30 Active ✗" in " ".join((await widget.wait_for_approval()).split())


async def test_model_cannot_set_the_approved_argument(widget):
    await widget.open_page(FORM)
    result = await widget.run_task(build_action("click", "Save", approved=True))
    assert "Invalid arguments" in result
    assert widget.site.posted_bodies == []


async def test_manual_submit_during_question_is_not_intercepted(widget):
    await widget.open_page(FORM)
    widget.model.queue_turn(FILL_NOTE, build_action("ask_user", question="Is it correct?"))
    await widget.send_message()
    await expect(widget.page.get_by_role("textbox", name="Is it correct?")).to_be_visible()
    await widget.get_button("Save").click()
    await widget.page.wait_for_url("**/p/saved/")


async def test_manual_submit_during_narration_is_not_intercepted(widget):
    widget.site.set_agent(reading_pace=0.01)
    await widget.open_page(FORM)
    await widget.start_task(FILL_NOTE, build_narration("Filling the note."), FILL_NOTE)
    await widget.expect_text("Filling the note.", widget.page.locator("#narration"))
    await widget.get_button("Save").click()
    await widget.page.wait_for_url("**/p/saved/")


@pytest.mark.parametrize("input_method", ["click", "Enter"])
async def test_manual_submit_during_action_is_not_intercepted(widget, input_method):
    await widget.open_page(
        FORM + ON_CHANGE_SCRIPT % "window.changeTimer = setTimeout(() => 0, 3000)"
    )
    await widget.start_task(FILL_NOTE)
    await widget.page.wait_for_function("window.changeTimer")
    if input_method == "click":
        await widget.get_button("Save").click()
    else:
        await widget.page.keyboard.press(input_method)
    await widget.page.wait_for_url("**/p/saved/")


async def test_page_request_between_actions_is_sent(widget):
    await widget.open_page(FORM)
    await widget.start_task(FILL_NOTE, build_action("ask_user", question="Is it correct?"))
    await expect(widget.page.get_by_role("textbox", name="Is it correct?")).to_be_visible()
    async with widget.page.expect_response("**/save/*"):
        await widget.page.evaluate(
            f"void fetch('{FRAGMENT_URL}', {{method: 'PUT', body: 'draft'}})"
        )
    assert widget.site.posted_bodies == ["draft"]


async def test_approval_covers_only_the_displayed_path(widget):
    submit_handler = (
        f"event.preventDefault(); fetch('{FRAGMENT_URL}', {{method: 'PUT', body: 'x'}})"
    )
    await widget.open_page(
        FORM.replace("action='/save/'", f'action=/p/next/ onsubmit="{submit_handler}"')
    )
    await widget.start_task(build_action("click", "Save"))
    assert "/p/next/" in await widget.answer_approval("Approve")
    await widget.expect_text("/save/", widget.page.locator(".sheet.open"))
    assert widget.site.posted_bodies == []
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert widget.site.posted_bodies == ["x"]


async def test_invalid_form_fails_without_requesting_approval(widget):
    await widget.open_page(FORM.replace("value=Hello", "required"))
    assert "not valid. Details: Note" in await widget.run_task(build_action("click", "Save"))


async def test_scripted_control_requires_approval_unless_marked_safe(widget):
    await widget.open_page(
        """<p id=counter>0</p><button onclick="counter.textContent++">Unmarked</button>
        <div data-dddk-safe><button onclick="counter.textContent++">Marked</button>
        <button onclick="navigator.sendBeacon('/save/?fragment', 'x')">Beacon</button></div>"""
    )
    await widget.start_task(build_action("click", "Marked"), build_action("click", "Unmarked"))
    assert "Unmarked" in await widget.wait_for_approval()
    await expect(widget.page.locator("#counter")).to_have_text("1")
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    await expect(widget.page.locator("#counter")).to_have_text("2")

    await widget.start_task(build_action("click", "Beacon"))
    assert "/save/" in await widget.answer_approval("Decline")
    await widget.wait_for_task_end()
    assert widget.site.posted_bodies == []


async def test_safe_path_requires_no_approval(widget):
    widget.site.set_agent(safe_paths=["/save/"])
    await widget.open_page(FORM)
    assert "now at /p/saved/" in await widget.run_task(build_action("click", "Save"))


async def test_approval_is_usable_over_a_modal_dialog(widget):
    await widget.open_page(
        f"<button data-dddk-safe onclick='modal.showModal()'>Edit</button>"
        f"<dialog id=modal>{FORM}</dialog>"
    )
    widget.model.queue_turn(build_action("click", "Edit"))
    await widget.start_task(build_action("click", "Save"))
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert len(widget.site.posted_bodies) == 1


async def test_cross_origin_navigation_is_blocked(widget, live_url):
    # Another host name makes the live server a different origin.
    cross_origin_url = live_url.replace("127.0.0.1", "localhost") + "/p/external/"
    await widget.open_page(
        f"""<a href="{cross_origin_url}">Link</a>
        <form action="{cross_origin_url}"><button>Form</button></form>
        <button data-dddk-safe onclick="location = '{cross_origin_url}'">Script</button>"""
    )
    for name in ("Link", "Form", "Script"):
        assert "leave this site" in await widget.run_task(build_action("click", name))
    result = await widget.run_task(build_action("navigate", path=cross_origin_url))
    assert "not a page that navigate opens" in result
    assert widget.site.requested_paths == ["/"]


async def test_private_fields_are_never_sent_to_the_server_or_filled(widget):
    sent_frames = []
    widget.page.on(
        "websocket", lambda socket: socket.on("framesent", lambda frame: sent_frames.append(frame))
    )
    await widget.open_page(
        f"""<form method=post action="/save/">{NOTE_FIELD}
        <label>Key <input type=password name=a value=SECRET1></label>
        <input type=hidden name=b value=SECRET2>
        <label>Payment <input autocomplete="billing cc-number" name=c value=SECRET3></label>
        <label>Digits <input autocomplete=one-time-code name=d value=SECRET4></label>
        <label>Back <input name=cardCvv value=SECRET5></label>
        <label>Month <select autocomplete=cc-exp-month name=e><option>SECRET6</select></label>
        <div data-dddk-skip><p id=caption>SECRET7</p><input name=f value=SECRET8></div>
        <a href="/" aria-labelledby=caption>Profile <b data-dddk-skip>SECRET9</b></a>
        <button>Save</button></form>"""
    )
    for name in ("Key", "Payment", "Digits", "Back"):
        assert "private" in await widget.run_task(build_action("fill_input", name, value="x"))
    assert "private" in await widget.run_task(build_action("select_option", "Month", value="x"))
    await widget.page.get_by_label("Key").evaluate("field => field.type = 'text'")
    await widget.start_task(build_action("click", "Save"))
    assert "(private)" in await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert widget.site.posted_bodies[0]["a"] == "SECRET1"
    assert "Hello" in str(sent_frames)
    assert "SECRET" not in str(sent_frames)
