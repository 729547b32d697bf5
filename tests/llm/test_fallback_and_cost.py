"""`FALLBACK`, keep-alives, and the cost that a call records."""

from contextlib import aclosing, nullcontext
from decimal import Decimal
from unittest.mock import Mock

import pytest
from django.core.checks import run_checks

from dddk_django import IntentEvent, LLMError, TaskAgent
from dddk_django.llm import (
    FilePart,
    KeepAlive,
    ModelRequest,
    OpenAIProvider,
    Provider,
    Reply,
    TextDelta,
    UserMessage,
)
from dddk_django.llm.fallback import get_candidates
from dddk_django.runs.model_attempt import ModelAttempt
from tests.llm.conftest import QUESTION, REQUEST, TOOLS
from tests.llm.endpoint import (
    DISCONNECT,
    HANG,
    build_chat_stream,
    build_chunk,
    build_error_response,
)

pytestmark = pytest.mark.django_db
PRICES = {"INPUT": 2, "OUTPUT": 8, "CACHED_INPUT": "0.2", "CACHE_WRITE": "2.5"}
SYSTEM_PROMPT = "Be brief. " * 600


@pytest.fixture
def backup(endpoint, start_vendor, override_config):
    """The fallback server of the "default" alias, whose own server is `endpoint`."""
    server = start_vendor("anthropic")
    primary = {"MODEL": "m", "BASE_URL": endpoint.url, "OPTIONS": {"max_retries": 0}}
    primary |= {"FALLBACK": "backup", "PRICES": {"INPUT": 100, "OUTPUT": 100}}
    backup_alias = server.alias | {"PRICES": PRICES, "FALLBACK": "default", "CONTEXT_TOKENS": 2_000}
    override_config(LLM={"default": primary, "backup": backup_alias})
    return server


def get_usages():
    return [
        event.payload for event in IntentEvent.objects.filter(kind="agent_llm_call").order_by("pk")
    ]


def compute_cost(completion):
    cached, written = completion.cached_tokens, completion.cache_write_tokens
    input_cost = (completion.input_tokens - cached - written) * 20 + cached * 2 + written * 25
    return Decimal(input_cost + completion.output_tokens * 80) / 10_000_000


def test_fallback_answers_at_its_own_prices_until_the_alias_recovers(endpoint, backup):
    agent = TaskAgent(system_prompt=SYSTEM_PROMPT)
    empty_reply = build_chat_stream({"usage": {"prompt_tokens": 10, "completion_tokens": 1}})
    endpoint.queue_responses(
        build_error_response(503, "Down"), empty_reply, build_chat_stream("Up")
    )
    assert [agent.ask("Hi") for _ in range(3)] == ["Hello.", "Hello.", "Up"]
    first, second, third = get_usages()
    assert (first["model"], first["fallback"], first["ok"]) == (backup.model, "backup", True)
    assert first["cache_write_tokens"] and first["thinking_tokens"] and second["cached_tokens"]
    assert Decimal(first["cost"]) == compute_cost(backup.completions[0])
    assert Decimal(second["cost"]) == compute_cost(backup.completions[1]) + Decimal("0.0011")
    assert (third["model"], third.get("fallback")) == ("m", None)


def test_fallback_is_not_used_after_the_reply_began_or_if_the_request_cannot_fit(endpoint, backup):
    endpoint.queue_responses([build_chunk(content="It"), DISCONNECT], build_error_response(503, ""))
    with pytest.raises(LLMError, match="connection was lost"):
        TaskAgent(system_prompt="").ask("Hi")
    with pytest.raises(LLMError, match="CONTEXT_TOKENS of 'backup'"):
        TaskAgent(system_prompt=SYSTEM_PROMPT * 2).ask("Hi")
    assert backup.requests == []


def test_alias_that_timed_out_is_tried_last(endpoint, backup, settings, override_config):
    aliases = settings.DDDK["LLM"]
    options = {"OPTIONS": {"timeout": 0.05, "max_retries": 0}}
    override_config(LLM=aliases | {"default": aliases["default"] | options})
    endpoint.queue_responses([HANG])
    assert get_candidates("default") == ["default", "backup"]
    assert TaskAgent(system_prompt="").ask("Hi") == "Hello."
    assert get_candidates("default") == ["backup", "default"]


async def test_comment_is_a_keep_alive_event(endpoint):
    endpoint.queue_responses([": keep-alive\n\n", HANG])
    async with aclosing(OpenAIProvider("m", endpoint.url).stream(REQUEST)) as events:
        assert await anext(events) == KeepAlive()


@pytest.mark.parametrize(("may_queue", "expected_count"), [(True, 2), (False, 0)])
async def test_keep_alives_restart_the_timeout_only_before_the_reply(may_queue, expected_count):
    events = [KeepAlive(), KeepAlive(), TextDelta("Hi"), KeepAlive(), Reply("Hi")]
    restart_timeout = Mock()

    class QueuedProvider(Provider):
        async def stream(self, request):
            for event in events:
                yield event

    token = Mock(limit_time=lambda seconds: nullcontext(restart_timeout))
    await ModelAttempt(QueuedProvider(), REQUEST).stream_reply(token, Mock(), may_queue=may_queue)
    assert restart_timeout.call_count == expected_count + 2  # The delta and the reply.


def test_failed_reply_records_the_usage_that_the_server_reported(endpoint, backup):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 40}
    stream = build_chat_stream("It", finish="length")
    endpoint.queue_responses([*stream[:-1], {"usage": usage}])
    with pytest.raises(LLMError, match="token limit"):
        TaskAgent(system_prompt="").ask("Hi")
    [truncated] = get_usages()
    assert (truncated["output_tokens"], truncated["thinking_tokens"]) == (30, 25)
    assert (truncated["ok"], truncated.get("estimated")) == (False, None)


def test_custom_provider_gets_new_request_fields_as_text():
    class CustomProvider(Provider):
        async def stream(self, request):
            yield Reply("Hi")

    message = UserMessage(QUESTION.text, [FilePart("a.png", "image/png", b"")])
    fields = {"allows_calls": False, "transient_text": "Page", "output_schema": {"type": "object"}}
    request = CustomProvider().prepare_request(ModelRequest("Help.", [message], TOOLS, **fields))
    [message] = request.messages
    assert (request.tools, message.files) == ((), ())
    assert all(text in message.text for text in (QUESTION.text, "Page", "a.png"))
    assert '{"type": "object"}' in request.system


@pytest.mark.parametrize(
    ("entry", "expected_ids"),
    [
        ({"FALLBACK": "missing"}, ["E003"]),
        ({"FALLBACK": "other"}, ["E003"]),
        ({"FALLBACK": "default"}, []),
        ({"PRICES": {"INPUT": 1}}, ["W102"]),
        ({"MODEL": "text-embedding-3-small", "PRICES": {"INPUT": 1}}, []),
        ({"BASE_URL": "https://api.anthropic.com/v1"}, ["W002"]),
        ({"BASE_URL": "http://localhost:11434/v1"}, ["W002"]),
        ({"BASE_URL": "http://localhost:11434/v1", "CONTEXT_TOKENS": 4_096}, []),
        (
            {"BASE_URL": "http://localhost:11434/v1", "MODEL": "nomic-embed-text", "PRICES": None},
            [],
        ),
    ],
)
def test_checks_of_an_alias(override_config, entry, expected_ids):
    alias = {"MODEL": "m", "API_KEY": "k", "PRICES": PRICES}
    override_config(LLM={"default": alias, "other": alias | entry})
    messages = run_checks(tags=["dddk_django"], include_deployment_checks=True)
    assert [message.id[-4:] for message in messages if "other" in message.msg] == expected_ids
