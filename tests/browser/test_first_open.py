"""Opening the chat while the server is unreachable."""

import pytest
from playwright.async_api import expect


@pytest.mark.parametrize("trigger", ["button", "interaction"])
async def test_failed_first_open_is_retried(widget, trigger):
    page = widget.page
    await expect(widget.get_button("Open chat")).to_be_visible()
    await page.route("**/dddk/**", lambda route: route.abort())
    await widget.get_button("Open chat").click()
    await expect(widget.get_button("Retry now")).to_be_visible()
    await page.unroute_all(behavior="wait")
    if trigger == "button":
        await widget.get_button("Retry now").click()
    else:
        await page.wait_for_timeout(1_000)
        await page.mouse.click(5, 5)
    await expect(widget.message_input).to_be_visible()
