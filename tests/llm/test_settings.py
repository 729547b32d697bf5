from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.core.exceptions import ImproperlyConfigured

from dddk_django.llm import OpenAIProvider, Usage, cost, override_provider, provider_for
from tests.llm.conftest import REQUEST
from tests.llm.endpoint import build_chat_stream

ENVIRONMENT = {
    "OPENAI_API_KEY": "env-key\n",
    "OPENAI_ADMIN_KEY": "env-admin",
    "OPENAI_ORG_ID": "env-org",
    "OPENAI_PROJECT_ID": "env-project",
    "OPENAI_CUSTOM_HEADERS": "X-Team: env-team",
}


@pytest.fixture
def environment(monkeypatch, endpoint):
    endpoint.queue_responses(build_chat_stream("Hi"))
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize(("key", "header"), [(None, None), ("", None), ("own", "Bearer own")])
async def test_environment_credentials_are_not_sent_to_other_hosts(
    endpoint, call_model, environment, key, header
):
    await call_model(api_key=key)
    headers = endpoint.requests[0].headers
    assert headers["Authorization"] == header
    assert "env-" not in str(headers)


async def test_environment_credentials_are_sent_to_openai_base_url(
    endpoint, call_model, environment, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}/")
    await call_model(base_url=None)
    await call_model()
    names = ["Authorization", "OpenAI-Organization", "OpenAI-Project", "X-Team"]
    for request in endpoint.requests:
        sent = [request.headers[name] for name in names]
        assert sent == ["Bearer env-key", "env-org", "env-project", "env-team"]


@pytest.mark.parametrize(
    ("url", "api"),
    [
        (None, "responses"),
        ("https://eu.api.openai.com/v1/", "responses"),
        ("http://api.openai.com/v1", "chat"),
        ("https://api.openai.com.example/v1", "chat"),
        ("http://localhost:11434/v1", "chat"),
    ],
)
def test_only_openai_hosts_default_to_responses_and_require_a_key(url, api):
    provider = OpenAIProvider("m", url)
    assert provider.api == api
    hints = [hint for _, hint in provider.problems()]
    assert ["OPENAI_API_KEY" in hint for hint in hints] == [True] * (api == "responses")
    assert OpenAIProvider("m", url, api_key="k").problems() == []


def test_chat_option_on_responses_api_is_reported():
    [(message, hint)] = OpenAIProvider("m", api_key="k", max_tokens=9).problems()
    assert "max_tokens" in message
    assert "max_output_tokens" in hint


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ({}, '"MODEL"'),
        ({"model": "m", "base_url": "localhost:11434"}, "http://"),
        ({"model": "m", "api": "completions"}, '"chat" or "responses"'),
        ({"model": "m", "stream": False}, "Remove it"),
        ({"model": "m", "max_retries": "3"}, "max_retries.*int"),
        ({"model": "m", "http_client": object()}, "http_client.*JSON"),
    ],
)
def test_invalid_configuration_raises_with_a_hint(arguments, hint):
    with pytest.raises(ImproperlyConfigured, match=hint):
        OpenAIProvider(**arguments)


async def test_alias_options_map_to_body_headers_and_query(endpoint, override_config):
    options = {
        "temperature": 0,
        "stream_options": None,
        "extra_body": {"top_k": 5},
        "extra_headers": {"authorization": "Token t"},
        "extra_query": {"b": "2"},
        "organization": "org",
        "max_retries": 0,
    }
    override_config(
        LLM={"local": {"MODEL": "m", "BASE_URL": f"{endpoint.url}?a=1", "OPTIONS": options}}
    )
    endpoint.queue_responses(build_chat_stream("Hi"))
    assert [event async for event in provider_for("local").stream(REQUEST)][-1].text == "Hi"
    [sent] = endpoint.requests
    assert sent.path == "/v1/chat/completions?a=1&b=2"
    assert sent.headers.get_all("Authorization") == ["Token t"]
    assert sent.headers["OpenAI-Organization"] == "org"
    del sent.body["messages"], sent.body["tools"]
    assert sent.body == {"model": "m", "stream": True, "temperature": 0, "top_k": 5}


async def test_tool_options_are_omitted_from_a_request_without_tools(endpoint, call_model):
    endpoint.queue_responses(build_chat_stream("Hi"))
    await call_model(parallel_tool_calls=False)
    await call_model(parallel_tool_calls=False, tool_choice="auto", tools=())
    assert endpoint.requests[0].body["parallel_tool_calls"] is False
    assert set(endpoint.requests[1].body) == {"model", "stream", "stream_options", "messages"}


def test_override_applies_to_every_thread_and_is_restored_on_exit(override_config):
    override_config(LLM={"local": {"MODEL": "configured"}})
    outer, inner = OpenAIProvider("outer"), OpenAIProvider("inner")
    with override_provider(outer), ThreadPoolExecutor(1) as executor:
        assert executor.submit(provider_for, "local").result() is outer
        with pytest.raises(KeyError), override_provider(inner):
            assert provider_for(outer) is provider_for("undefined") is inner
            raise KeyError
        assert provider_for(inner) is outer
    assert provider_for("local").model == "configured"


def test_cached_tokens_use_the_cached_input_price(override_config):
    prices = {"INPUT": "2", "OUTPUT": "8", "CACHED_INPUT": "0.5"}
    override_config(LLM={"priced": {"MODEL": "m", "PRICES": prices}, "free": {"MODEL": "m"}})
    assert cost("priced", Usage(1_000, 100, 400)) == Decimal("0.0022")
    assert cost("free", Usage(1_000, 100)) is None
