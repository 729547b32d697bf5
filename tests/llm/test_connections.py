import asyncio
import gzip
import itertools
import logging
import socket
import subprocess
import sys
import threading
import traceback
from base64 import b64encode

import pytest

from dddk_django.errors import LLMError, LLMTimeout
from dddk_django.llm import OpenAIProvider, TextDelta
from tests.llm.conftest import REQUEST
from tests.llm.endpoint import (
    DISCONNECT,
    HANG,
    FakeResponse,
    build_chat_stream,
    build_chunk,
    build_error_response,
    encode_part,
)
from tests.llm.helpers import join_text

API_KEY = "sk-0123456789abcdef"


async def test_transient_error_is_retried(endpoint, call_model):
    retry_headers = {"retry_after_ms": "1"}
    endpoint.queue_responses(
        build_error_response(429, "Slow", **retry_headers),
        build_error_response(503, "Busy", **retry_headers),
        build_chat_stream("Hi"),
    )
    assert join_text(await call_model()) == "Hi"


@pytest.mark.parametrize(
    ("response", "options", "cause"),
    [
        (build_error_response(429, {"code": "insufficient_quota"}), {}, "429.*insufficient_quota"),
        (build_error_response(429, "Slow down", retry_after="60"), {}, "429.*Slow down"),
        (build_error_response(400, {"message": "Too long"}), {}, "400.*Too long"),
        (build_error_response(503, "Busy"), {"max_retries": 0}, "503.*Busy"),
        (build_error_response(307, "", location="/elsewhere"), {}, "307.*/elsewhere"),
        (FakeResponse(itertools.repeat("x" * 9_999), 400), {}, "400: x{9,600}$"),
    ],
)
async def test_permanent_error_is_not_retried(endpoint, call_model, response, options, cause):
    endpoint.queue_responses(response)
    with pytest.raises(LLMError, match=cause):
        await call_model(**options)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    "response",
    [
        build_error_response(401, f"Wrong key {API_KEY}, token gateway-secret or query-secret"),
        build_chat_stream({"error": f"Wrong key {API_KEY}"}),
        [f"data: {'x' * 555}{API_KEY}\n\n"],
    ],
)
async def test_errors_contain_no_secrets(endpoint, call_model, response):
    endpoint.queue_responses(response)
    headers, query = {"X-Token": "Bearer gateway-secret"}, {"key": "query-secret"}
    with pytest.raises(LLMError) as raised:
        await call_model(api_key=API_KEY, extra_headers=headers, extra_query=query)
    logged = "".join(traceback.format_exception(raised.value))
    assert not any(secret in logged for secret in (API_KEY[:5], "gateway-secret", "query-secret"))
    assert raised.value.__context__ is raised.value.__cause__ is None


async def test_url_credentials_are_sent_but_not_logged(endpoint, call_model, caplog):
    endpoint.queue_responses(build_chat_stream("Hi"))
    url = endpoint.url.replace("://", "://user:url-secret@") + "?key=url-secret"
    with caplog.at_level(logging.DEBUG):
        await call_model(base_url=url, extra_query={"token": ["option-secret"]})
    [request] = endpoint.requests
    assert request.path == "/v1/chat/completions?key=url-secret&token%5B%5D=option-secret"
    assert request.headers["Authorization"] == f"Basic {b64encode(b'user:url-secret').decode()}"
    assert "HTTP Request" in caplog.text
    assert "secret" not in caplog.text


async def test_cookie_from_an_error_response_is_not_sent_on_retry(endpoint, call_model):
    endpoint.queue_responses(
        build_error_response(503, "Busy", retry_after_ms="1", set_cookie="id=1"),
        build_chat_stream("Hi"),
    )
    await call_model()
    assert [request.headers["Cookie"] for request in endpoint.requests] == [None, None]


async def test_refused_connection_names_the_host_and_is_not_a_timeout(call_model):
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound_socket.getsockname()[1]}"
        with pytest.raises(LLMError, match=f"m at {address}: The connection failed") as raised:
            await call_model(base_url=f"http://{address}", max_retries=0)
    assert not isinstance(raised.value, LLMTimeout)


async def test_transport_timeout_raises_llm_timeout(endpoint, call_model):
    endpoint.queue_responses([build_chunk(content="It"), HANG])
    with pytest.raises(LLMTimeout):
        provider = OpenAIProvider("m", endpoint.url, timeout=0.05, max_retries=0)
        [event async for event in provider.stream(REQUEST)]
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server, pytest.raises(LLMTimeout):
        url = f"http://127.0.0.1:{unresponsive_server.getsockname()[1]}"
        await anext(OpenAIProvider("m", url, timeout=0.05, max_retries=0).stream(REQUEST))


async def test_complete_reply_is_returned_when_usage_times_out(endpoint, call_model):
    endpoint.queue_responses([*build_chat_stream("Hi")[:-1], HANG])
    assert (await call_model(timeout=0.02))[-1].text == "Hi"


@pytest.mark.parametrize("part", ["x" * 65_536, f"data: {'x' * 65_536}\n"], ids=["line", "event"])
async def test_oversized_event_is_rejected(endpoint, call_model, part):
    endpoint.queue_responses(itertools.repeat(part))
    with pytest.raises(LLMError, match="event of over 8 MB"):
        await call_model()


@pytest.mark.parametrize("stop_method", ["cancel", "close"])
async def test_stopping_a_stream_closes_its_connection(endpoint, stop_method):
    endpoint.queue_responses([build_chunk(content="It"), HANG], build_chat_stream("Hi"))
    provider = OpenAIProvider("m", endpoint.url)
    stream = provider.stream(REQUEST)
    assert await anext(stream) == TextDelta("It")
    if stop_method == "cancel":
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.01)
    else:
        await stream.aclose()
    assert await asyncio.to_thread(endpoint.disconnected.wait, 30)
    assert join_text([event async for event in provider.stream(REQUEST)]) == "Hi"


async def test_data_received_while_paused_is_one_delta_even_before_a_reset(endpoint):
    paused = threading.Event()
    remaining_events = b"".join(map(encode_part, build_chat_stream(*["la"] * 150)))
    endpoint.queue_responses([build_chunk(content="Tra"), paused, remaining_events, DISCONNECT])
    stream = OpenAIProvider("m", endpoint.url).stream(REQUEST)
    assert await anext(stream) == TextDelta("Tra")
    paused.set()
    assert await asyncio.to_thread(endpoint.disconnected.wait, 30)
    *deltas, reply = [event async for event in stream]
    assert deltas == [TextDelta("la" * 150)]
    assert reply.text == "Tra" + "la" * 150


async def test_connection_is_reused_after_a_slow_reader(endpoint):
    paused = threading.Event()
    endpoint.queue_responses([build_chunk(content="Oh"), paused, *build_chat_stream("Hi")])
    provider = OpenAIProvider("m", endpoint.url)
    for _ in range(3):
        paused.clear()
        stream = provider.stream(REQUEST)
        await anext(stream)
        paused.set()
        assert await asyncio.to_thread(endpoint.completed_responses.acquire, timeout=30)
        assert join_text([event async for event in stream]) == "Hi"
    assert len({request.client_port for request in endpoint.requests}) == 1


async def test_pool_has_no_connection_limit(endpoint):
    release = threading.Event()
    endpoint.queue_responses([build_chunk(content="Oh"), release, *build_chat_stream()])
    provider = OpenAIProvider("m", endpoint.url)
    streams = [provider.stream(REQUEST) for _ in range(120)]
    assert await asyncio.gather(*map(anext, streams)) == [TextDelta("Oh")] * 120
    release.set()
    for stream in streams:
        await stream.aclose()


async def test_gzip_stream_is_decoded(endpoint, call_model):
    compressed = gzip.compress(b"".join(map(encode_part, build_chat_stream("Hi"))))
    endpoint.queue_responses(FakeResponse([compressed], headers={"content-encoding": "gzip"}))
    assert join_text(await call_model()) == "Hi"


async def test_proxy_environment_variables_are_honoured(endpoint, call_model, monkeypatch):
    endpoint.queue_responses(build_chat_stream("Hi"))
    monkeypatch.setenv("HTTP_PROXY", endpoint.url.removesuffix("/v1"))
    await call_model()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    await call_model()
    paths = [request.path for request in endpoint.requests]
    assert paths == [f"{endpoint.url}/chat/completions", "/v1/chat/completions"]


EVENT_LOOPS_SCRIPT = """
import asyncio, gc, sys, threading
from dddk_django.llm import ModelRequest, OpenAIProvider

provider = OpenAIProvider("m", sys.argv[1])
provider.problems()
assert not {"openai", "aiohttp", "httpx2"} & set(sys.modules)

def check_import_thread(event, args):
    if event == "import" and args[0] in ("openai", "aiohttp"):
        assert threading.current_thread() is not threading.main_thread(), "Imported on the loop"
sys.addaudithook(check_import_thread)

async def print_reply():
    print([event async for event in provider.stream(ModelRequest("", []))][-1].text)

asyncio.run(print_reply())
asyncio.run(print_reply())
closed, stopped, running = (asyncio.new_event_loop() for _ in range(3))
closed.run_until_complete(print_reply())
closed.close()
stopped.run_until_complete(print_reply())
threading.Thread(target=running.run_forever, daemon=True).start()
asyncio.run_coroutine_threadsafe(print_reply(), running).result()
gc.collect()
"""


def test_sdk_is_imported_lazily_in_a_thread_and_every_loop_exits_without_warnings(endpoint):
    endpoint.queue_responses(build_chat_stream("Hi"))
    result = subprocess.run(
        [sys.executable, "-c", EVENT_LOOPS_SCRIPT, endpoint.url], capture_output=True, text=True
    )
    assert (result.stderr, result.stdout) == ("", "Hi\n" * 5)
