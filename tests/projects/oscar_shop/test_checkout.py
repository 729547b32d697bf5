"""A WebAgent buys a product on django-oscar's own pages, from the search to the placed order."""

import sqlite3
from contextlib import closing

import pytest

from tests.projects.oscar_shop.model import format_script
from tests.web_agent.driver import WidgetDriver
from tests.web_agent.scripted_model import build_action

pytestmark = pytest.mark.xdist_group("oscar")

ADDRESS = {
    "First name": "Test",
    "Last name": "Customer",
    "First line of address": "2 Example Street",
    "City": "London",
    "Post/Zip-code": "N1 9GU",
}
PURCHASE_SCRIPT = format_script(
    {"tool": "operate_site", "args": {"task": "Buy a stoneware mug"}},
    [
        build_action("fill_input", 'textbox "Search', value="mug"),
        build_action("press_key", key="Enter"),
    ],
    [build_action("click", 'link "Stoneware mug"')],
    [build_action("click", 'button "Add to cart"')],
    [build_action("click", 'link "Checkout now"')],
    [
        build_action("fill_input", "My email address", value="guest@example.com"),
        build_action("click", 'button "Continue"'),
    ],
    [
        *(build_action("fill_input", f'"{name}', value=value) for name, value in ADDRESS.items()),
        build_action("click", 'button "Continue"'),
    ],
    [build_action("click", 'link "Continue"')],
    [build_action("click", 'button "Place order"')],
)


def get_order_totals(server):
    with closing(sqlite3.connect(server.database_path)) as database:
        query = "SELECT total_incl_tax FROM order_order WHERE guest_email = 'guest@example.com'"
        return [total for (total,) in database.execute(query)]


async def test_checkout_asks_again_after_the_basket_changes_in_another_tab(browser, oscar_shop):
    async with await browser.new_context(
        base_url=oscar_shop.url, reduced_motion="reduce"
    ) as context:
        widget = WidgetDriver(await context.new_page())
        await widget.open_page(path="/basket/")
        await widget.send_message(PURCHASE_SCRIPT)

        async def approve_request():
            return " ".join((await widget.answer_approval("Approve")).split())

        card_text = await approve_request()
        assert "Stoneware mug £22.00 quantity 1 Sent to /basket/add/1/" in card_text
        assert "(private)" not in card_text
        assert "guest@example.com" in await approve_request()
        assert "2 Example Street" in await approve_request()
        await widget.wait_for_approval()

        other_tab = await context.new_page()
        await other_tab.goto("/catalogue/burr-grinder_2/")
        await other_tab.get_by_role("button", name="Add to cart").first.click()
        await other_tab.get_by_role("link", name="Checkout now").wait_for()
        await other_tab.close()

        card_text = await approve_request()
        assert "Stoneware mug" in card_text and "Order total £22.00" in card_text
        card_text = " ".join((await widget.wait_for_approval()).split())
        assert all(part in card_text for part in ("changed", "Burr grinder", "Order total £142.00"))
        assert get_order_totals(oscar_shop) == []
        await approve_request()
        await widget.expect_text("now at /checkout/thank-you/")
        assert get_order_totals(oscar_shop) == [142]
