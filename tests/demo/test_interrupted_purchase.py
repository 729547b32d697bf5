"""A purchase on a small phone, by a customer who stops, reloads and uses two tabs."""

import pytest
from playwright.async_api import expect

from tests.demo.actions import add_to_cart, click_button, expect_text, open_chat, send_message
from tests.demo.test_purchase import DELIVERY_DETAILS, answer_question

pytestmark = pytest.mark.xdist_group("demo")


async def wait_for_card(page, text):
    """Wait for the open approval with `text`, and check that its buttons and Stop are in view."""
    await expect_text(page.locator(".sheet.open:not([aria-busy])"), text)
    for name in ("Approve", "Decline", "Stop"):
        button = page.get_by_role("button", name=name, exact=True, disabled=False)
        await expect(button).to_be_in_viewport(ratio=1)


async def approve_card(page):
    await page.get_by_role("button", name="Approve", disabled=False).click()


async def test_purchase_survives_interruptions_on_a_phone(open_page):
    viewport = {"width": 320, "height": 568}
    page = await open_page("/products/g6/", viewport=viewport, is_mobile=True, has_touch=True)
    await open_chat(page)
    await send_message(page, "Buy a stoneware mug for me")
    await wait_for_card(page, "Stoneware mug")
    await click_button(page, "Stop")
    await click_button(page, "Try again")
    await wait_for_card(page, "Add to cart")

    await page.keyboard.press("Control+k")
    await page.get_by_role("combobox").fill("dark mode")
    await page.get_by_role("option", name="Switch theme").click()
    await page.get_by_role("radio", name="dark").check()
    await click_button(page, "Run")
    await expect(page.locator("html")).to_have_attribute("data-theme", "dark")

    await approve_card(page)
    await page.wait_for_url("**/cart/", wait_until="commit")
    await page.reload()
    await answer_question(page, "Your full name", DELIVERY_DETAILS)
    await wait_for_card(page, "US$27")
    await page.set_viewport_size({"width": 667, "height": 375})
    await wait_for_card(page, "Stoneware mug")
    await page.set_viewport_size(viewport)

    other_tab = await page.context.new_page()
    # Every tab shows the card, which would cover the button in a small viewport.
    await other_tab.set_viewport_size({"width": 1000, "height": 1400})
    await add_to_cart(other_tab, "g2")
    await other_tab.close()
    await approve_card(page)
    await wait_for_card(page, "US$142")
    await expect_text(page.locator(".sheet.open"), "Burr grinder")
    await approve_card(page)
    await page.wait_for_url("**/orders/*/")
    await expect_text(page.locator("#narration"), "Tell me if you need anything else.")
    await expect(page.get_by_role("log")).to_be_hidden()
    await expect(page.get_by_role("main").locator("dd.sum")).to_have_text("US$142")


async def test_guest_can_correct_the_delivery_note(page):
    await add_to_cart(page, "g6")
    await page.goto("/checkout/")
    note = page.get_by_role("main").locator("textarea")
    await note.fill("Leave it untill tommorow.")
    await note.press("Control+a")
    await page.get_by_text("Fix spelling").click()
    await click_button(page, "Accept")
    await expect(note).to_have_value("Leave it until tomorrow.")
