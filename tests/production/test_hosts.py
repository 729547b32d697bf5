"""Unusual host configurations, and the configuration in docs/deployment.md."""

import asyncio
import re
import subprocess
import sys

import pytest
from django.core import checks
from websockets.exceptions import InvalidStatus

from dddk_django.asgi import with_dddk
from dddk_django.transports import shutdown
from tests import services
from tests.production.browser import Browser
from tests.production.deployment import DAPHNE, ROOT, UVICORN
from tests.settings import MIDDLEWARE


async def test_nginx_gunicorn_and_daphne_work_with_the_documented_configuration(deployment_factory):
    page = (ROOT / "docs/deployment.md").read_text()
    commands = re.search(r"```sh\n(gunicorn.*?)```", page, re.DOTALL)[1].splitlines()
    config = re.search(r"```nginx\n(.*?)```", page, re.DOTALL)[1]
    site, port = deployment_factory(), services.find_free_port()
    wsgi, asgi = site.start_servers(
        *(
            re.sub(r"800\d", "{port}", command).replace("mysite", "tests.production.host")
            for command in commands
        )
    )
    ports = {":8000;": f":{wsgi.port};", ":8001;": f":{asgi.port};", " 80;": f" 127.0.0.1:{port};"}
    for old, new in ports.items():
        config = config.replace(old, new)
    with services.run_nginx(config, port) as proxy:
        browser = await Browser.open_site(proxy.url, user="ada")
        async with browser.open_tab(proxy.url) as tab:
            await tab.send_message("look around")
            await tab.wait_for_reply("Done with look around.")
            await browser.fetch_text(f"{proxy.url}/reply/Staff-here")
            await tab.wait_for_text("Staff-here")
        with pytest.raises(InvalidStatus, match="403"):
            await browser.connect_socket(proxy.url, origin="https://evil.example")
    with pytest.raises(InvalidStatus, match=r"400|426"):
        await browser.connect_socket(wsgi.url)


async def test_chat_and_admin_work_with_non_default_django_settings(deployment_factory):
    site = deployment_factory(
        USE_TZ=False,
        TIME_ZONE="Pacific/Auckland",
        SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
        MIDDLEWARE=[*MIDDLEWARE, "django.contrib.auth.middleware.LoginRequiredMiddleware"],
        database={"ATOMIC_REQUESTS": True},
        dddk={"POLL_SECONDS": 0.1},
    )
    [url] = [server.url for server in site.start_servers(DAPHNE)]
    browser = await Browser.open_site(url)
    async with browser.open_tab(url) as guest:
        await guest.send_message("charge me")
        [turn] = (await guest.wait_for_frame(lambda frame: frame.get("open")))["open"]
        await browser.fetch_text(f"{url}/sign-in/ada")
        assert await guest.wait_for_close() == 4401
    async with browser.open_tab(url) as tab:
        assert await tab.send_answer(turn, "approve") is None
        await tab.wait_for_reply("Done with charge me.")
        assert "Done with hello." in await browser.fetch_text(f"{url}/ask/hello")
        await browser.fetch_text(f"{url}/reply/Staff-here")
        await tab.wait_for_text("Staff-here")
        staff = await Browser.open_site(url, user="staff")
        transcript = f"{url}/admin/dddk_django/agentsession/{tab.session}/change/"
        assert "Done with charge me." in await staff.fetch_text(transcript)
        await browser.fetch_text(f"{url}/sign-out")
        assert await tab.wait_for_close() == 4401
    assert site.logs == ""


async def test_urls_respect_the_script_prefix(deployment_factory):
    site = deployment_factory()
    daphne, uvicorn = site.start_servers(
        f"{DAPHNE} --root-path /shop", f"{UVICORN} --root-path /shop"
    )
    script_name_servers = site.start_servers(DAPHNE, UVICORN, FORCE_SCRIPT_NAME="/shop")
    # A proxy passes the prefix on to daphne, and strips it for uvicorn.
    for url in (
        f"{daphne.url}/shop",
        uvicorn.url,
        f"{script_name_servers[0].url}/shop",
        script_name_servers[1].url,
    ):
        browser = await Browser.open_site(url)
        assert '"/shop/dddk/open/"' in await browser.fetch_text(f"{url}/")
        assert '"/shop/dddk/dddk-socket/"' in await browser.open_panel(url)
        async with browser.open_tab(url) as tab:
            await tab.send_message("look around")
            await tab.wait_for_text("Done with look around.")
        assert "at /shop/." in tab.html


def test_process_exits_without_stderr_output_after_a_dns_lookup():
    script = """
import asyncio
from dddk_django.concurrency.sync_bridge import iterate_sync
async def resolve_localhost():
    yield await asyncio.get_running_loop().getaddrinfo("localhost", 80)
list(iterate_sync(resolve_localhost()))
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT
    )
    assert (result.returncode, result.stderr) == (0, "")


async def complete_lifespan(scope, receive, send):
    for _ in range(2):
        await send({"type": f"{(await receive())['type']}.complete", "sender": "host"})


async def reject_lifespan(scope, receive, send):
    raise ValueError("Django can only handle ASGI/HTTP connections, not lifespan.")


async def fail_startup(scope, receive, send):
    await receive()
    await send({"type": "lifespan.startup.failed", "sender": "host"})


@pytest.mark.parametrize(
    ("application", "expected"),
    [
        (complete_lifespan, ["host startup.complete", "runs drained", "host shutdown.complete"]),
        (reject_lifespan, ["dddk startup.complete", "runs drained", "dddk shutdown.complete"]),
        (fail_startup, ["host startup.failed"]),
    ],
)
async def test_lifespan_events_reach_the_host_application(monkeypatch, application, expected):
    events, recorded_events = asyncio.Queue(), []
    for event in ("startup", "shutdown"):
        events.put_nowait({"type": f"lifespan.{event}"})

    async def record_message(message):
        recorded_events.append(
            f"{message.get('sender', 'dddk')} {message['type'].removeprefix('lifespan.')}"
        )

    async def record_shutdown():
        recorded_events.append("runs drained")

    monkeypatch.setattr(shutdown, "shut_down_gracefully", record_shutdown)
    await with_dddk(application)({"type": "lifespan"}, events.get, record_message)
    assert recorded_events == expected


@pytest.mark.parametrize(
    ("pool", "backend", "expected"),
    [
        (True, "missing.Layer", {"W107", "W108"}),
        ({"max_size": 40}, "channels_redis.pubsub.RedisPubSubChannelLayer", set()),
    ],
)
def test_deployment_checks_report_a_small_pool_and_a_missing_layer(
    settings, monkeypatch, pool, backend, expected
):
    settings.CHANNEL_LAYERS = {"default": {"BACKEND": backend}}
    monkeypatch.setitem(settings.DATABASES, "pooled", {"OPTIONS": {"pool": pool}})
    messages = checks.run_checks(tags=["dddk_django"], include_deployment_checks=True)
    assert {message.id[-4:] for message in messages} & {"W107", "W108"} == expected


def test_background_loop_resolves_a_host_name_during_interpreter_exit():
    script = """
import asyncio
from dddk_django.concurrency.event_loop_thread import EventLoopThread
async def resolve_localhost():
    print(bool(await asyncio.get_running_loop().getaddrinfo("localhost", 80)))
EventLoopThread(resolve_localhost).get_loop()
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "True\n", "")
