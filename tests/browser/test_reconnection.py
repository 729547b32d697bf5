"""Server outages: the outbox's order, the offline state and the reconnection rate."""

import asyncio
import json

import pytest
from playwright.async_api import expect

from dddk_django.models import Turn
from tests.browser.widget_page import WebSocketProxy, WidgetPage


class FaultyProxy(WebSocketProxy):
    """Counts handshakes, and disconnects in place of the next ack of a `lost_ack_type` frame."""

    handshake_count, lost_ack_type = 0, None

    async def _handle_socket(self, socket):
        self.handshake_count += 1
        await super()._handle_socket(socket)
        if not self.is_online:
            return
        server, frame_types = self.socket_pairs[-1][1], {}

        def forward_to_server(text):
            frame = json.loads(text)
            frame_types[frame.get("id", "")] = frame["type"]
            server.send(text)

        async def forward_to_page(text):
            if frame_types.get(json.loads(text).get("ack"), "") != self.lost_ack_type:
                return socket.send(text)
            self.lost_ack_type = None
            await socket.close(code=4000)

        socket.on_message(forward_to_server)
        server.on_message(forward_to_page)


async def get_messages_by_session():
    messages = {}
    async for turn in Turn.objects.filter(kind="user").order_by("pk"):
        messages.setdefault(turn.session_id, []).append(turn.text)
    return list(messages.values())


@pytest.mark.parametrize("lost_ack_type", ["new", "say"])
async def test_offline_new_conversation_receives_the_next_message_once(page, model, lost_ack_type):
    proxy, widget = await FaultyProxy().attach_to_page(page), WidgetPage(page)
    await page.goto("/")
    await widget.exchange_messages(model)
    await proxy.drop_connections()
    await expect(widget.get_button("Retry now")).to_be_visible()
    await widget.get_button("New conversation").click()
    await expect(widget.log).not_to_contain_text("Hello there.")
    await widget.send_message("Second")
    await page.goto("/other/")
    await widget.wait_for_text("Second")
    await widget.get_button("New conversation").click()
    await widget.send_message("Third")
    model.will_say("Noted.").will_say("Noted.")
    proxy.is_online, proxy.lost_ack_type = True, lost_ack_type
    await page.reload()
    await expect(page.locator("#turns")).to_contain_text("Third")
    assert await get_messages_by_session() == [["Hi"], ["Second"], ["Third"]]


async def test_resent_new_frame_keeps_the_next_session_open(visitor, model):
    model.will_say("One.").will_say("Two.")
    async with visitor.open_tab() as tab:
        await tab.send_message("First")
        await tab.wait_for_reply("One.")
        first_session_id = tab.session
        await tab.send_frame("new", session=first_session_id)
        await tab.send_message("Second")
        await tab.wait_for_reply("Two.")
        assert await tab.send_frame("new", session=first_session_id) is None
    assert await Turn.objects.filter(text="Second", session__closed_at=None).aexists()


async def test_launcher_shows_an_outage_and_interaction_reconnects_at_a_bounded_rate(page, model):
    proxy, widget = await FaultyProxy().attach_to_page(page), WidgetPage(page)
    launcher = widget.get_button("Open chat")
    await page.clock.install()
    await page.goto("/")
    await widget.exchange_messages(model)
    await widget.get_button("Close chat").click()
    await proxy.drop_connections()
    while proxy.handshake_count < 8:  # Advance to the maximum backoff.
        await page.clock.fast_forward(30_000)
        await asyncio.sleep(0.02)
    await expect(launcher).to_have_accessible_description(
        "Reconnecting… What you send will go out when we are back."
    )
    await page.evaluate("for (let i = 0; i < 50; i++) dispatchEvent(new Event('online'))")
    await page.keyboard.type("x" * 10)
    assert proxy.handshake_count <= 12
    proxy.is_online = True
    await page.mouse.click(5, 5)
    await page.clock.fast_forward(1_500)
    await expect(launcher).to_have_accessible_description("", timeout=3_000)
