"""The demo's palette entries, and the theme tool as a command and as an agent tool."""

import pytest
from playwright.async_api import expect

from tests.demo.actions import (
    click_button,
    expect_text,
    expect_visible,
    open_chat,
    send_message,
    sign_in,
)

pytestmark = pytest.mark.xdist_group("demo")

LIGHT_BACKGROUND, DARK_BACKGROUND = "rgb(251, 247, 241)", "rgb(25, 20, 18)"


async def select_palette_option(page, name):
    await click_button(page, "Pages and commands, Ctrl K")
    await page.get_by_role("option", name=name).first.click()


async def test_guest_navigates_and_tracks_order_from_palette(open_page):
    page = await open_page("/cart/")
    await page.keyboard.press("Control+k")
    await expect_visible(page.get_by_role("option", name="Sign in"))
    for name in ("Dashboard", "Return an item"):
        await expect(page.get_by_role("option", name=name)).to_have_count(0)
    await page.keyboard.type("help\n")
    await page.wait_for_url("**/help/")

    await page.keyboard.press("Control+k")
    await page.keyboard.type("limescale")
    await page.get_by_role("option", name="Cleaning and descaling").click()
    await page.wait_for_url("**/help/cleaning/")

    await select_palette_option(page, "Track an order")
    await page.get_by_role("dialog").get_by_role("textbox").fill("#12345")
    await click_button(page, "Run")
    await expect_text(page.get_by_role("log"), "Handed to the carrier")


async def test_customer_opens_return_form_from_palette(page):
    await sign_in(page, "customer")
    await select_palette_option(page, "Return an item")
    await expect_visible(page.get_by_role("combobox", name="Reason"))


async def test_theme_is_set_by_agent_and_palette_and_persists(page):
    body = page.locator("body")
    await open_chat(page)
    await send_message(page, "Switch to dark mode")
    await expect(body).to_have_css("background-color", DARK_BACKGROUND, timeout=30_000)
    await expect_text(page.get_by_role("log"), "its dark colours.")
    await page.reload()
    await expect(body).to_have_css("background-color", DARK_BACKGROUND)

    await page.keyboard.press("Control+k")
    await page.get_by_role("option", name="Switch theme").click()
    await page.get_by_role("radio", name="Light").check()
    await click_button(page, "Run")
    await expect(body).to_have_css("background-color", LIGHT_BACKGROUND, timeout=30_000)
