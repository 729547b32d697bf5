"""The HTTP transport on real WSGI servers, with SQLite, no channel layer and no ASGI module."""

import asyncio
import json
import signal
from contextlib import suppress

import pytest
from django.core import signing
from websockets.exceptions import ConnectionClosed

from tests.client import TIMEOUT_SECONDS, wait_until
from tests.llm.endpoint import build_chat_stream
from tests.production.browser import Browser
from tests.production.deployment import SYNC_GUNICORN, WSGI, create_sqlite_deployment

UWSGI = (
    "tests.production.uwsgi --master --processes 2 --die-on-term --disable-logging"
    f" --max-requests 20 --min-worker-lifetime 1 --http-socket 127.0.0.1:{{port}} --module {WSGI}"
)
AGENTS = {
    "support": "tests.production.host.agents.support",
    "editor": "tests.production.host.editor.editor",
}


@pytest.fixture(scope="module")
def site(model_server):
    with create_sqlite_deployment(model_server, dddk={"AGENTS": AGENTS}) as deployment:
        yield deployment
        assert "Traceback" not in deployment.logs, deployment.logs


@pytest.fixture(scope="module")
def urls(site):
    """Two servers with one sync worker each, so that a test chooses the process of a request."""
    return [server.url for server in site.start_servers(SYNC_GUNICORN, SYNC_GUNICORN)]


async def test_reply_streams_and_stops_in_another_process(urls, model_server):
    browser = await Browser.open_site(urls[0])
    assert 'data-transport="http"' in await browser.open_panel(urls[0])
    async with browser.open_tab(urls[:1]) as first_tab, browser.open_tab(urls[1:]) as second_tab:
        await first_tab.send_message("hold stop")
        await second_tab.wait_for_text("First half")
        await browser.fetch_text(f"{urls[0]}/")  # The reply does not hold the only worker.
        await second_tab.send_frame("stop")
        await second_tab.wait_for_reply("You stopped this reply.")


async def test_conversation_works_when_requests_alternate_between_processes(urls):
    browser = await Browser.open_site(urls[0], user="ada")
    async with browser.open_tab(urls) as tab:
        await tab.send_message("write 12")
        await tab.wait_for_reply("Done with write 12.")
        drafts = [frame["html"].split("<!--dddk-->") for frame in tab.frames if "html" in frame]
        complete_blocks = "".join(parts[1] for parts in drafts if parts[1:])
        paragraphs = [f"<p>{'x' * 495}{index:03}</p>" for index in range(12)]
        assert complete_blocks
        assert "".join(paragraphs).startswith(complete_blocks.replace("\n", ""))
        await tab.send_message("charge me")
        [turn] = (await tab.wait_for_frame(lambda frame: frame.get("open")))["open"]
        await tab.send_answer(turn, "approve")
        await tab.wait_for_reply("Charged.")
        await browser.fetch_text(f"{urls[1]}/reply/Staff-here")
        await tab.wait_for_text("Staff-here")


async def test_inline_edit_streams_to_another_process(site, urls, model_server, monkeypatch):
    gate, chunks = asyncio.Event(), build_chat_stream("One", " two")
    monkeypatch.setattr(model_server, "inject_fault", lambda *_: [*chunks[:2], gate, *chunks[2:]])
    browser = await Browser.open_site(urls[0], user="grace")
    signer = signing.Signer(key=site.settings["SECRET_KEY"], salt="dddk_django.widget")
    browser.ticket = signer.sign_object(["editor", "editor", "en", "UTC"])
    async with browser.open_tab(urls) as tab:
        await tab.socket.send(json.dumps({"type": "edit", "text": "teh", "action": "improve"}))
        assert await tab.wait_for_frame(lambda frame: "reset" not in frame) == {"delta": "One"}
        gate.set()
        assert await tab.wait_for_frame(lambda frame: "edited" in frame) == {"edited": "One two"}


@pytest.mark.parametrize(
    "command", [f"{SYNC_GUNICORN} --workers 2 --max-requests 20", UWSGI], ids=["gunicorn", "uWSGI"]
)
async def test_recycled_worker_finishes_its_reply(site, command):
    [server] = site.start_servers(command)
    browser, html = await Browser.open_site(server.url), ""
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while "Done with write 100." not in html:
            with suppress(ConnectionClosed):  # uWSGI may reset a connection when it recycles.
                async with browser.open_tab([server.url]) as tab:
                    await tab.send_message("write 100", id="only")
                    await tab.wait_for_reply("Done with write 100.")
                    html = tab.html
    await asyncio.to_thread(server.stop_process)
    assert "interrupted" not in html
    assert "Autorestarting" in server.log or "Respawned" in server.log


async def test_exiting_worker_hands_over_a_long_reply(site, urls, model_server):
    dddk = site.settings["DDDK"] | {"LEASE_SECONDS": 10}
    [server] = site.start_servers(SYNC_GUNICORN, DDDK=dddk)
    browser = await Browser.open_site(server.url)
    async with browser.open_tab([server.url]) as tab:
        await tab.send_message("hold handover")
        await tab.wait_for_text("First half")
    held_count = model_server.held_count
    async with browser.open_tab(urls) as tab:
        await asyncio.to_thread(server.stop_process, signal.SIGTERM)
        await wait_until(lambda: model_server.held_count > held_count)
        model_server.gates["handover"].set()
        await tab.wait_for_reply("Done with hold handover.")
    assert "interrupted" not in tab.html
    assert not any(frame.get("retry") for frame in tab.frames)
