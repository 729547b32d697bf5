"""The django-oscar recipe of docs/hosts.md, as a guest who then signs in."""

import pytest
from playwright.async_api import expect

from tests.browser.widget_page import WidgetPage
from tests.projects.oscar_shop.model import format_script
from tests.projects.oscar_shop.server import CUSTOMER_EMAIL, CUSTOMER_PASSWORD

pytestmark = pytest.mark.xdist_group("oscar")


async def test_guest_fills_a_basket_in_the_chat_and_signs_in(browser, oscar_shop):
    async with await browser.new_context(
        base_url=oscar_shop.url, reduced_motion="reduce"
    ) as context:
        widget = WidgetPage(page := await context.new_page())

        async def call_tool(name, **arguments):
            await widget.send_message(format_script({"tool": name, "args": arguments}))

        await page.goto("/basket/")
        await call_tool("search_products", query="MUG stoneware")
        await widget.wait_for_reply('"title":"Stoneware mug"')
        options = {"kind": "OptionGroup", "options": [{"id": 1}, {"id": 2}]}
        await call_tool("present_surface", surface={"root": options})
        await expect(widget.get_card("Stoneware mug")).to_contain_text("£22.00")
        await widget.get_card("Stoneware mug").click()
        await expect(widget.get_card("Burr grinder")).not_to_be_enabled()

        await call_tool("add_to_basket", product_id=1, quantity=2)
        await widget.get_button("Approve").click()
        await widget.wait_for_reply('"items_in_basket":2')
        # The page is refreshed with the HttpOnly cookie of the basket that the tool created.
        await expect(page.locator("#basket_totals")).to_contain_text("£44.00")
        await call_tool("get_basket")
        await widget.wait_for_reply('"total":"44.00"')

        await page.goto("/accounts/login/")
        await page.fill("#id_login-username", CUSTOMER_EMAIL)
        await page.fill("#id_login-password", CUSTOMER_PASSWORD)
        async with page.expect_navigation():
            await page.press("#id_login-password", "Enter")
        await expect(widget.message_input).to_be_visible()  # The panel reopens by itself.
        await call_tool("get_order_status", number="#900001")
        await widget.wait_for_reply('"status":"Shipped"')
