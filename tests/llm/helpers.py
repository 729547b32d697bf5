import json
from functools import cache

from pydantic import TypeAdapter

from dddk_django.llm import (
    AnthropicProvider,
    AssistantMessage,
    OpenAIProvider,
    TextDelta,
    ToolCall,
    ToolMessage,
)

get_adapter = cache(TypeAdapter)


def create_provider(server, model=None, **options):
    """Return a provider for a `VendorServer`."""
    provider_class = AnthropicProvider if server.apis == ("messages",) else OpenAIProvider
    return provider_class(model or server.model, server.url, **{"api": server.apis[0]} | options)


async def get_reply(provider, request):
    return [event async for event in provider.stream(request)][-1]


def join_text(events):
    return "".join(event.text for event in events if isinstance(event, TextDelta))


def build_history(reply):
    """Return `reply` and its tool results as messages, with echoes round-tripped through JSON."""

    def round_trip_json(echo):
        return json.loads(json.dumps(echo, ensure_ascii=False, allow_nan=False).encode())

    calls = [
        ToolCall(call.id, call.name, call.arguments, round_trip_json(call.echo))
        for call in reply.calls
    ]
    results = [ToolMessage(call.id, "shipped") for call in calls]
    return [AssistantMessage(reply.text, calls, round_trip_json(reply.echo)), *results]


def assert_conforms(value, sdk_type):
    """Assert that `value` is valid for the TypedDict `sdk_type` and has no extra key."""

    def consume_iterators(item):
        # Pydantic validates an Iterable only as it is consumed.
        if isinstance(item, dict):
            return {key: consume_iterators(inner) for key, inner in item.items()}
        if isinstance(item, list) or hasattr(item, "__next__"):
            return [consume_iterators(inner) for inner in item]
        return item

    assert consume_iterators(get_adapter(sdk_type).validate_python(value)) == value
