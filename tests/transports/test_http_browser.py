"""The widget on the HTTP transport, and its fallback from the WebSocket."""

import pytest
from playwright.async_api import expect

from dddk_django.models.quotas import OpenSocket
from tests.browser.widget_page import WidgetPage
from tests.client import wait_until
from tests.transports.poll_counter import count_polls


@pytest.mark.parametrize("transport", ["http"], indirect=True)
async def test_chat_works_without_a_socket_attempt_and_polls_rarely_when_idle(
    page, model, products
):
    widget, sockets, errors = WidgetPage(page), [], []
    page.on("websocket", lambda socket: sockets.append(socket))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    await page.clock.install()
    await page.goto("/")
    await widget.request_gift_surface(model, "inline")
    model.will_hold("Good choice")
    await widget.get_card("Burr grinder").click()
    await widget.wait_for_text("Good choice")
    await page.goto("/other/")
    await widget.wait_for_text("Good choice")
    await widget.get_button("Stop").click()
    await widget.wait_for_reply("You stopped this reply.")
    await wait_until(lambda: OpenSocket.objects.count() == 1)
    await count_polls(page, 5, is_hidden=False)
    assert 5 <= await count_polls(page, 30, is_hidden=False) <= 11
    assert await count_polls(page, 100, is_hidden=True) <= 5
    assert (sockets, errors) == ([], [])


async def test_widget_falls_back_when_the_handshake_fails_and_remembers_it(page, model):
    widget, sockets = WidgetPage(page), []
    page.on("websocket", lambda socket: sockets.append(socket))
    # The server rejects this path, as it rejects a handshake without its Upgrade header.
    await page.add_init_script(
        "WebSocket = class extends WebSocket {"
        " constructor(url) { super(`${url}`.replace('dddk-socket', 'open')) } }"
    )
    await page.goto("/")
    await widget.exchange_messages(model)
    await page.goto("/other/")
    await widget.exchange_messages(model, "Again.")
    await expect(page.locator("#status")).to_be_empty()
    assert len(sockets) == 1
