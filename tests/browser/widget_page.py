"""A page object that locates the widget's elements by role and name, and related helpers."""

from asgiref.sync import sync_to_async
from axe_playwright_python.async_playwright import Axe
from django.conf import settings
from django.test import AsyncClient
from playwright.async_api import expect

from dddk_django.models import AgentSession
from dddk_django.models.sessions import BACKGROUND_PREFIX

GIFT_SURFACE = {
    "root": {
        "kind": "OptionGroup",
        "label": "Which gift?",
        "bind": "pick",
        "layout": "row",
        "columns": 3,
        "options": [{"sku": "g1"}, {"sku": "g2"}, {"sku": "g3"}],
    }
}


class WidgetPage:
    def __init__(self, page):
        self.page = page
        self.log = page.get_by_role("log")
        self.message_input = page.get_by_role("textbox", name="Message")

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def get_card(self, title):
        return self.page.get_by_role("button", name=title)

    async def open_panel(self):
        await self.get_button("Open chat").click()
        await expect(self.message_input).to_be_visible()

    async def send_message(self, text):
        if not await self.message_input.is_visible():
            await self.open_panel()
        await self.message_input.fill(text)
        await self.message_input.press("Enter")

    async def wait_for_text(self, text):
        await expect(self.log).to_contain_text(text, use_inner_text=True)

    async def wait_for_reply(self, text):
        """Wait until `text` is in a stored turn, not in a draft, and the run has ended."""
        await expect(self.page.locator("#turns")).to_contain_text(text)
        await expect(self.get_button("Stop")).to_be_hidden()

    async def exchange_messages(self, model, reply="Hello there."):
        model.will_say(reply)
        await self.send_message("Hi")
        await self.wait_for_reply(reply)

    async def request_gift_surface(self, model, placement):
        model.will_call("present_surface", surface=GIFT_SURFACE, placement=placement)
        await self.send_message("A gift, please")
        await expect(self.get_card("Burr grinder")).to_be_visible()

    async def get_axe_violations(self):
        # During a transition, axe would measure the contrast of partly transparent text.
        await self.page.emulate_media(reduced_motion="reduce")
        violations = (await Axe().run(self.page)).response["violations"]
        return [
            (violation["id"], [node["html"][:120] for node in violation["nodes"]])
            for violation in violations
        ]


class WebSocketProxy:
    """Forwards a page's WebSockets to the server while `is_online`, and closes them otherwise."""

    def __init__(self):
        self.is_online, self.socket_pairs = True, []

    async def attach_to_page(self, page):
        await page.route_web_socket("**/dddk-socket/**", self._handle_socket)
        await page.route("**/frames/", self._handle_request)
        return self

    async def _handle_request(self, route):
        """Refuse the HTTP transport, which would otherwise replace a closed socket."""
        await route.abort()

    async def _handle_socket(self, socket):
        if self.is_online:
            self.socket_pairs.append((socket, socket.connect_to_server()))
        else:
            await socket.close(code=4000)

    async def drop_connections(self):
        self.is_online = False
        while self.socket_pairs:
            for socket in self.socket_pairs.pop():
                await socket.close(code=4000)


async def log_in(context, url, user):
    """Give the browser `context` the session cookie of `user` for `url`."""
    client, name = AsyncClient(), settings.SESSION_COOKIE_NAME
    await client.aforce_login(user)
    await context.add_cookies([{"name": name, "value": client.cookies[name].value, "url": url}])


async def get_open_session():
    sessions = AgentSession.objects.exclude(address__startswith=BACKGROUND_PREFIX)
    return await sessions.aget(closed_at=None)


async def present_surface(surface, placement):
    await sync_to_async((await get_open_session()).present)(surface, placement)
