"""A purchase on the demo shop's pages, delegated by a support agent."""

import pytest

from tests.demo.server import DemoServer, build_environment
from tests.web_agent.driver import WidgetDriver


@pytest.fixture(scope="module")
def shop_url(tmp_path_factory):
    server_directory = tmp_path_factory.mktemp("shop")
    environment = build_environment(
        server_directory / "db.sqlite3", DJANGO_SETTINGS_MODULE="tests.web_agent.demo_settings"
    )
    with DemoServer(server_directory, environment) as server:
        yield server.url


@pytest.mark.parametrize("viewport_width", [1280, 390])
async def test_delegated_task_selects_and_orders_a_product(browser, shop_url, viewport_width):
    viewport = {"width": viewport_width, "height": 800}
    async with await browser.new_context(base_url=shop_url, viewport=viewport) as context:
        page = await context.new_page()
        widget = WidgetDriver(page)
        await widget.open_page()
        await widget.send_message("Find me a gift")
        await page.locator(".sheet.open [value=g2]").click()
        await widget.expect_text("Shall I check out?")
        assert page.url.endswith("/cart/add?sku=g2")

        await page.evaluate("document.querySelector('dddk-widget').send('Yes, check out')")
        assert "Quantity" in await widget.answer_approval("Approve")
        approval_text = await widget.answer_approval("Approve")
        assert all(
            part in approval_text for part in ("Place order", "2 Example Street", "/checkout/")
        )
        await widget.expect_text("Delegate result: Your order is placed.")
        await widget.expect_text("Burr grinder", page.locator("main"))
        assert "/orders/" in page.url
