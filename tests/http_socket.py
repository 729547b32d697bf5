"""A client of the HTTP transport, with the interface of a `websockets` connection."""

import asyncio
import json
from contextlib import suppress
from itertools import cycle
from types import SimpleNamespace

import aiohttp
from websockets.exceptions import ConnectionClosed
from websockets.frames import Close

CLOSE_ABNORMAL = 1006
WIDGET_INTERVALS = (0.2, 3)
"""The seconds between the widget's polls, during a reply and when idle."""


class HttpSocket:
    """Follows widget/http-socket.js. Consecutive requests go to consecutive `urls`.

    `get_cookies` returns the cookies of each request, and `store_cookies` receives a response's.
    """

    def __init__(
        self, urls, ticket, get_cookies, store_cookies, *, origin=None, intervals=(0.03, 0.03)
    ):
        self._urls, self._origin = cycle(urls), origin
        self._get_cookies, self._store_cookies = get_cookies, store_cookies
        self._active_interval, self._idle_interval = intervals
        self._state, self._frames, self._messages = {"ticket": ticket}, [], asyncio.Queue()
        self._has_frames, self._is_closed = asyncio.Event(), asyncio.Event()
        self.close_code = None
        self.transport = SimpleNamespace(abort=lambda: self._set_closed(CLOSE_ABNORMAL))

    async def __aenter__(self):
        connector = aiohttp.TCPConnector(force_close=True)
        self._http = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        self._task = asyncio.create_task(self._poll_until_closed())
        return self

    async def __aexit__(self, *exc_info):
        await self.close()
        await self._http.close()

    async def __aiter__(self):
        while True:
            yield await self.recv()

    async def send(self, text):
        self._frames.append(text)
        self._has_frames.set()

    async def recv(self):
        if (text := await self._messages.get()) is None:
            self._messages.put_nowait(None)
            raise ConnectionClosed(Close(self.close_code, ""), None)
        return text

    async def wait_closed(self):
        await self._is_closed.wait()

    async def close(self):
        self._set_closed(1000)
        await self._task
        if self._state.get("cursor"):
            with suppress(aiohttp.ClientError):
                await self._post_body(frames=self._frames, close=True)
            self._state["cursor"] = None

    def _set_closed(self, code):
        if not self._is_closed.is_set():
            self.close_code = code
            self._is_closed.set()
            self._has_frames.set()
            self._messages.put_nowait(None)

    async def _post_body(self, **fields):
        url = next(self._urls)
        cookie = "; ".join(f"{name}={value}" for name, value in self._get_cookies().items())
        headers = {"Origin": self._origin or "/".join(url.split("/")[:3]), "Cookie": cookie}
        options = {"data": json.dumps(self._state | fields), "headers": headers}
        async with self._http.post(f"{url}/dddk/frames/", **options) as response:
            response.raise_for_status()
            self._store_cookies(response.cookies)
            return await response.json()

    async def _poll_until_closed(self):
        clock = asyncio.get_running_loop().time
        while not self._is_closed.is_set():
            start_time, frames = clock(), []
            if not self._state.get("job"):
                frames, self._frames = self._frames[:50], self._frames[50:]
            self._has_frames.clear()
            try:
                reply = await self._post_body(frames=frames)
            except aiohttp.ClientError:
                return self._set_closed(CLOSE_ABNORMAL)
            cursor = reply.get("cursor", self._state.get("cursor"))
            self._state |= {"cursor": None if "close" in reply else cursor, "job": reply.get("job")}
            for text in reply["messages"]:
                self._messages.put_nowait(text)
            if "close" in reply:
                return self._set_closed(reply["close"])
            if not self._frames or reply.get("job"):
                is_active = reply["active"] or reply["messages"]
                interval = self._active_interval if is_active else self._idle_interval
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(start_time + interval):
                        await self._has_frames.wait()
