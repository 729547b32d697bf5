"""A client with cookies that uses only the site's HTTP and WebSocket endpoints."""

import html
import re
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlsplit

import aiohttp
from websockets.asyncio.client import connect

from tests.http_socket import HttpSocket

# Lazy, because tests.client requires django.setup(), which the fault benchmark does not call.
lazy from tests.client import Tab

OPEN_TIMEOUT = 60


def _get_origin(url):
    return "{}://{}".format(*urlsplit(url))


class Browser:
    def __init__(self, ticket="", **cookies):
        self.ticket, self.cookies = ticket, cookies

    @classmethod
    async def open_site(cls, url, *, user=None):
        """Return a client, logged in as `user` if given, that has opened the widget at `url`."""
        browser = cls()
        if user:
            await browser.fetch_text(f"{url}/sign-in/{user}")
        form = re.search(r'data-form="([^"]*)"', await browser.fetch_text(f"{url}/"))[1]
        browser.ticket = dict(parse_qsl(html.unescape(form)))["ticket"]
        await browser.open_panel(url)
        return browser

    def _get_headers(self):
        return {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}

    def _store_cookies(self, cookies):
        self.cookies |= {name: cookie.coded_value for name, cookie in cookies.items()}

    async def fetch_text(self, url, data=None):
        headers, method = (
            self._get_headers() | {"Origin": _get_origin(url)},
            "POST" if data else "GET",
        )
        options = {"data": data, "headers": headers, "allow_redirects": False}
        async with aiohttp.request(method, url, **options) as response:
            assert response.status == 200, f"{url} returned status {response.status}"
            self._store_cookies(response.cookies)
            return await response.text()

    async def open_panel(self, url):
        return await self.fetch_text(f"{url}/dddk/open/", {"ticket": self.ticket})

    def connect_socket(self, url, **options):
        return connect(
            f"{url.replace('http', 'ws', 1)}/dddk/dddk-socket/?ticket={self.ticket}",
            additional_headers=self._get_headers(),
            **{
                "origin": _get_origin(url),
                "proxy": None,
                "max_queue": None,
                "open_timeout": OPEN_TIMEOUT,
            }
            | options,
        )

    def connect_http(self, *urls, **options):
        """Return a connection whose consecutive requests go to consecutive `urls`."""
        return HttpSocket(urls, self.ticket, lambda: self.cookies, self._store_cookies, **options)

    @asynccontextmanager
    async def open_tab(self, url, **options):
        """Open a WebSocket to `url` or, if that is a list of URLs, an HTTP connection."""
        is_http = isinstance(url, list)
        connection = self.connect_http(*url) if is_http else self.connect_socket(url, **options)
        async with connection as socket:
            tab = Tab(socket)
            await tab.wait_for_frame(lambda frame: True)
            yield tab
