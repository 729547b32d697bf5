"""Structured output, spans and first requests, through the built-in providers."""

import json

import pytest
from pydantic import BaseModel

from dddk_django import TaskAgent
from dddk_django.llm import ModelRequest, UserMessage
from tests.llm.endpoint import build_chat_stream, build_error_response
from tests.llm.vendors import VENDORS, FakeReply
from tests.site.agents import opening_hours
from tests.test_tracing import get_spans  # noqa: F401

pytestmark = pytest.mark.django_db


class Hours(BaseModel):
    opens: int
    note: str | None = None


def get_output_format(body):
    formats = (body.get(name, {}).get("format") for name in ("text", "output_config"))
    return body.get("response_format") or next(filter(None, formats), None)


@pytest.mark.parametrize("vendor", VENDORS)
def test_output_is_corrected_once_after_a_tool_call(vendor, start_vendor, override_config):
    server = start_vendor(vendor)
    override_config(LLM={"default": server.alias})
    answers = [FakeReply('{"opens": "nine"}'), FakeReply('{"opens": 9}')]
    server.replies += [FakeReply(calls=[("opening_hours", {})]), *answers]
    agent = TaskAgent(system_prompt="Help.", tools=[opening_hours])
    assert agent.ask("Wann öffnen Sie?", output_type=Hours, store=False) == Hours(opens=9)
    prompt = server.completions[-1].prompt
    assert "opens: Input should be a valid integer" in prompt.conversation[-1].text
    assert '"opens"' in prompt.system
    is_native = vendor.startswith(("openai", "anthropic", "claude", "gemini"))
    assert bool(get_output_format(prompt.body)) == is_native
    assert server.rejections == []


@pytest.mark.parametrize(
    ("vendor", "expected_name"),
    [("openai", "openai"), ("anthropic", "anthropic"), ("gemini", "openai")],
)
def test_span_has_what_the_server_reported(
    vendor,
    expected_name,
    start_vendor,
    override_config,
    get_spans,  # noqa: F811
):
    server = start_vendor(vendor)
    override_config(LLM={"default": server.alias}, TRACE_CONTENT=True)
    for _ in range(2):
        TaskAgent(system_prompt="Help. " * 1_000).ask("Hi")
    attributes, completion = get_spans()[f"chat {server.model}"].attributes, server.completions[-1]
    expected = {
        "gen_ai.provider.name": expected_name,
        "gen_ai.request.model": server.model,
        "gen_ai.response.model": server.model,
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": completion.input_tokens,
        "gen_ai.usage.output_tokens": completion.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": completion.cached_tokens,
        "gen_ai.usage.cache_write.input_tokens": completion.cache_write_tokens,
        "server.address": "127.0.0.1",
        "server.port": server.server_port,
    }
    assert completion.cached_tokens and {name: attributes[name] for name in expected} == expected
    assert completion.id in attributes["gen_ai.response.id"]
    [message] = json.loads(attributes["gen_ai.input.messages"])
    assert message["parts"][0]["content"] == completion.prompt.text


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (404, "Not Found"),
        (400, "Azure OpenAI Responses API is enabled only for api-version 2025-03-01 and later"),
        (400, "This model does not support the Responses API."),
        (400, "Unknown endpoint"),
    ],
)
def test_gateway_without_responses_answers_the_first_message(
    endpoint, override_config, status, message
):
    override_config(LLM={"default": {"MODEL": "gpt-6-luna", "BASE_URL": endpoint.url}})
    endpoint.queue_responses(
        build_error_response(400, "Function tools with reasoning_effort are not supported."),
        build_error_response(status, message),
        build_chat_stream("Hello."),
    )
    agent = TaskAgent(system_prompt="Help.", tools=[opening_hours])
    assert [agent.ask("Hi"), agent.ask("Hi")] == ["Hello."] * 2
    assert [request.body["reasoning_effort"] for request in endpoint.requests[2:]] == ["none"] * 2


def test_rejected_stream_options_are_omitted(endpoint, override_config):
    override_config(LLM={"default": {"MODEL": "mistral-small", "BASE_URL": endpoint.url}})
    rejection = {"type": "extra_forbidden", "loc": ["body", "stream_options"]}
    endpoint.queue_responses(build_error_response(422, rejection), build_chat_stream("Hello."))
    assert [TaskAgent(system_prompt="").ask("Hi") for _ in range(2)] == ["Hello."] * 2
    assert ["stream_options" in request.body for request in endpoint.requests] == [1, 0, 0]


@pytest.mark.parametrize(("character", "expected"), [("x", 100), ("茶", 300), ("\ud800", 100)])
def test_token_estimate_depends_on_the_script(character, expected):
    assert ModelRequest("", [UserMessage(character * 400)]).estimate_tokens() == expected
