"""Attaching files in a browser."""

import asyncio

import pytest
from playwright.async_api import expect

from dddk_django import present_form
from tests.attachments.samples import HEIC_PATH, build_image, build_pdf
from tests.attachments.test_conversation import get_file_names
from tests.attachments.test_forms import ClaimForm
from tests.browser.widget_page import WidgetPage
from tests.site import agents

UPLOAD_URL = "**/dddk/files/?ticket=*"
DISPATCH_FILE = """(target, [type, name, bytes]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(bytes)], name));
    const options = {bubbles: true, clipboardData: transfer, dataTransfer: transfer};
    target.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
}"""


@pytest.fixture
async def widget(page, model):
    await page.goto("/")
    await (widget := WidgetPage(page)).open_panel()
    return widget


def describe_file(name, data=None):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data or build_image()}


async def pick_file(widget, file):
    async with widget.page.expect_file_chooser() as chooser:
        await widget.get_button("Attach a file").click()
    await (await chooser.value).set_files(file)


async def test_pick_paste_and_drop_with_one_refusal(widget, model):
    page = widget.page
    await pick_file(widget, HEIC_PATH)
    await widget.message_input.evaluate(DISPATCH_FILE, ["paste", "a.png", [*build_image("PNG")]])
    await widget.log.evaluate(DISPATCH_FILE, ["drop", "b.pdf", [*build_pdf()]])
    await pick_file(widget, describe_file("page.jpg", b"<html>"))
    await widget.send_message("It broke")
    await expect(page.get_by_text("This type of file cannot be sent")).to_be_visible()
    await expect(page.get_by_text("Remove the file that was not uploaded")).to_be_visible()
    await expect(widget.message_input).to_have_value("It broke")
    assert await widget.get_axe_violations() == []
    await widget.get_button("Remove: page.jpg").click()
    model.will_say("I see it.")
    await widget.get_button("Send").click()
    await widget.wait_for_reply("I see it.")
    assert get_file_names(model.requests[0]) == ["rotated.jpg", "a.png", "b.pdf"]
    await expect(widget.log.locator("img").first).to_have_js_property("naturalHeight", 128)
    await expect(page.get_by_role("listitem")).to_have_count(0)
    assert await widget.get_axe_violations() == []


async def test_upload_survives_a_lost_connection_and_a_page_change(widget, model):
    page, is_held = widget.page, asyncio.Event()
    await page.route(UPLOAD_URL, lambda route: route.abort())
    await pick_file(widget, describe_file("photo.jpg"))
    await expect(page.get_by_text("The file could not be uploaded.")).to_be_visible()
    await page.route(UPLOAD_URL, lambda route: is_held.set())
    await widget.get_button("Send").click()
    await is_held.wait()
    await expect(page.get_by_role("progressbar", name="photo.jpg")).to_be_visible()
    await page.route(UPLOAD_URL, lambda route: route.continue_())
    model.will_say("I see it.")
    await page.reload()
    await widget.wait_for_reply("I see it.")
    assert get_file_names(model.requests[0]) == ["photo.jpg"]


async def test_waiting_message_is_not_sent_to_another_conversation(widget, model):
    page, routes = widget.page, asyncio.Queue()
    await widget.exchange_messages(model)
    await page.route(UPLOAD_URL, lambda route: routes.put_nowait(route))
    await pick_file(widget, describe_file("photo.jpg"))
    await widget.send_message("It broke")
    await expect(page.get_by_text("This will be sent when")).to_be_visible()
    await widget.get_button("New conversation").click()
    await expect(widget.log).not_to_contain_text("Hello there.")
    await (await routes.get()).continue_()
    await expect(page.get_by_role("progressbar")).to_have_count(0)
    await expect(widget.message_input).to_have_value("It broke")
    await expect(widget.get_button("Remove: photo.jpg")).to_be_visible()


async def test_refused_message_keeps_its_text_and_file(widget, override_config):
    override_config(LIMITS={"MESSAGE_LENGTH": 3})
    await pick_file(widget, describe_file("photo.jpg"))
    await widget.send_message("Too long")
    await expect(widget.page.get_by_text("That message is too long")).to_be_visible()
    await expect(widget.get_button("Remove: photo.jpg")).to_be_visible()
    await expect(widget.message_input).to_have_value("Too long")


async def test_form_keeps_its_file_after_an_error_and_a_reload(widget, model, monkeypatch):
    page, tools = widget.page, {"claim_form": present_form(ClaimForm)}
    monkeypatch.setattr(agents.support, "tools", tools)
    model.will_call("claim_form").will_say("Booked.")
    await widget.send_message("It broke")
    await page.get_by_label("Photo").set_input_files(HEIC_PATH)
    await widget.get_button("Submit").click()
    await expect(page.get_by_text("This field is required.")).to_have_count(1)
    await expect(widget.get_button("Remove: rotated.jpg")).to_be_visible()
    assert await widget.get_axe_violations() == []
    await page.reload()
    await page.get_by_label("Details").fill("Cracked")
    await widget.get_button("Submit").click()
    await widget.wait_for_reply("Booked.")
    assert model.results == ['{"submitted":{"details":"Cracked","photo":"rotated.jpg"}}']
    await expect(widget.log.get_by_role("link", name="rotated.jpg")).to_be_visible()
