"""A refund that staff approve in the inbox while the customer keeps chatting."""

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from tests.demo.actions import click_button, expect_text, open_chat, send_message, sign_in

pytestmark = pytest.mark.xdist_group("demo")


async def test_refund_runs_after_staff_approve_it(page, open_page):
    await sign_in(page, "customer")
    await page.goto("/orders/12340/")
    log = await open_chat(page)
    await send_message(page, "Please refund $12.50 of order 12340")
    await expect_text(log, "Sent to our team for approval")
    await send_message(page, "Where is order 12345?")
    await expect_text(log, "has shipped")

    inbox = await open_page(viewport={"width": 375, "height": 700}, color_scheme="dark")
    await sign_in(inbox, "staff")
    await inbox.goto("/admin/dddk_django/inbox/")
    request = inbox.get_by_role("article").filter(has_text="refund_order")
    await expect(request.get_by_role("definition")).to_have_text(["12340", "12.50"])
    results = await Axe().run(inbox, context="#dddk-approvals", options={"preload": False})
    assert not results.violations_count, results.generate_report()
    await click_button(inbox, "Approve")
    await expect_text(inbox.locator(".messagelist"), "Approved and done")

    await expect_text(log, "Approved by our team, and done: Refund order")
    await expect_text(log, "US$12.50 is on its way")
    await expect(page.get_by_text("Refunded: US$12.50")).to_be_visible()
