"""The checkout charges only a total that it has shown."""

import pytest
from playwright.async_api import expect

from tests.demo.actions import add_to_cart, click_button, expect_text, open_chat, send_message

pytestmark = pytest.mark.xdist_group("demo")

DELIVERY_DETAILS = {
    "Full name": "Ada Test",
    "Email": "ada@example.com",
    "Street address": "2 Example Street",
    "City": "Graz",
    "Postal code": "11111",
}


async def test_checkout_shows_the_total_that_is_charged(page):
    main = page.get_by_role("main")
    await add_to_cart(page, "g6")
    await page.goto("/checkout/")
    for label, value in DELIVERY_DETAILS.items():
        await page.get_by_label(label).fill(value)
    other_tab = await page.context.new_page()
    await add_to_cart(other_tab, "g6")
    await other_tab.close()

    await click_button(page, "Place order")
    await expect_text(main, "Your total is now US$49.")
    await expect(main.locator("dd.sum")).to_have_text("US$49")

    await open_chat(page)
    await send_message(page, "add a burr grinder")
    await expect(main.locator("dd.sum")).to_have_text("US$164")
    await expect(main).not_to_contain_text("US$49")
    await expect_text(page.locator("#cart-link"), "3")
    await expect(main.get_by_label("City")).to_have_value("Graz")
    await page.evaluate("document.querySelector('dddk-widget').close()")
    await click_button(page, "Place order")
    await page.wait_for_url("**/orders/*/")
    await expect(main.locator("dd.sum")).to_have_text("US$164")
