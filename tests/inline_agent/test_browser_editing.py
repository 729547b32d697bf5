"""Requesting, accepting and rejecting suggestions in the inline editor."""

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from dddk_django import AgentSession, IntentEvent
from tests.client import wait_until
from tests.inline_agent.editor_driver import get_button, get_editor, request_suggestion, select_text

READ_TEXT_SCRIPT = "field => field.value ?? field.innerText"


async def get_axe_violations(page):
    return [violation["id"] for violation in (await Axe().run(page)).response["violations"]]


@pytest.mark.parametrize("url", ["/write/", "/write/chat/"])
async def test_accept_replaces_only_the_selection_and_is_undoable(staff_page, model, url):
    original = "👩‍🚀 猫 teh cat.  teh dog \nteh end"
    await staff_page.goto(url)
    await select_text(staff_page, "#body", original, "  teh dog \n")
    gate = model.will_hold("the ", "dog 🐕")
    await get_button(staff_page, "Fix spelling").click()
    await expect(staff_page.locator("ins")).to_have_text("the")
    await expect(get_button(staff_page, "Accept")).to_be_disabled()
    gate.set()
    await get_button(staff_page, "Accept").click()
    await expect(staff_page.locator("#body")).to_have_value(
        "👩‍🚀 猫 teh cat.  the dog 🐕 \nteh end"
    )
    await expect(get_editor(staff_page)).to_be_hidden()
    await staff_page.keyboard.press("Control+z")
    await expect(staff_page.locator("#body")).to_have_value(original)
    assert "teh cat" not in repr(model.requests)
    assert not await AgentSession.objects.aexists()


async def test_editor_is_keyboard_operable_and_accessible(fields_page, model):
    press_key = fields_page.keyboard.press
    await fields_page.locator("#title").press_sequentially("hey you")
    await press_key("Control+a")
    await expect(get_editor(fields_page)).to_be_visible()
    assert await get_axe_violations(fields_page) == []
    model.will_say("Dear\ncustomer")
    for key in ["Tab", *["ArrowRight"] * 4, "Enter", "ArrowRight", "Enter"]:
        await press_key(key)
    await expect(get_button(fields_page, "Accept")).to_be_focused()
    assert await get_axe_violations(fields_page) == []
    await press_key("Enter")
    await expect(fields_page.locator("#title")).to_have_value("Dear customer")
    await expect(fields_page.locator("#title")).to_be_focused()
    prompt = model.requests[0].messages[0].text
    assert "tone professional" in prompt and "at most 30 characters" in prompt


async def test_escape_restores_the_form_tab_order(fields_page):
    press_key = fields_page.keyboard.press
    await select_text(fields_page, "#title", "some words")
    await expect(get_editor(fields_page)).to_be_visible()
    await press_key("Tab")
    await press_key("Escape")
    await expect(fields_page.locator("#title")).to_be_focused()
    await press_key("Tab")
    await expect(fields_page.locator("#body")).to_be_focused()
    await press_key("Shift+Tab")  # Focus selects the title again, which must not open the editor.
    await press_key("Tab")
    await expect(fields_page.locator("#body")).to_be_focused()
    await expect(get_editor(fields_page)).to_be_hidden()


async def test_paragraph_is_replaced_with_plain_text_and_is_undoable(fields_page, model):
    original = "<p>frist one</p><p>second <b>one</b></p>"
    rich_field = fields_page.locator("#rich")
    await rich_field.evaluate("(field, html) => field.innerHTML = html", original)
    await fields_page.get_by_text("frist one").click(click_count=3, position={"x": 9, "y": 9})
    await request_suggestion(fields_page, model, "<i>first</i> one")
    await get_button(fields_page, "Accept").click()
    assert (
        await rich_field.inner_html()
        == "<p>&lt;i&gt;first&lt;/i&gt; one</p><p>second <b>one</b></p>"
    )
    await fields_page.keyboard.press("Control+z")
    assert await rich_field.inner_html() == original


async def test_rich_text_replacement_keeps_formatting_and_whitespace(fields_page, model):
    rich_field = fields_page.locator("#rich")
    await rich_field.evaluate("field => field.innerHTML = '<b>teh 猫 sat</b> down'")
    await rich_field.press("Home")
    for _ in "teh ":
        await fields_page.keyboard.press("Shift+ArrowRight")
    await request_suggestion(fields_page, model, "The")
    await get_button(fields_page, "Accept").click()
    assert await rich_field.inner_html() == "<b>The 猫 sat</b> down"


async def test_selection_containing_a_link_is_rejected(fields_page, model):
    await fields_page.locator("#rich").evaluate(
        "field => field.innerHTML = 'see <a href=/>this</a> now'"
    )
    await fields_page.locator("#rich").press("Control+a")
    await get_button(fields_page, "Improve").click()
    await expect(fields_page.get_by_role("alert")).to_contain_text("would be lost")
    assert model.requests == []


@pytest.mark.parametrize("selector", ["#body", "#rich"])
async def test_accept_fails_if_the_field_text_changed(fields_page, model, selector):
    await fields_page.locator(selector).press_sequentially("teh cat")
    await fields_page.keyboard.press("Control+a")
    await request_suggestion(fields_page, model, "the cat")
    await fields_page.locator(selector).press("End")
    await fields_page.keyboard.type("s")
    await get_button(fields_page, "Accept").click()
    await expect(fields_page.get_by_role("alert")).to_contain_text("has changed")
    assert await fields_page.locator(selector).evaluate(READ_TEXT_SCRIPT) == "teh cats"
    await fields_page.locator(selector).press("Control+a")
    await expect(get_button(fields_page, "Improve")).to_be_visible()


async def test_suggestion_over_maxlength_cannot_be_accepted(fields_page, model):
    await select_text(fields_page, "#title", "A title of some length", "title")
    await request_suggestion(fields_page, model, "very much longer heading", "Longer")
    await expect(fields_page.get_by_role("alert")).to_contain_text("too long for this field")
    await expect(get_button(fields_page, "Accept")).to_be_hidden()
    await request_suggestion(fields_page, model, "heading", "Try again")
    await get_button(fields_page, "Accept").click()
    await expect(fields_page.locator("#title")).to_have_value("A heading of some length")


async def test_reject_cancels_the_model_call_and_keeps_the_text(fields_page, model):
    await select_text(fields_page, "#body", "keep me")
    model.will_hold("lose ")
    await fields_page.get_by_label("Instruction").fill("Rhyme it")
    await fields_page.keyboard.press("Enter")
    await expect(fields_page.locator("ins")).to_contain_text("lose")
    await get_button(fields_page, "Reject").click()
    await expect(fields_page.locator("#body")).to_have_value("keep me")
    assert (await wait_until(IntentEvent.objects.first)).payload["ok"] is False
    assert model.requests[0].messages[0].text.endswith("Rhyme it")


async def test_explanation_cannot_be_accepted(fields_page, model):
    await select_text(fields_page, "#body", "crema")
    await request_suggestion(fields_page, model, "The foam on an espresso.", "Explain")
    await expect(fields_page.locator("#diff")).to_have_text("The foam on an espresso.")
    await expect(get_button(fields_page, "Accept")).to_be_hidden()


async def test_request_is_retried_if_the_socket_closes_before_it_is_sent(staff_page, model):
    sockets = []

    async def close_first_socket(socket):
        sockets.append(socket)
        if sockets[1:]:
            socket.connect_to_server()
        else:
            await socket.close()

    await staff_page.route_web_socket(lambda url: "dddk-socket" in url, close_first_socket)
    await staff_page.goto("/write/")
    await select_text(staff_page, "#body", "teh")
    await request_suggestion(staff_page, model, "the")
    await expect(get_button(staff_page, "Accept")).to_be_enabled()


@pytest.mark.parametrize("selector", ["#body", "#rich"])
async def test_multiline_replacement_is_one_undo_step(fields_page, model, selector):
    text_field = fields_page.locator(selector)
    await text_field.press_sequentially("one\ntwo")
    await fields_page.keyboard.press("Control+a")
    await request_suggestion(fields_page, model, "1\n2\n3")
    await get_button(fields_page, "Accept").click()
    assert await text_field.evaluate(READ_TEXT_SCRIPT) == "1\n2\n3"
    assert "one\ntwo" in model.requests[0].messages[0].text
    await fields_page.keyboard.press("Control+z")
    assert await text_field.evaluate(READ_TEXT_SCRIPT) == "one\ntwo"
