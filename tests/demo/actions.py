"""Playwright actions and assertions for the demo site."""

from playwright.async_api import expect


async def expect_visible(locator):
    await expect(locator).to_be_visible()


async def expect_text(locator, text):
    await expect(locator).to_contain_text(text)


async def click_button(page, name):
    await page.get_by_role("button", name=name, exact=True).click()


async def sign_in(page, username):
    await page.goto("/sign-in/")
    await page.get_by_label("Username").fill(username)
    await page.get_by_label("Password").fill("slow-pour")
    await click_button(page, "Sign in")
    await page.wait_for_url("**/orders/")


async def open_chat(page):
    """Open the widget and return the locator of its message log."""
    await click_button(page, "Open chat")
    await expect_visible(page.get_by_role("textbox", name="Message"))
    return page.get_by_role("log")


async def send_message(page, text):
    await page.get_by_role("textbox", name="Message", exact=True).fill(text)
    await click_button(page, "Send")


async def add_to_cart(page, sku):
    await page.goto(f"/cart/add?sku={sku}")
    await click_button(page, "Add to cart")
    await page.wait_for_url("**/cart/")


async def check_out(page):
    """Submit the checkout form and return the order number."""
    await page.get_by_role("link", name="Go to checkout").click()
    details = {
        "Full name": "Test customer",
        "Email": "test@example.com",
        "Street address": "2 Example Street",
        "City": "Example City",
        "Postal code": "11111",
    }
    for label, value in details.items():
        await page.get_by_label(label).fill(value)
    await click_button(page, "Place order")
    await page.wait_for_url("**/orders/*/")
    return page.url.split("/")[-2]
