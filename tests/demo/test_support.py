"""End-to-end tests of the widget, the rule-based provider and the shop's tools."""

import pytest
from playwright.async_api import expect

from tests.attachments.samples import HEIC_PATH
from tests.demo.actions import (
    add_to_cart,
    check_out,
    click_button,
    expect_text,
    expect_visible,
    open_chat,
    send_message,
    sign_in,
)

pytestmark = pytest.mark.xdist_group("demo")

GIFT_PROMPT = "Help me find a gift for someone who loves coffee"


async def test_guest_tracks_order_and_selects_gift_and_admin_lists_selection(open_page):
    page = await open_page("/")
    message_log = await open_chat(page)
    await expect_visible(page.get_by_text("A rule-based stand-in answers here"))
    await click_button(page, "Where is order #12345?")
    await expect_text(message_log, "Looking up your order")
    await expect_text(message_log, "Items: Gooseneck kettle, House blend.")
    await expect_text(message_log, "Order #12345 has shipped")

    await send_message(page, GIFT_PROMPT)
    gift_prices = {
        "Pour-over kit": "US$45",
        "Burr grinder": "US$120",
        "Single-origin sampler": "US$60",
    }
    card_offsets = set()
    for title, price in gift_prices.items():
        card = page.get_by_role("button", name=title)
        await expect_text(card, price)
        await card.locator("img").evaluate("image => image.decode()")
        card_offsets.add(await card.evaluate("card => card.offsetTop"))
    assert len(card_offsets) == 1

    await page.reload()
    await page.get_by_role("button", name="Burr grinder").click()
    await expect_text(message_log, "the Burr grinder is US$120")
    await click_button(page, "Add to cart")
    await expect_visible(page.get_by_role("link", name="Cart 1"))
    await message_log.get_by_role("link", name="Your cart").click()
    await expect_text(page.get_by_role("main"), "Burr grinder")

    staff_page = await open_page()
    await sign_in(staff_page, "staff")
    await staff_page.goto("/admin/dddk_django/intentevent/")
    answer_rows = (
        staff_page.get_by_role("row").filter(has_text="agent_answered").filter(has_text="g2")
    )
    await expect_visible(answer_rows.filter(has_text="Which gift would they like?").first)


async def test_typed_selection_and_confirmation_add_to_cart(page):
    message_log = await open_chat(page)
    await send_message(page, "A PRESENT UNDER $50")
    await expect_visible(page.get_by_role("button", name="Pour-over kit"))
    await expect(page.get_by_role("button", name="Burr grinder")).to_have_count(0)
    await send_message(page, "pour-over kit")
    await expect_visible(page.get_by_role("button", name="Add to cart"))
    await send_message(page, "Yes please")
    await expect_text(message_log, "I added the Pour-over kit. Your cart comes to US$50")


async def test_dismissing_options_ends_script(page):
    message_log = await open_chat(page)
    await send_message(page, GIFT_PROMPT)
    await click_button(page, "Dismiss")
    await expect_text(message_log, "No problem.")


async def test_other_customers_order_is_reported_as_not_found(page):
    message_log = await open_chat(page)
    for number in ("12346", "99999"):
        await send_message(page, f"where is order {number}")
        await expect_text(
            message_log, f"I cannot find an order #{number} of yours. If it is yours, sign in"
        )
        assert (await page.request.get(f"/orders/{number}/")).status == 404
    await send_message(page, "cancel order 12345")
    await expect_text(message_log, "Please sign in first")


async def test_timeline_defaults_to_previous_order(page):
    message_log = await open_chat(page)
    await send_message(page, "ＯＲＤＥＲ ＃１２３４５")
    await expect_text(message_log, "House blend.")
    await send_message(page, "Show the timeline")
    await expect_text(
        message_log.get_by_role("listitem").filter(has_text="Shipped"), "Handed to the carrier"
    )
    await expect_text(message_log, "journey of order #12345")


async def test_order_is_cancelled_only_after_approval(page):
    await sign_in(page, "customer")
    await add_to_cart(page, "g6")
    number = await check_out(page)
    message_log = await open_chat(page)

    await send_message(page, f"Cancel order #{number}")
    await expect_text(message_log, f"Cancel order #{number} (Stoneware mug)?")
    await page.get_by_role("button", name="Decline", disabled=False).click()
    await expect_text(message_log, f"left order #{number} as it is")
    assert "Cancelled" not in await (await page.request.get(page.url)).text()

    await send_message(page, f"cancel {number}")
    await page.get_by_role("button", name="Approve", disabled=False).click()
    await expect_text(message_log, f"Order #{number} is cancelled.")
    await page.reload()
    await expect_text(page.get_by_role("main"), "Cancelled")


async def test_return_form_keeps_input_after_error_and_creates_request(page, open_page):
    await sign_in(page, "customer")
    message_log = await open_chat(page)
    await send_message(page, "I want to return something")
    item = message_log.get_by_role("combobox", name="Item")
    await item.select_option(label="French press (#12340)")
    await expect(item).not_to_contain_text("Gooseneck kettle")
    await send_message(page, "How long does shipping take?")
    await expect_text(message_log, "Orders arrive within 5 days.")
    await expect(page.get_by_role("button", name="Stop", exact=True)).to_be_hidden()
    await message_log.get_by_role("combobox", name="Reason").select_option("damaged")
    await message_log.get_by_label("Photo").set_input_files(HEIC_PATH)
    await page.get_by_role("button", name="Submit", disabled=False).click()
    await expect_text(message_log, "Please tell us what is wrong with it.")
    await message_log.get_by_role("textbox", name="Details").fill("The glass is cracked.")
    await page.get_by_role("button", name="Submit", disabled=False).click()
    await expect_text(message_log, "Your return of the French press is booked")
    await expect_text(message_log, "Your photo is attached to it.")

    staff_page = await open_page()
    await sign_in(staff_page, "staff")
    await staff_page.goto("/admin/shop/returnrequest/")
    await expect_text(
        staff_page.get_by_role("row").filter(has_text="French press"), "The glass is cracked."
    )
    await staff_page.get_by_role("link", name="returns/rotated.jpg").click()
    await expect(staff_page.locator("img")).to_have_js_property("naturalHeight", 128)


async def test_common_questions_are_answered_from_shop_data(page):
    message_log = await open_chat(page)
    answers = {
        "How long does shipping take?": "Orders arrive within 5 days.",
        "what's your RETURN POLICY": "We email a prepaid label",
        "Can I return an opened grinder?": "Sources: [",
        "Is there a student discount?": "Our help pages do not cover that.",
        "Do you have a siphon?": "the Glass siphon is out of stock",
        "add 2 paper filters to my cart": "Your cart comes to US$19",
        "add 99 paper filters": "A cart holds 1 to 20 of each product.",
        "what is in my basket?": "You have 2 × Paper filters.",
        "Write me a sonnet": "I only know a few rules",
        "Can I talk to a person?": "I have asked our staff",
    }
    for question, answer in answers.items():
        await send_message(page, question)
        await expect_text(message_log, answer)
