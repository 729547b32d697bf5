import pytest
from playwright.async_api import expect

from dddk_django.models import IntentEvent
from tests.browser.widget_page import GIFT_SURFACE, WebSocketProxy, WidgetPage, log_in

pytestmark = pytest.mark.usefixtures("products")


async def test_modal_can_be_closed_to_type_the_answer(widget, model):
    await widget.request_gift_surface(model, "modal")
    await widget.get_button("Type an answer instead").click()
    await expect(widget.message_input).to_be_focused()
    await widget.page.reload()
    await expect(widget.log.get_by_role("button", name="Sampler")).to_be_enabled()
    model.will_say("Good choice.")
    await widget.send_message("burr grinder")
    await widget.wait_for_reply("Good choice.")
    assert (await IntentEvent.objects.aget(kind="agent_answered")).via == "text"


async def test_closing_the_panel_keeps_the_wait_open(widget, model):
    await widget.request_gift_surface(model, "inline")
    await widget.get_button("Close chat").click()
    await widget.open_panel()
    await expect(widget.get_card("Sampler")).to_be_enabled()
    assert not await IntentEvent.objects.filter(kind="agent_answered").aexists()


async def test_form_input_persists_across_reconnect_reload_and_validation_errors(page, model):
    proxy, widget = await WebSocketProxy().attach_to_page(page), WidgetPage(page)
    await page.goto("/")
    model.will_call("callback_form")
    await widget.send_message("Call me")
    phone_input, day_input = page.get_by_label("Phone"), page.get_by_role("textbox", name="Day")
    await phone_input.fill("555 0100")
    await proxy.drop_connections()
    await expect(page.get_by_text("Reconnecting")).to_be_visible()
    proxy.is_online = True
    await expect(page.get_by_text("Reconnecting")).to_be_hidden()
    await expect(phone_input).to_be_focused()
    await page.reload()
    await expect(phone_input).to_have_value("555 0100")
    await day_input.fill("2027-01-03")
    await widget.get_button("Submit").click()
    await widget.wait_for_text("We are closed on Sundays.")
    await expect(day_input).to_be_focused()
    assert await widget.get_axe_violations() == []
    model.will_say("Booked.")
    await day_input.fill("2027-01-04")
    await day_input.press("Enter")
    await widget.wait_for_reply("Booked.")
    assert "555 0100" not in await page.evaluate("JSON.stringify(sessionStorage)")


async def test_approval_runs_once_and_closes_in_every_tab(widget, model, order):
    await log_in(widget.page.context, widget.page.url, order.customer)
    model.will_call("cancel_order", id="12345").will_say("Cancelled.")
    await widget.send_message("Cancel it")
    other_tab = WidgetPage(await widget.page.context.new_page())
    await other_tab.page.goto("/")
    await other_tab.open_panel()
    await expect(other_tab.get_button("Approve")).to_be_enabled()
    await widget.get_button("Approve").dblclick()
    await other_tab.wait_for_reply("Cancelled.")
    await expect(other_tab.get_button("Approve")).to_be_disabled()
    await order.arefresh_from_db()
    assert order.cancellations == 1


async def test_host_script_can_send_messages_mount_surfaces_and_receive_intents(widget, model):
    model.will_call("present_surface", surface=GIFT_SURFACE, placement="modal")
    model.will_say("Good choice.")
    await widget.page.evaluate("""() => {
        window.intents = [];
        addEventListener("dddk:intent", ({detail}) => intents.push([detail.kind, detail.answer]));
        addEventListener("dddk:surface", (event) => {
            event.preventDefault();
            window.surfaceDetail = event.detail;
        });
        return document.querySelector("dddk-widget").send("A gift, please");
    }""")
    await widget.page.wait_for_function("window.surfaceDetail")
    surface_summary = await widget.page.evaluate(
        "[surfaceDetail.placement, surfaceDetail.surface.root.kind]"
    )
    assert surface_summary == ["modal", "OptionGroup"]
    await expect(widget.get_card("Sampler")).to_have_count(0)
    assert (await widget.page.evaluate("surfaceDetail.resolve({value: 'nothing'})"))["ok"] is False
    assert await widget.page.evaluate("surfaceDetail.resolve({value: 'g3'})") == {"ok": True}
    await widget.wait_for_reply("Good choice.")
    assert await widget.page.evaluate("intents") == [
        ["agent_asked", None],
        ["agent_answered", "g3"],
    ]
    assert await widget.page.evaluate("surfaceDetail.signal.aborted")
