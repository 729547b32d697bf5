"""The demo's order pages notify a customer, show their chat and export their data."""

import json

import pytest
from playwright.async_api import expect

from tests.demo.actions import click_button, expect_text, open_chat, sign_in

pytestmark = pytest.mark.xdist_group("demo")


async def test_status_change_reaches_the_chat_and_the_export(open_page):
    customer_page, staff_page = await open_page(), await open_page()
    await sign_in(customer_page, "customer")
    log = await open_chat(customer_page)
    await sign_in(staff_page, "staff")
    await staff_page.goto("/admin/shop/order/?status__exact=delivered&public_sample__exact=0")
    await (
        staff_page.locator("#result_list tbody tr", has_text="customer")
        .locator("th a")
        .first.click()
    )
    for status in ("shipped", "delivered"):  # Other tests need the order as it was.
        await staff_page.locator("#id_status").select_option(status)
        await click_button(staff_page, "Save and continue editing")
        await expect_text(log, f"is now: {status.title()}")
        await expect(staff_page.locator(".field-render_latest_chat")).to_contain_text(
            status.title()
        )
    await staff_page.goto("/admin/shop/order/")
    await staff_page.locator("#action-toggle").check()
    await staff_page.locator("[name=action]").first.select_option("export_support_data")
    async with staff_page.expect_download() as download:
        await staff_page.locator("[name=index]").first.click()
    export = json.loads((await (await download.value).path()).read_text())
    assert "is now: Shipped" in json.dumps(export["customer"]["conversations"])
    await click_button(customer_page, "New conversation")
    await expect(log).not_to_contain_text("is now")
