import pytest
from playwright.async_api import expect

pytestmark = pytest.mark.usefixtures("products")


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
async def test_launcher_and_panel_have_no_axe_violations(
    widget, model, override_config, color_scheme
):
    override_config(WIDGET={"STARTERS": ["Where is my order?"], "NOTE": "Replies may be wrong."})
    await widget.page.emulate_media(color_scheme=color_scheme)
    await expect(widget.get_button("Open chat")).to_be_visible()
    assert await widget.get_axe_violations() == []
    await widget.open_panel()
    assert await widget.get_axe_violations() == []
    model.will_call("opening_hours")
    await widget.exchange_messages(model, "Nine to five.")
    model.will_hold("Let me see")
    await widget.send_message("And Sundays?")
    await widget.wait_for_text("Let me see")
    assert await widget.get_axe_violations() == []
    await widget.get_button("Stop").click()
    await widget.wait_for_reply("You stopped")


async def test_keyboard_opens_picks_dismisses_and_closes(widget, model):
    keyboard = widget.page.keyboard
    await widget.get_button("Open chat").focus()
    await keyboard.press("Enter")
    await expect(widget.message_input).to_be_focused()

    await widget.request_gift_surface(model, "modal")
    await expect(widget.get_card("Pour-over kit")).to_be_focused()
    model.will_say("Good choice.")
    await keyboard.press("ArrowRight")
    await keyboard.press("Space")
    await widget.wait_for_reply("Good choice.")
    assert '"g2"' in model.results[-1]
    await expect(widget.message_input).to_be_focused()

    await widget.get_button("New conversation").press("Enter")
    await expect(widget.get_card("Sampler")).to_have_count(0)
    await widget.request_gift_surface(model, "dock")
    await expect(widget.page.locator("#announcer")).to_contain_text("something to choose")
    await widget.get_button("Go to the question").press("Enter")
    await expect(widget.get_card("Pour-over kit")).to_be_focused()
    model.will_say("Never mind.")
    await keyboard.press("Escape")
    await widget.wait_for_reply("Never mind.")
    await expect(widget.message_input).to_be_focused()

    await keyboard.press("Escape")
    await expect(widget.get_button("Open chat")).to_be_focused()


async def test_live_region_announces_a_reply_once(widget, model):
    await widget.open_panel()
    await expect(widget.log).to_have_attribute("aria-live", "polite")
    await widget.log.evaluate("""log => {
        window.announcements = [];
        new MutationObserver((mutations) => mutations.forEach(({target, addedNodes}) => {
            if (target.closest("[aria-live]")?.ariaLive !== "polite") return;
            const texts = [...addedNodes].map((node) => node.textContent.trim());
            announcements.push(...texts.filter(Boolean));
        })).observe(log, {childList: true, subtree: true});
    }""")
    model.will_say("One two three four.", pause=0.06)
    await widget.send_message("Count")
    await widget.wait_for_reply("four.")
    assert await widget.page.evaluate("announcements") == ["Count", "One two three four."]


async def test_enter_during_ime_composition_does_not_send(widget, model):
    await widget.open_panel()
    cdp_session = await widget.page.context.new_cdp_session(widget.page)
    await cdp_session.send(
        "Input.imeSetComposition", {"text": "ni", "selectionStart": 2, "selectionEnd": 2}
    )
    enter_event = {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13}
    await cdp_session.send("Input.dispatchKeyEvent", enter_event)
    await cdp_session.send("Input.insertText", {"text": "你好"})
    await expect(widget.message_input).to_have_value("你好")
    model.will_say("您好")
    await widget.message_input.press("Enter")
    await widget.wait_for_reply("您好")
    assert len(model.requests) == 1


async def test_key_events_do_not_propagate_to_the_host_page(widget):
    await widget.open_panel()
    await widget.page.evaluate("keys = []; addEventListener('keydown', ({key}) => keys.push(key))")
    await widget.message_input.press_sequentially("/s")
    assert await widget.page.evaluate("keys") == []


@pytest.mark.parametrize("placement", ["subtitle", "dock"])
async def test_mobile_widget_is_usable_with_the_virtual_keyboard_open(
    mobile_widget, model, placement
):
    await mobile_widget.request_gift_surface(model, placement)
    await mobile_widget.page.set_viewport_size({"width": 360, "height": 330})
    await expect(mobile_widget.message_input).to_be_in_viewport(ratio=1)
    await expect(mobile_widget.get_button("Close chat")).to_be_in_viewport(ratio=1)
    assert await mobile_widget.log.evaluate("log => log.scrollWidth <= log.clientWidth")
    model.will_say("Good choice.")
    await mobile_widget.log.get_by_role("button", name="Sampler").tap()
    await expect(mobile_widget.log.get_by_text("Good choice.")).to_be_in_viewport()


async def test_link_in_a_reply_closes_the_mobile_panel(mobile_widget, model):
    model.will_say("See [this page](/other/).")
    await mobile_widget.send_message("Where?")
    await mobile_widget.wait_for_reply("this page")
    await mobile_widget.log.get_by_role("link").tap()
    await mobile_widget.page.wait_for_url("**/other/")
    await mobile_widget.open_panel()
    await mobile_widget.wait_for_text("this page")


async def test_panel_is_on_the_left_of_a_right_to_left_page(widget):
    await widget.page.context.add_cookies(
        [{"name": "django_language", "value": "he", "url": widget.page.url}]
    )
    await widget.page.reload()
    await widget.page.locator("#launcher").click()
    await expect(widget.log).to_be_visible()
    assert (await widget.log.bounding_box())["x"] < 100
