"""Which controls need an approval, and what pressing Approve does to the page."""

from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.async_api import expect

from dddk_django import AgentSession
from dddk_django.web_agent.page_requests import ACTION_SECONDS
from tests.client import wait_until
from tests.web_agent.note_form import FORM, FRAGMENT_URL
from tests.web_agent.scripted_model import build_action

PUT_SCRIPT = f"fetch('{FRAGMENT_URL}', {{method: 'PUT', body: 'x'}}).catch(() => 0)"


def build_clicks(*names):
    return [build_action("click", f'"{name}"') for name in names]


async def test_scripted_controls_need_one_approval_for_a_task_and_page(widget):
    widget.site.pages["next"] = "<button>Other</button>"
    await widget.open_page(
        f"""<button aria-haspopup=menu>Menu</button><div role=tab>Tab</div>
        <button data-bs-toggle=dropdown>Toggle</button>
        <span class=datepicker><button>Date</button></span><button>One</button>
        <button onclick="{PUT_SCRIPT}">Store</button><a href=/p/next/>Next</a>
        <a href=/p/next/ ping=/save/>Ping</a><p id=counter>0</p>"""
    )
    await widget.page.evaluate("addEventListener('click', e => e.isTrusted || counter.append('+'))")
    widget.model.queue_turn(*build_clicks("Menu", "Tab", "Toggle", "Date", "One", "One", "Store"))
    widget.model.queue_turn(*build_clicks("Next"))
    await widget.start_task(*build_clicks("Other"))
    assert "“One” and the other controls" in await widget.wait_for_approval()
    await expect(widget.page.locator("#counter")).to_have_text("0++++")
    await widget.answer_approval("Approve")
    assert "/save/" in await widget.wait_for_approval()
    assert widget.site.posted_bodies == []
    await widget.answer_approval("Approve")
    await widget.expect_text("“Store” was sent.")
    assert "“Other” and the other controls" in await widget.answer_approval("Approve")
    await widget.wait_for_task_end()

    await widget.open_page()
    await widget.start_task(*build_clicks("One"))
    await widget.answer_approval("Decline")
    await widget.wait_for_task_end()
    await widget.start_task(*build_clicks("Ping"))
    assert "/save/" in await widget.wait_for_approval()
    assert widget.site.posted_bodies == ["x"]


async def test_approve_keeps_the_focus_and_each_kind_of_popup(widget):
    # Each popup is opened by its field, and closed in another way.
    popups = {
        "blur": ("", "field.onblur = close"),
        "document": ("", "for (type of TYPES) document.addEventListener(type, closeOutside, true)"),
        "window": ("", "for (type of TYPES) addEventListener(type, closeOutside, true)"),
        "popover": ("popover", "field.oninput = () => popup.showPopover()"),
    }
    for name, (attributes, script) in popups.items():
        await widget.open_page(
            f"""<input id=field aria-label=Field><output id=result></output>
            <div id=popup {attributes} {"" if name == "popover" else "hidden"}>
            <button onclick="result.value = 'Picked'">Pick</button></div>
            <script>TYPES = ['pointerdown', 'mousedown', 'mouseup', 'click'];
            const close = () => (popup.hidden = true);
            const closeOutside = ({{target}}) => popup.contains(target) || close();
            field.oninput = () => (popup.hidden = false);
            popup.onmousedown = (event) => event.preventDefault(); {script}</script>"""
        )
        widget.model.queue_turn(build_action("fill_input", "Field", value="a"))
        await widget.start_task(*build_clicks("Pick"))
        await widget.answer_approval("Approve")
        await widget.wait_for_task_end()
        assert await widget.page.locator("#result").inner_text() == "Picked", name
        await expect(widget.page.locator("#field")).to_be_focused()
        await expect(widget.page.locator("body > dddk-widget")).to_have_count(1)


async def test_approve_keeps_the_text_selection(widget):
    await widget.open_page(
        """<div><p>Free delivery over $50</p><output id=result></output>
        <button onclick="result.value = getSelection()">Quote</button></div>"""
    )
    widget.model.queue_turn(build_action("select_text", text="Free delivery"))
    await widget.start_task(*build_clicks("Quote"))
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert await widget.page.locator("#result").inner_text() == "Free delivery"


@pytest.mark.parametrize(
    ("tag", "script"),
    [
        ("dialog", "modal.showModal()"),
        (
            "div role=dialog",
            """const {modal} = window; modal.hidden = false; modal.querySelector('input').focus();
            for (const element of document.body.children) element.inert = element !== modal;
            const trap = () => modal.contains(document.activeElement) || modal.focus();
            addEventListener('focusin', trap, true); setInterval(trap, 20)""",
        ),
    ],
    ids=["native", "scripted"],
)
async def test_chat_is_usable_during_a_modal_dialog_and_after_its_removal(widget, tag, script):
    is_native, page = tag == "dialog", widget.page
    await widget.open_page(
        f"<{tag} id=modal tabindex=-1 {'' if is_native else 'hidden'}>{FORM}</{tag.split()[0]}>"
    )
    await page.evaluate(f"() => {{ {script} }}")
    message_box = page.get_by_role("textbox", name="Message")
    await message_box.click()
    await page.keyboard.type("For Sam", delay=10)
    await expect(message_box).to_have_value("For Sam")
    await widget.start_task(*build_clicks("Save"))
    await widget.answer_approval("Decline")
    await widget.wait_for_task_end()
    await page.evaluate("modal.remove()")
    await widget.take_snapshot()
    await expect(page.locator("body > dddk-widget")).to_have_count(1)


async def test_native_dialogs_are_reported_and_questions_go_to_the_visitor(widget, pytestconfig):
    answers, messages = [False, True], []

    async def answer_dialog(dialog):
        messages.append(dialog.message)
        if not pytestconfig.getoption("http"):  # The server extends the action's timeout.
            overdue_time = timezone.now() + timedelta(seconds=ACTION_SECONDS * 2)
            await wait_until(AgentSession.objects.filter(deadline__gt=overdue_time).exists)
        await (dialog.accept() if answers.pop(0) else dialog.dismiss())

    widget.page.on("dialog", answer_dialog)
    await widget.open_page(
        """<p data-dddk-safe><button onclick="alert('Sold out')">Add</button>
        <a href=/p/next/ onclick="return confirm('Delete it?')">Delete</a>"""
    )
    assert 'alert: "Sold out"' in await widget.run_task(*build_clicks("Add"))
    result = await widget.run_task(*build_clicks("Delete", "Add"))
    assert "Delete it?" in result and "visitor declined" in result and "Not run" in result
    result = await widget.run_task(*build_clicks("Delete"))
    assert '"Delete it?", and the visitor accepted' in result and "/p/next/" in result
    assert messages == ["Delete it?"] * 2


async def test_approval_reports_that_it_is_waiting_for_the_connection(widget):
    await widget.open_page(FORM)
    await widget.start_task(*build_clicks("Save"))
    await widget.wait_for_approval()
    # Like a half-open connection, this loses frames without closing.
    await widget.page.evaluate("() => { WebSocket.prototype.send = () => {} }")
    await widget.page.context.set_offline(True)
    try:
        await widget.answer_approval("Approve")
        await widget.expect_text("Reconnecting", widget.page.locator(".sheet.open"))
    finally:
        await widget.page.context.set_offline(False)


async def test_request_from_a_frame_is_held_and_its_navigation_is_awaited(widget):
    await widget.open_page(
        f"""<iframe srcdoc="<form method=post action=/save/?fragment><button>Save</button></form>
        <label><input type=checkbox onchange=&quot;{PUT_SCRIPT}&quot; data-dddk-safe>Public">
        </iframe>"""
    )
    await widget.start_task(*build_clicks("Public", "Save"))
    for request_count in range(2):
        await widget.wait_for_approval()
        assert len(widget.site.posted_bodies) == request_count
        await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert "Saved in place" in widget.model.last_snapshot
