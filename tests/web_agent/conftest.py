from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web

from dddk_django import WebAgent
from tests.shared_context import page, shared_context  # noqa: F401
from tests.web_agent import urls
from tests.web_agent.driver import WidgetDriver
from tests.web_agent.scripted_model import PageAwareModel

SITEMAP = {"home": "The start page", "page": "Any page"}


@pytest.fixture
def model():
    with PageAwareModel() as scripted_model:
        yield scripted_model


@pytest.fixture
def site(settings, override_config):
    """The test site's state. `site.set_agent()` takes an agent, or options for a WebAgent."""
    settings.ROOT_URLCONF = "tests.web_agent.urls"
    settings.INSTALLED_APPS = [*settings.INSTALLED_APPS, "django_htmx"]
    settings.TEMPLATES = [settings.TEMPLATES[0] | {"DIRS": [Path(__file__).parent / "templates"]}]

    def set_agent(agent=None, **options):
        urls.agent = agent or WebAgent(**{"sitemap": SITEMAP, "reading_pace": None} | options)
        override_config(AGENTS={"support": "tests.web_agent.urls.agent"})
        return urls.agent

    pages = {"start": "<h1>Start</h1>", "saved": "<h1>Thank you</h1>", "next": "<h1>Next</h1>"}
    vars(urls.site).update(
        pages=pages, htmx_version=None, posted_bodies=[], requested_paths=[], set_agent=set_agent
    )
    set_agent()
    return urls.site


@pytest.fixture
def widget(page, site, model):  # noqa: F811
    return WidgetDriver(page, site, model)


@pytest.fixture
async def other_origin():
    """A second server on loopback. `received` lists its POST bodies and WebSocket messages."""
    received = []

    async def handle_request(request):
        if request.path == "/socket":
            socket = web.WebSocketResponse()
            await socket.prepare(request)
            async for message in socket:
                received.append(message.data)
            return socket
        if request.method == "POST":
            received.append(await request.text())
        status = 500 if request.path == "/broken" else 200
        return web.Response(text="Hi", status=status, headers={"Access-Control-Allow-Origin": "*"})

    runner = web.ServerRunner(web.Server(handle_request), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    host = f"127.0.0.1:{runner.addresses[0][1]}"
    yield SimpleNamespace(
        host=host, url=f"http://{host}", socket_url=f"ws://{host}/socket", received=received
    )
    await runner.cleanup()
