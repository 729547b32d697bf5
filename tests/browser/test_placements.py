import json

import pytest
from playwright.async_api import expect

from tests.browser.widget_page import present_surface

pytestmark = pytest.mark.usefixtures("products")
SALE_SURFACE = {"root": {"kind": "Text", "text": "Free shipping today"}}


@pytest.mark.parametrize("placement", ["subtitle", "modal", "dock", "inline"])
async def test_choice_persists_across_a_reload_and_stays_in_the_thread(widget, model, placement):
    await widget.request_gift_surface(model, placement)
    await widget.page.reload()
    is_in_thread = placement in ("inline", "subtitle")
    container = widget.log if is_in_thread else widget.page.locator(f"#{placement}")
    grinder_card = container.get_by_role("button", name="Burr grinder")
    await expect(grinder_card).to_be_in_viewport()
    assert await widget.get_axe_violations() == []
    model.will_say("Good choice.")
    await grinder_card.dblclick()
    await widget.wait_for_reply("Good choice.")
    assert json.loads(model.results[-1]) == {"value": "g2", "cancelled": False}
    for should_reload in (False, True):
        if should_reload:
            await widget.page.reload()
        await expect(widget.log.locator("[data-picked]:disabled")).to_contain_text("Burr grinder")
        await expect(widget.get_button("Dismiss")).to_have_count(0)


async def test_host_surface_is_visible_in_each_placement_with_the_panel_closed(widget, model):
    await widget.exchange_messages(model)
    for placement in ("banner", "toast", "fab", "indicator", "palette"):
        await widget.get_button("Close chat").click()
        await present_surface(SALE_SURFACE, placement)
        sale_text = widget.page.locator(f"#{placement}").get_by_text("Free shipping today")
        await expect(sale_text).to_be_in_viewport()
        assert await widget.get_axe_violations() == [], placement
        await widget.get_button("Dismiss").click()
        await expect(sale_text).to_have_count(0)
        await widget.open_panel()
        await expect(widget.log).not_to_contain_text("skipped", use_inner_text=True)


async def test_non_interactive_inline_surface_has_no_dismiss_button(widget, model):
    await widget.exchange_messages(model)
    await present_surface(SALE_SURFACE, "inline")
    await widget.wait_for_text("Free shipping today")
    await expect(widget.get_button("Dismiss")).to_have_count(0)


async def test_inline_surface_is_mounted_in_the_host_slot(widget, model):
    await widget.page.locator("main").evaluate("main => main.dataset.dddkInline = ''")
    await widget.request_gift_surface(model, "inline")
    assert await widget.get_axe_violations() == []
    model.will_say("Good choice.")
    await widget.page.locator("main").get_by_role("button", name="Pour-over kit").click()
    await widget.wait_for_reply("Good choice.")
    await expect(widget.page.locator("main").get_by_role("button")).to_have_count(0)
