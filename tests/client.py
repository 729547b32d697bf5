"""A client for the widget's protocol, on either transport."""

import asyncio
import json
import secrets
from contextlib import asynccontextmanager
from importlib import import_module

from asgiref.sync import sync_to_async
from django.conf import settings
from django.test import Client
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from dddk_django.models.owners import VISITOR_KEY
from dddk_django.widget.ticket import Ticket
from tests.http_socket import HttpSocket

TIMEOUT_SECONDS = 45


async def wait_until(condition):
    """Poll the sync function `condition`, which may query, and return its first truthy result."""
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while not (result := await sync_to_async(condition)()):
            await asyncio.sleep(0.02)
    return result


class Tab:
    def __init__(self, socket):
        self.socket, self.frames, self.session = socket, [], None
        self.message_sizes, self._next_frame_index = [], 0

    @property
    def html(self):
        """The concatenated HTML of all received frames."""
        return "".join(frame.get("html", "") for frame in self.frames)

    async def receive_frame(self):
        """Receive one frame, which may arrive in fragments."""
        frame, fragments = await self._receive_message(), []
        while "fragment" in frame:
            fragments.append(frame["fragment"])
            frame = (
                json.loads("".join(fragments)) if frame["last"] else await self._receive_message()
            )
        self.frames.append(frame)
        self.session = frame.get("session", self.session)
        return frame

    async def _receive_message(self):
        text = await asyncio.wait_for(self.socket.recv(), TIMEOUT_SECONDS)
        self.message_sizes.append(len(text.encode()))
        return json.loads(text)

    async def wait_for_frame(self, predicate):
        """Return the next frame that satisfies `predicate`, resuming after the previous match."""
        while True:
            if self._next_frame_index == len(self.frames):
                await self.receive_frame()
            self._next_frame_index += 1
            if predicate(frame := self.frames[self._next_frame_index - 1]):
                return frame

    async def wait_for_text(self, text):
        """Wait for `text` in the HTML. It may be part of a draft that is not stored yet."""
        while text not in self.html:
            await self.receive_frame()

    async def wait_for_reply(self, text):
        """Wait for `text`, then until the session is idle and the reply is therefore stored."""
        await self.wait_for_text(text)
        while [frame["busy"] for frame in self.frames if "busy" in frame][-1]:
            await self.receive_frame()

    async def wait_for_run_end(self):
        """Wait for a frame with `busy` true, then for one with `busy` false."""
        await self.wait_for_frame(lambda frame: frame.get("busy") is True)
        await self.wait_for_frame(lambda frame: frame.get("busy") is False)

    async def send_frame(self, type, **fields):
        """Send a frame. Return the reason for its refusal, or None if it is acknowledged."""
        frame = {"type": type, "id": secrets.token_hex(8), **fields}
        await self.socket.send(json.dumps(frame))
        while True:
            reply = await self.receive_frame()
            if frame["id"] in (reply.get("ack"), reply.get("id")):
                return reply.get("refused")

    async def send_message(self, text, **fields):
        return await self.send_frame("say", text=text, **fields)

    async def send_answer(self, turn, value=None, **fields):
        return await self.send_frame(
            "answer", **{"session": self.session} | fields, turn=turn, value=value
        )

    async def wait_for_close(self):
        """Wait until the socket closes, and return the close code."""
        try:
            while True:
                await self.receive_frame()
        except ConnectionClosed as error:
            return error.rcvd.code if error.rcvd else None


class Visitor:
    """The cookies of one browser, shared with `client` so that a test can log in and out."""

    transport = "socket"
    """Or "http". The `transport` fixture sets it."""

    def __init__(self, url, user=None):
        self.url, self.client = url, Client()
        if user is not None:
            self.client.force_login(user)
        self.ensure_visitor_key()

    def ensure_visitor_key(self):
        cookie = self.client.cookies.get(settings.SESSION_COOKIE_NAME)
        session = import_module(settings.SESSION_ENGINE).SessionStore(cookie and cookie.value)
        session.setdefault(VISITOR_KEY, secrets.token_hex(16))
        session.save()
        self.client.cookies[settings.SESSION_COOKIE_NAME] = session.session_key

    def get_cookies(self):
        cookies = self.client.cookies.items()
        return {name: cookie.coded_value for name, cookie in cookies if cookie.value}

    def connect_socket(self, *, agent="support", session=None, locale="en", url=None, **options):
        url = url or self.url
        ticket = (
            options.pop("ticket", None)
            or Ticket(agent, session or agent, locale, "UTC").to_signed_string()
        )
        if self.transport == "http":
            store_cookies, origin = self.client.cookies.update, options.get("origin")
            return HttpSocket([url], ticket, self.get_cookies, store_cookies, origin=origin)
        cookie = "; ".join(f"{name}={value}" for name, value in self.get_cookies().items())
        return connect(
            f"{url.replace('http', 'ws', 1)}/dddk/dddk-socket/?ticket={ticket}",
            additional_headers={"Cookie": cookie},
            **{"origin": url, "proxy": None, "max_size": None, "open_timeout": TIMEOUT_SECONDS}
            | options,
        )

    @asynccontextmanager
    async def open_tab(self, **options):
        """Open a socket, and yield a `Tab` that has received its first frame."""
        async with self.connect_socket(**options) as socket:
            tab = Tab(socket)
            await tab.wait_for_frame(lambda frame: True)
            yield tab
