"""Retries after a rejection, cache breakpoints, files, output schemas and context errors."""

import json
from dataclasses import replace

import pytest
from pydantic import BaseModel, Field

from dddk_django.errors import ContextLengthExceeded, LLMError
from dddk_django.llm import FilePart, ModelRequest, OpenAIProvider, UserMessage
from dddk_django.llm.wire.dialect import Dialect, guess_dialect
from tests.llm.conftest import QUESTION, REQUEST, TOOLS
from tests.llm.endpoint import build_chat_stream, build_error_response
from tests.llm.helpers import build_history, create_provider, get_reply
from tests.llm.vendors import VENDORS, FakeReply

LONG_REQUEST = replace(REQUEST, system="Be brief. " * 600, cache_key="session-1")
CALL = FakeReply(calls=[("lookup_order", {"id": "1"})])
IMAGE, PDF = FilePart("a.png", "image/png", b"png"), FilePart("b.pdf", "application/pdf", b"pdf")


def extend_request(request, reply, *messages):
    return replace(request, messages=[*request.messages, *build_history(reply), *messages])


def get_kinds(server):
    return [block.kind for block in server.completions[-1].prompt.conversation]


@pytest.mark.parametrize(
    ("model", "host", "expected"),
    [
        ("gpt-5.5", "api.openai.com", Dialect.CACHE_KEY),
        ("gpt-4o-2024-08-06", "", Dialect.CACHE_KEY),
        ("gpt-5-2025-08-07", "", Dialect.CACHE_KEY),
        ("openai/gpt-5.6-sol", "", Dialect.CACHE_BREAKPOINTS),
        ("gpt-6-luna", "x.openai.azure.com", Dialect.CACHE_BREAKPOINTS | Dialect.CACHE_KEY),
        ("gpt-35-turbo", "x.openai.azure.com", Dialect.CACHE_KEY),
        ("claude-haiku-4-5", "", Dialect.CACHE_CONTROL),
        ("claude-fable-5-1", "", Dialect.CACHE_CONTROL | Dialect.BOUND_THINKING),
        ("qwen3", "localhost:11434", Dialect.OPEN_WEIGHTS | Dialect.CALLS_AS_TEXT),
    ],
)
def test_dialect_is_guessed_from_model_and_host(model, host, expected):
    assert guess_dialect(model, host) == expected


@pytest.mark.parametrize(
    ("model", "api", "apis", "expected_api"),
    [
        ("gpt-6-astra", None, ("responses", "chat"), "responses"),
        ("gpt-6-luna", None, ("chat",), "chat"),
        ("gpt-6-luna", "chat", ("responses", "chat"), "chat"),
    ],
)
async def test_tools_with_reasoning_use_an_api_that_accepts_them(
    start_vendor, model, api, apis, expected_api
):
    server = start_vendor("openai", model=model)
    server.apis = apis
    provider = create_provider(server, api=api, max_completion_tokens=99)
    assert bool(provider.problems()) == (api == "chat")
    await get_reply(provider, REQUEST)
    rejection_count = len(server.rejections)
    await get_reply(provider, REQUEST)
    assert len(server.rejections) == rejection_count
    prompt = server.completions[-1].prompt
    limit_name = "max_completion_tokens" if expected_api == "chat" else "max_output_tokens"
    assert (prompt.api, prompt.body[limit_name]) == (expected_api, 99)


@pytest.mark.parametrize("vendor", ["openai", "anthropic", "claude-gateway", "gemini"])
async def test_reasoning_of_another_account_is_dropped_once(start_vendor, vendor):
    server = start_vendor(vendor)
    server.replies += [CALL] * 3
    provider = create_provider(server)
    request = extend_request(REQUEST, await get_reply(provider, REQUEST))
    server.account = "other"
    for _ in range(3):
        # A new provider, as in another process.
        request = extend_request(request, await get_reply(create_provider(server), request))
    assert len(server.rejections) == 1
    assert "other:" in json.dumps(server.requests[-1].body)


@pytest.mark.parametrize("vendor", ["anthropic", "claude-gateway"])
@pytest.mark.parametrize(
    "change",
    [{"system": "New."}, {"tools": TOOLS[:1]}, {"transient_text": "Page"}, {"allows_calls": False}],
    ids=str,
)
async def test_thinking_is_sent_only_after_its_own_prefix(start_vendor, vendor, change):
    server = start_vendor(vendor)
    server.replies += [CALL, FakeReply("Shipped."), CALL]
    provider, request = create_provider(server), REQUEST
    request = extend_request(request, await get_reply(provider, request))
    reply = await get_reply(provider, replace(request, **change))
    request = extend_request(request, reply, QUESTION)
    await get_reply(provider, extend_request(request, await get_reply(provider, request)))
    assert server.rejections == []
    assert get_kinds(server).count("thinking") == (3 if "allows_calls" in change else 2)


@pytest.mark.parametrize("model", ["deepseek-r1", "gemini-3", "claude-x", "gpt-5", "gpt-6"])
async def test_field_that_a_gateway_rejects_is_not_sent_again(start_vendor, model):
    server = start_vendor("groq")
    server.replies.append(CALL)
    history = extend_request(LONG_REQUEST, await get_reply(create_provider(server), REQUEST))
    provider = create_provider(server, model)
    for _ in range(2):
        assert (await get_reply(provider, history)).text == "Hello."
    assert len(server.rejections) == 1


async def test_malformed_call_is_sampled_again_a_limited_number_of_times(endpoint, call_model):
    error = {"code": "tool_use_failed", "failed_generation": "<function"}
    endpoint.queue_responses([{"error": error}], build_chat_stream("Hi"))
    assert (await call_model())[-1].text == "Hi"
    endpoint.queue_responses(build_error_response(400, error))
    with pytest.raises(LLMError, match="tool_use_failed"):
        await call_model()
    assert len(endpoint.requests) == 2 + 3


@pytest.mark.parametrize(
    ("vendor", "options"),
    [
        ("openai", {}),
        ("openai", {"model": "gpt-6.2"}),
        ("openai", {"api": "chat", "reasoning_effort": "none"}),
        ("anthropic", {}),
        ("claude-gateway", {}),
    ],
)
async def test_transient_text_is_never_cached_and_everything_else_is(start_vendor, vendor, options):
    server = start_vendor(vendor)
    server.replies += [FakeReply(calls=CALL.calls * 15)] * 3  # More blocks than a lookback has.
    provider, request = create_provider(server, **options), LONG_REQUEST
    stored_tokens = 0
    for step in range(3):
        reply = await get_reply(provider, replace(request, transient_text=f"Page {step}"))
        request, usage = extend_request(request, reply), reply.usage
        page = server.completions[-1].prompt.blocks[-1]
        assert (page.text, usage.cached_tokens) == (f"Page {step}", stored_tokens)
        stored_tokens += usage.cache_write_tokens
        assert usage.input_tokens == stored_tokens + page.token_count
    other = replace(LONG_REQUEST, messages=[UserMessage("Other")], cache_key="session-2")
    assert (await get_reply(provider, other)).usage.cached_tokens > 1_500
    single_use = ModelRequest("Summarize.", [UserMessage("Text " * 2_000)])
    assert (await get_reply(provider, single_use)).usage.cache_write_tokens == 0


@pytest.mark.parametrize(
    ("vendor", "expected_kinds"),
    [
        ("openai", ["image", "pdf"]),
        ("anthropic", ["image", "pdf"]),
        ("gemini", ["image", "pdf"]),
        ("llama.cpp", ["image"]),
        ("deepseek", []),
    ],
)
async def test_file_that_a_model_cannot_read_becomes_a_note(start_vendor, vendor, expected_kinds):
    server = start_vendor(vendor)
    provider = create_provider(server)
    message = UserMessage("See", [IMAGE, PDF, FilePart("c.zip", "application/zip", b"zip")])
    request = replace(REQUEST, messages=[message])
    request = extend_request(request, await get_reply(provider, request), QUESTION)
    rejection_count = len(server.rejections)
    await get_reply(provider, request)
    assert len(server.rejections) == rejection_count
    assert [kind for kind in get_kinds(server) if kind in ("image", "pdf")] == expected_kinds
    text = server.completions[-1].prompt.text
    assert text.count("you cannot read") == 3 - len(expected_kinds)
    assert ("cG5n" in text) == ("image" in expected_kinds)


class Line(BaseModel):
    count: int = Field(1, ge=1)


class Refund(BaseModel):
    line: Line = Field(description="The line.")
    note: str | None = None


class Totals(BaseModel):
    by_currency: dict[str, int]


@pytest.mark.parametrize(
    ("vendor", "output_type", "tools", "expected_field"),
    [
        ("openai", Refund, TOOLS, "text"),
        ("anthropic", Refund, TOOLS, "output_config"),
        ("gemini", Refund, TOOLS, "response_format"),
        ("llama.cpp", Refund, (), "response_format"),
        ("llama.cpp", Refund, TOOLS, None),
        ("deepseek", Refund, (), None),
        ("openai", Totals, (), None),
        ("anthropic", Totals, (), None),
    ],
)
async def test_output_schema_is_enforced_where_possible(
    start_vendor, vendor, output_type, tools, expected_field
):
    server, schema = start_vendor(vendor), output_type.model_json_schema()
    await get_reply(create_provider(server), replace(REQUEST, tools=tools, output_schema=schema))
    prompt = server.completions[-1].prompt
    fields = prompt.body.keys() & {"text", "output_config", "response_format"}
    assert fields == {expected_field} - {None}
    assert json.dumps(schema) in prompt.system
    assert len(server.rejections) == (vendor == "deepseek")


@pytest.mark.parametrize("vendor", sorted(set(VENDORS) - {"ollama"}))
async def test_context_overflow_has_its_own_error(start_vendor, vendor):
    server = start_vendor(vendor, context_tokens=1_000)
    with pytest.raises(ContextLengthExceeded) as raised:
        await get_reply(create_provider(server), LONG_REQUEST)
    assert len(server.requests) == 1
    if "{limit}" in server.vendor.overflow_message:
        assert raised.value.limit == 1_000
        assert 1_500 < raised.value.token_count < 1_700
    else:
        assert raised.value.limit is raised.value.token_count is None


@pytest.mark.parametrize(
    ("status", "error", "expected"),
    [
        (200, {"code": "context_length_exceeded"}, (None, None)),
        (200, {"type": "exceed_context_size_error", "n_prompt_tokens": 9, "n_ctx": 8}, (8, 9)),
        (413, "Request too large on tokens per minute: Limit 6000, Requested 7000", (6000, 7000)),
        (400, "input length and `max_tokens` exceed context limit: 95 + 20 > 100", (80, 95)),
        (400, "Input tokens exceed the configured limit of 272,000 tokens.", (272_000, None)),
        (400, "the prompt is longer than the context length currently available", (None, None)),
    ],
)
async def test_other_forms_of_context_overflow(endpoint, status, error, expected):
    endpoint.queue_responses(build_error_response(status, error))
    with pytest.raises(ContextLengthExceeded, match="m at 127") as raised:
        await get_reply(OpenAIProvider("m", endpoint.url), REQUEST)
    assert (raised.value.limit, raised.value.token_count) == expected
