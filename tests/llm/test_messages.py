"""The Messages API: its stream, its request body and its credentials."""

import json
from dataclasses import replace

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from django.core.exceptions import ImproperlyConfigured
from hypothesis import given
from hypothesis import strategies as st

from dddk_django.errors import ContextLengthExceeded, LLMError
from dddk_django.llm import (
    AnthropicProvider,
    AssistantMessage,
    FilePart,
    ToolCall,
    Usage,
    UserMessage,
    provider_for,
)
from dddk_django.llm.anthropic.messages import MessagesCodec
from tests.llm.conftest import QUESTION, REQUEST
from tests.llm.endpoint import build_error_response, encode_part
from tests.llm.helpers import assert_conforms, build_history, get_reply, join_text
from tests.llm.vendors.replies import build_messages_stream

TEXT = {"type": "text", "text": "One moment."}
CONTENT = [
    {"type": "thinking", "thinking": "", "signature": "s1"},
    TEXT,
    {"type": "tool_use", "id": "toolu_1", "name": "lookup_order", "input": {"id": "é"}},
    {"type": "redacted_thinking", "data": "opaque"},
    {"type": "thinking", "thinking": "Hmm.", "signature": "s2"},
    {"type": "tool_use", "id": "toolu_2", "name": "list_catalog", "input": {}},
]
USAGE = {
    "input_tokens": 5,
    "cache_read_input_tokens": 30,
    "cache_creation_input_tokens": 10,
    "output_tokens": 9,
    "output_tokens_details": {"thinking_tokens": 4},
}


async def test_reply_is_sent_back_unchanged_in_a_request_that_the_sdk_types_accept(endpoint):
    endpoint.queue_responses(build_messages_stream(*CONTENT, stop_reason="tool_use", usage=USAGE))
    thinking = {"type": "enabled", "budget_tokens": 20_000}
    marker = {"type": "ephemeral", "ttl": "1h"}
    options = {"thinking": thinking, "cache_control": marker, "output_config": {"effort": "low"}}
    provider = AnthropicProvider("claude-opus-5-5", endpoint.url, **options)
    reply = await get_reply(provider, REQUEST)
    assert (reply.text, reply.usage) == ("One moment.", Usage(45, 9, 30, 10, 4))
    assert reply.calls[1] == ToolCall("toolu_2", "list_catalog", "{}")

    files = [FilePart("a.png", "image/png", b"png"), FilePart("b.pdf", "application/pdf", b"pdf")]
    messages = [QUESTION, *build_history(reply), UserMessage("See", files)]
    await get_reply(provider, replace(REQUEST, messages=messages))
    body = endpoint.requests[1].body
    assert_conforms(body, MessageCreateParamsStreaming)
    assert body["messages"][1] == {"role": "assistant", "content": CONTENT}
    kinds = [block["type"] for block in body["messages"][2]["content"]]
    assert kinds == ["tool_result", "tool_result", "image", "document", "text"]
    assert json.dumps(body).count(json.dumps(marker)) == 3
    assert body["max_tokens"] > thinking["budget_tokens"]

    schema = {"type": "object", "properties": {}}
    last_round = replace(REQUEST, messages=[AssistantMessage("Hi"), QUESTION], allows_calls=False)
    await get_reply(provider, replace(last_round, output_schema=schema))
    body = endpoint.requests[2].body
    assert_conforms(body, MessageCreateParamsStreaming)
    assert (body["tool_choice"], len(body["tools"])) == ({"type": "none"}, 2)
    assert set(body["output_config"]) == {"effort", "format"}
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "user"]


@given(st.data())
def test_reply_is_independent_of_chunk_boundaries(data):
    body = b"".join(map(encode_part, build_messages_stream(*CONTENT, usage=USAGE)))
    offsets = sorted(data.draw(st.sets(st.integers(1, len(body) - 1), max_size=8)))

    def decode_reply(chunks):
        codec = MessagesCodec(REQUEST, "origin")
        events = [event for chunk in chunks for event in codec.decode_chunk(chunk)]
        events += codec.finish_reply()
        assert join_text(events) == "One moment."
        return events[-1]

    chunks = [body[start:end] for start, end in zip([0, *offsets], [*offsets, None], strict=True)]
    assert decode_reply(chunks) == decode_reply([body])


async def test_response_that_is_not_a_stream_is_decoded(endpoint):
    message = {"type": "message", "content": CONTENT, "stop_reason": "tool_use", "usage": USAGE}
    endpoint.queue_responses([json.dumps(message)])
    reply = await get_reply(AnthropicProvider("m", endpoint.url), REQUEST)
    assert (reply.text, reply.calls[0].arguments) == ("One moment.", '{"id":"é"}')


@pytest.mark.parametrize(
    ("stream", "error_class", "cause"),
    [
        (build_messages_stream(TEXT, stop_reason="max_tokens"), LLMError, "token limit"),
        (build_messages_stream(stop_reason="refusal"), LLMError, "content filter"),
        (build_messages_stream(TEXT)[:-2], LLMError, "ended before"),
        (build_messages_stream(), LLMError, "empty"),
        ([{"type": "error", "error": {"type": "overloaded_error"}}], LLMError, "overloaded"),
        (build_error_response(401, "Invalid key-123456"), LLMError, r"Invalid \[hidden\]"),
        (
            build_messages_stream(TEXT, stop_reason="model_context_window_exceeded"),
            ContextLengthExceeded,
            "context_window",
        ),
    ],
)
async def test_failed_reply_raises_with_its_cause(endpoint, stream, error_class, cause):
    endpoint.queue_responses(stream)
    with pytest.raises(error_class, match=cause):
        await get_reply(AnthropicProvider("m", endpoint.url, "key-123456"), REQUEST)


async def test_environment_credentials_are_sent_only_to_their_base_url(
    endpoint, monkeypatch, override_config
):
    endpoint.queue_responses(build_messages_stream(TEXT))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "env-key\n")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: env-team")
    await get_reply(AnthropicProvider("m", endpoint.url), REQUEST)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", endpoint.url.removesuffix("/v1"))
    override_config(LLM={"claude": {"MODEL": "m", "API": "messages"}})
    await get_reply(provider_for("claude"), REQUEST)
    other, own = endpoint.requests
    assert other.path == own.path == "/v1/messages"
    assert "env-" not in str(other.headers)
    assert other.headers["Authorization"] is None
    assert (own.headers["Authorization"], own.headers["X-Team"]) == ("Bearer env-key", "env-team")
    assert own.headers["anthropic-version"]


def test_configuration_errors_have_hints(monkeypatch):
    hints = [hint for _, hint in AnthropicProvider("m", reasoning_effort="low").problems()]
    assert ("output_config" in hints[0], "ANTHROPIC_API_KEY" in hints[1]) == (True, True)
    monkeypatch.setattr("dddk_django.llm.anthropic.provider.find_spec", lambda name: None)
    with pytest.raises(ImproperlyConfigured, match=r"dddk_django\[anthropic\]"):
        AnthropicProvider("m")
