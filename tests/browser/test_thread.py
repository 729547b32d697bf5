"""The thread's pages, its ratings, and its state before a page's first frame."""

import pytest
from playwright.async_api import expect

from dddk_django.models import Turn
from tests.browser.widget_page import WebSocketProxy, log_in
from tests.connections.test_large_sessions import store_turns

GREETING = "Hi! How can we help?"


async def test_older_pages_load_until_the_log_is_filled(widget, model, customer, live_url):
    html = "<p>Large surface</p>" + f"<i hidden>{'漢' * 500_000}</i>"
    turns = [
        Turn(kind="user", text="First message"),
        Turn(kind="surface", data={"type": "surface", "html": html}),
        *(Turn(kind="started", data={"call": "call"}) for _ in range(130)),
    ]
    await store_turns(customer, turns)
    await log_in(widget.page.context, live_url, customer)
    await widget.page.reload()
    await widget.open_panel()
    await widget.wait_for_text("First message")
    await widget.wait_for_text("Large surface")
    await widget.exchange_messages(model)


async def test_rating_can_be_changed(widget, model):
    await widget.exchange_messages(model)
    for name in ("Good reply", "Poor reply"):
        await widget.get_button(name).click()
        await expect(widget.get_button(name)).to_have_attribute("aria-pressed", "true")
    await widget.page.reload()
    await expect(widget.page.locator("#thread.loaded")).to_be_visible()
    await expect(widget.get_button("Poor reply")).to_have_attribute("aria-pressed", "true")
    await expect(widget.get_button("Good reply")).to_have_attribute("aria-pressed", "false")


@pytest.mark.parametrize("is_same_owner", [True, False])
async def test_only_the_owner_sees_the_thread_before_the_first_frame(
    widget, model, customer, live_url, is_same_owner
):
    page = widget.page
    proxy = await WebSocketProxy().attach_to_page(page)
    await log_in(page.context, live_url, customer)
    await page.reload()
    await widget.exchange_messages(model, "Private reply.")
    proxy.is_online = False
    if not is_same_owner:
        await page.context.clear_cookies()
    await page.goto("/?next")
    await expect(widget.message_input).to_be_visible()
    await expect(page.get_by_text("Private reply.")).to_have_count(int(is_same_owner))
    await expect(page.get_by_text(GREETING)).to_be_hidden()
    assert "Private reply." not in await page.evaluate("JSON.stringify(sessionStorage)")
    proxy.is_online = True
    await expect(page.get_by_text(GREETING)).to_be_visible()
    await expect(page.get_by_text("Private reply.")).to_have_count(int(is_same_owner))
