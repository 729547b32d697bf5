from urllib.parse import urlsplit

import pytest
from asgiref.sync import sync_to_async
from django.test import Client
from websockets.asyncio.client import connect

from dddk_django import tool
from dddk_django.widget.ticket import Ticket
from tests.client import TIMEOUT_SECONDS, Visitor
from tests.host import middleware
from tests.site.agents import support


class Browser(Visitor):
    """Sends all of its cookies and `headers`, with its socket and with its HTTP requests."""

    def __init__(self, url):
        self.url, self.client, self.headers = url, Client(), {"X-Tenant": "acme"}
        self.ticket = Ticket("support", "support", "de", "UTC").to_signed_string()

    async def post_form(self, path, data=None):
        headers = self.headers | {"Origin": self.url, "Host": urlsplit(self.url).netloc}
        return await sync_to_async(self.client.post)(path, data, headers=headers)

    async def open_panel(self):
        assert (await self.post_form("/dddk/open/", {"ticket": self.ticket})).status_code == 200

    def connect_socket(self, **options):
        cookies = [f"{name}={item.value}" for name, item in self.client.cookies.items()]
        return connect(
            f"{self.url.replace('http', 'ws', 1)}/dddk/dddk-socket/?ticket={self.ticket}",
            additional_headers=self.headers | {"Cookie": "; ".join(cookies)},
            origin=self.url,
            proxy=None,
            open_timeout=TIMEOUT_SECONDS,
        )


@pytest.fixture
def add_middleware(settings):
    """Append the named members of `tests.host.middleware` to `tenant_middleware`."""

    def append_names(*names):
        paths = [f"{middleware.__name__}.{name}" for name in names]
        settings.MIDDLEWARE = [*settings.MIDDLEWARE, *paths]

    append_names("tenant_middleware")
    yield append_names
    middleware.state.clear()


@pytest.fixture
def guest(live_url, add_middleware, model):
    """A browser that has not opened the panel yet."""
    model.otherwise = "Done."
    return Browser(live_url)


@pytest.fixture
def set_tools(monkeypatch):
    def replace_tools(*tools):
        tools = [item if hasattr(item, "handler") else tool(item) for item in tools]
        monkeypatch.setattr(support, "tools", {item.name: item for item in tools})

    return replace_tools


@pytest.fixture
def run_tools(guest, model, set_tools):
    """Make the model call the given tools in one run, and return their results."""

    async def run_in_new_tab(*functions):
        set_tools(*functions)
        for function in functions:
            model.will_call(function.__name__)
        await guest.open_panel()
        async with guest.open_tab() as tab:
            await tab.send_message("Go")
            await tab.wait_for_run_end()
        return model.results[-len(functions) :]

    return run_in_new_tab
