"""The demo's admin: the InlineAgent and the sample traffic."""

import pytest
from playwright.async_api import expect

from tests.demo.actions import click_button, expect_visible, sign_in

pytestmark = pytest.mark.xdist_group("demo")


async def run_inline_action(page, field, text, action):
    await field.fill(text)
    await field.press("Control+a")
    await click_button(page, action)


async def accept_edit(page):
    await page.get_by_role("button", name="Accept", disabled=False).click()


async def test_inline_agent_corrects_shortens_and_refuses_unsupported_action(page):
    await sign_in(page, "staff")
    await page.goto("/admin/shop/product/1/change/")
    description, original_text = page.get_by_label("Description"), "Teh ☕👩‍👩‍👧 cofee, 珈琲"
    await run_inline_action(page, description, original_text, "Fix spelling")
    await accept_edit(page)
    await expect(description).to_have_value("The ☕👩‍👩‍👧 coffee, 珈琲")
    await description.press("Control+z")
    await expect(description).to_have_value(original_text)

    await page.goto("/admin/shop/article/1/change/")
    body = page.get_by_label("Body")
    await run_inline_action(page, body, "Rinse it in order to keep it really clean.", "Shorter")
    await accept_edit(page)
    await expect(body).to_have_value("Rinse it to keep it clean.")
    await run_inline_action(page, body, "Rinse it.", "Translate")
    await expect_visible(page.get_by_text("That needs a real model."))
    await expect(page.get_by_role("button", name="Accept")).to_have_count(0)


async def test_dashboard_has_sample_data_and_inbox_has_inline_agent(page):
    await sign_in(page, "staff")
    await page.goto("/admin/dddk_django/dashboard/")
    await expect_visible(page.get_by_text("Which gift suits them?").first)
    await page.goto("/admin/dddk_django/inbox/")
    await page.get_by_role("link").filter(has_text="cracked hopper").first.click()
    reply = page.get_by_role("textbox", name="Reply")
    await run_inline_action(page, reply, "You will recieve a new one tommorow.", "Fix spelling")
    await accept_edit(page)
    await expect(reply).to_have_value("You will receive a new one tomorrow.")
