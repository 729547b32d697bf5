"""Two ASGI servers and one WSGI server, with each channel layer and without one."""

import asyncio
import secrets
import signal
from types import SimpleNamespace

import pytest
from websockets.asyncio.client import connect

from tests.client import wait_until
from tests.production.browser import Browser
from tests.production.deployment import (
    CORE,
    DAPHNE,
    GUNICORN,
    PUBSUB,
    UVICORN,
    build_channel_layers,
    create_deployment,
)

LAYERS = {"pubsub": (PUBSUB, DAPHNE), "core": (CORE, UVICORN), "none": (None, UVICORN)}
LIMITS = {"MESSAGES_PER_MINUTE": 6, "SOCKETS_PER_OWNER": 4}


@pytest.fixture(scope="module", params=LAYERS)
def shared_cluster(request, postgres, redis, model_server):
    backend, second_command = LAYERS[request.param]
    # With a layer, polling is effectively disabled, so every update arrives through the layer.
    dddk = {"POLL_SECONDS": 600 if backend else 0.2, "LEASE_SECONDS": 600, "LIMITS": LIMITS}
    layers = build_channel_layers(backend, redis) if backend else {}
    with create_deployment(postgres, model_server, dddk=dddk, CHANNEL_LAYERS=layers) as site:
        servers = site.start_servers(DAPHNE, second_command, GUNICORN)
        first_url, second_url, wsgi_url = (server.url for server in servers)
        yield SimpleNamespace(
            site=site,
            first_url=first_url,
            second_url=second_url,
            wsgi_url=wsgi_url,
            has_layer=bool(backend),
        )


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    print(shared_cluster.site.logs)


@pytest.fixture
def unique_name():
    return secrets.token_hex(4)


with_channel_layer = pytest.mark.parametrize("shared_cluster", ["pubsub", "core"], indirect=True)


async def test_a_reply_streams_to_a_tab_on_the_other_process(cluster, model_server, unique_name):
    browser = await Browser.open_site(cluster.wsgi_url)
    async with (
        browser.open_tab(cluster.first_url) as first_tab,
        browser.open_tab(cluster.second_url) as second_tab,
    ):
        await first_tab.send_message(f"hold {unique_name}")
        await second_tab.wait_for_text("First half" if cluster.has_layer else f"hold {unique_name}")
        model_server.gates[unique_name].set()
        await second_tab.wait_for_text(f"Done with hold {unique_name}.")
    assert "Traceback" not in cluster.site.logs


async def test_surface_accepts_one_answer_across_processes(cluster):
    browser = await Browser.open_site(cluster.wsgi_url)
    async with (
        browser.open_tab(cluster.first_url) as first_tab,
        browser.open_tab(cluster.second_url) as second_tab,
    ):
        await first_tab.send_message("choose one")
        for tab in (first_tab, second_tab):
            [turn] = (await tab.wait_for_frame(lambda frame: frame.get("open")))["open"]
        assert await second_tab.send_answer(turn, "other") is None
        assert "already been answered" in await first_tab.send_answer(turn, "approve")
        await first_tab.wait_for_text("Done with choose one.")


async def test_stop_reaches_a_run_in_the_other_process(cluster, unique_name):
    browser = await Browser.open_site(cluster.wsgi_url)
    async with browser.open_tab(cluster.first_url) as first_tab:
        await first_tab.send_message(f"hold {unique_name}")
        await first_tab.wait_for_text("First half")
    async with browser.open_tab(cluster.second_url) as second_tab:
        await second_tab.send_frame("stop")
        await second_tab.wait_for_text("You stopped this reply.")
    assert "First half" in second_tab.html


async def test_updates_from_wsgi_and_management_commands_reach_the_socket(cluster, unique_name):
    browser = await Browser.open_site(cluster.wsgi_url, user=unique_name)
    async with browser.open_tab(cluster.second_url) as tab:
        await asyncio.to_thread(
            cluster.site.run_command, "present_text", unique_name, "Parcel sent"
        )
        await tab.wait_for_text("Parcel sent")
        await browser.fetch_text(f"{cluster.wsgi_url}/ask/hello")
        await tab.wait_for_text("Done with hello.")
        await browser.fetch_text(f"{cluster.wsgi_url}/reply/Staff-here")
        await tab.wait_for_text("Staff-here")


async def test_logout_in_another_process_closes_the_socket_before_the_next_update(
    cluster, unique_name
):
    browser, other_browser = [
        await Browser.open_site(cluster.wsgi_url, user=unique_name) for _ in range(2)
    ]
    async with browser.open_tab(cluster.second_url) as tab:
        await browser.fetch_text(f"{cluster.wsgi_url}/sign-out")
        if not cluster.has_layer:  # Without a layer, the next update detects the logout.
            await other_browser.fetch_text(f"{cluster.wsgi_url}/reply/Private")
        assert await tab.wait_for_close() == 4401
    assert "Private" not in tab.html


async def test_limits_hold_across_processes(cluster):
    browser = await Browser.open_site(cluster.wsgi_url)
    async with (
        browser.open_tab(cluster.first_url) as first_tab,
        browser.open_tab(cluster.second_url) as second_tab,
        browser.open_tab(cluster.first_url),
        browser.open_tab(cluster.second_url),
        browser.open_tab(cluster.second_url) as fifth_tab,
    ):
        assert await fifth_tab.wait_for_close() == 4429
        # Neither process alone exceeds the limit. The quota resets at a minute boundary.
        refusals = [await tab.send_message("hello") for tab in (first_tab, second_tab) * 6]
        assert refusals[:6] == [None] * 6
        minutes = cluster.site.execute_sql(
            "SELECT count(DISTINCT date_trunc('minute', created_at)) FROM dddk_django_turn"
            " WHERE session_id = %s",
            first_tab.session,
        )
        assert refusals.count(None) <= 6 * minutes[0][0]


async def test_other_websocket_paths_reach_the_host_application(cluster):
    for url in (cluster.first_url, cluster.second_url):
        async with connect(url.replace("http", "ws") + "/dddk/theirs/", proxy=None) as socket:
            await socket.send("echo")
            assert await socket.recv() == "echo"


@with_channel_layer
async def test_new_socket_on_another_process_receives_the_current_draft(
    cluster, model_server, unique_name
):
    browser = await Browser.open_site(cluster.wsgi_url)
    async with browser.open_tab(cluster.first_url) as first_tab:
        await first_tab.send_message(f"hold {unique_name}")
        await first_tab.wait_for_text("First half")
    async with browser.open_tab(cluster.second_url) as second_tab:
        await second_tab.wait_for_text("First half")
        async with browser.open_tab(cluster.second_url) as third_tab:
            assert "First half" in third_tab.html
        model_server.gates[unique_name].set()
        await second_tab.wait_for_text("second half")


@with_channel_layer
async def test_draft_text_is_published_once_and_only_with_a_remote_subscriber(cluster, redis):
    async def count_published_words(tab, word_count):
        reader, writer = await asyncio.open_connection("127.0.0.1", redis.port)
        writer.write(b"MONITOR\r\n")
        await reader.readline()
        traffic = asyncio.create_task(reader.read())
        await tab.send_message(f"write {word_count}")
        await tab.wait_for_run_end()
        writer.write(b"QUIT\r\n")
        count = (await traffic).count(b"x" * 495)
        writer.close()
        return count

    browser = await Browser.open_site(cluster.wsgi_url)
    async with browser.open_tab(cluster.first_url) as first_tab:
        assert await count_published_words(first_tab, 20) == 0
        async with browser.open_tab(cluster.second_url):
            # The core layer writes each message twice. Full drafts would exceed 700 words.
            assert 0 < await count_published_words(first_tab, 60) <= 2 * 60


@with_channel_layer
async def test_layer_recovers_from_idle_connections_and_a_redis_restart(
    cluster, redis, model_server, unique_name
):
    browser = await Browser.open_site(cluster.wsgi_url)
    async with (
        browser.open_tab(cluster.first_url) as first_tab,
        browser.open_tab(cluster.second_url) as second_tab,
    ):
        await (await Browser.open_site(cluster.wsgi_url)).fetch_text(
            f"{cluster.wsgi_url}/reply/Connect"
        )
        failure_count = cluster.site.logs.count("layer failed")
        await asyncio.sleep(5.5)  # The default socket timeout of redis-py 8 is five seconds.
        assert cluster.site.logs.count("layer failed") == failure_count

        await asyncio.to_thread(redis.stop_process, signal.SIGKILL)
        try:
            await first_tab.send_message("without Redis")
            await first_tab.wait_for_reply("Done with without Redis.")
            await wait_until(lambda: cluster.site.logs.count("layer failed") > failure_count)
        finally:
            await asyncio.to_thread(redis.start_process)
        await first_tab.send_message(f"hold {unique_name}")
        await second_tab.wait_for_text("First half")
        model_server.gates[unique_name].set()
        await second_tab.wait_for_text("second half")
        await browser.fetch_text(f"{cluster.wsgi_url}/reply/Staff-here")
        await second_tab.wait_for_text("Staff-here")
