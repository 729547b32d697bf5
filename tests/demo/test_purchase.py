"""The support agent delegates a purchase to the WebAgent, which operates the shop's pages."""

import pytest
from playwright.async_api import expect

from tests.demo.actions import (
    add_to_cart,
    click_button,
    expect_text,
    expect_visible,
    open_chat,
    send_message,
)

pytestmark = pytest.mark.xdist_group("demo")

PHONE_OPTIONS = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True}
DELIVERY_DETAILS = (
    "name: Ada Test, ada@example.com, address: 2 Example Street, city: 東京, zip: 11111"
)


async def answer_approval(page, action_name, decision):
    await expect_visible(
        page.get_by_text(f"Go ahead with “{action_name}”?").filter(visible=True).first
    )
    await page.get_by_role("button", name=decision, disabled=False).click()


async def answer_question(page, question, text):
    textbox = page.get_by_role("textbox", name=question, disabled=False)
    await textbox.fill(text)
    await textbox.press("Enter")


async def test_purchase_requires_approval_before_each_post(open_page):
    page = await open_page("/")
    posts = []

    def record_post(request):
        if request.method == "POST" and "/dddk/" not in request.url:
            posts.append(request)

    page.on("request", record_post)
    message_log = await open_chat(page)
    await send_message(page, "Help me find a gift")
    await page.get_by_role("button", name="Burr grinder").click()
    await expect_visible(page.get_by_role("button", name="Buy it for me"))
    await send_message(page, "Order it for me please, my name is Ada Test")

    await expect_visible(page.get_by_role("button", name="Approve"))
    assert page.url.endswith("/products/g2/")
    assert posts == []
    await answer_approval(page, "Add to cart", "Approve")
    await answer_question(
        page, "Your email, street", "not an email, 2 Example Street, Example City, 11111"
    )
    await answer_question(page, "did not accept that. Your email?", "ada@example.com")

    await expect_visible(page.get_by_role("button", name="Approve", disabled=False))
    await expect(page.get_by_role("main").get_by_label("Full name")).to_have_value("Ada Test")
    assert len(posts) == 1
    await answer_approval(page, "Place order", "Approve")
    await page.wait_for_url("**/orders/*/")
    await expect_text(page.get_by_role("main"), "11111 Example City")
    await expect_text(message_log, f"Order #{page.url.split('/')[-2]} is placed, for US$120")
    assert len(posts) == 2


async def test_declined_order_on_mobile_keeps_form_values_and_cart(open_page):
    page = await open_page(**PHONE_OPTIONS)
    await add_to_cart(page, "g6")
    await open_chat(page)
    await send_message(page, f"Check out for me, gift wrapped. {DELIVERY_DETAILS}")
    await answer_approval(page, "Place order", "Decline")
    await expect_visible(page.get_by_text("ordered nothing").filter(visible=True).first)
    await expect(page.get_by_role("main").get_by_label("City")).to_have_value("東京")
    await expect(page.get_by_role("main").get_by_role("checkbox")).to_be_checked()
    assert "Stoneware mug" in await (await page.request.get("/cart/")).text()


async def test_task_resumes_after_reload_and_stops_on_request(open_page):
    page = await open_page("/products/g6/")
    message_log = await open_chat(page)
    await click_button(page, "Buy a stoneware mug for me")
    await expect_visible(page.get_by_role("button", name="Approve"))
    await page.reload()
    # The reload invalidates the pending approval, so the agent requests it again.
    await expect_text(page.locator("[role=log]"), "Not approved, so nothing was done.")
    await answer_approval(page, "Add to cart", "Approve")
    await answer_question(page, "Your full name", "Never mind")
    await expect_text(message_log, "ordered nothing")
    await expect_visible(page.get_by_role("link", name="Cart 1"))


async def test_page_commands_select_text_and_go_back(open_page):
    page = await open_page("/")
    await page.get_by_role("link", name="Help", exact=True).click()
    message_log = await open_chat(page)
    await send_message(page, "Select the words two-year warranty")
    await expect_text(message_log, "Tell me if you need anything else.")
    assert await page.evaluate("getSelection().toString()") == "two-year warranty"
    await send_message(page, "Go back!")
    await expect(page.get_by_role("heading", level=1)).to_contain_text("Good mornings")
