import asyncio
import json
from dataclasses import asdict
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dddk_django.errors import LLMError
from dddk_django.llm import CallDelta, ModelRequest, OpenAIProvider, Reply
from dddk_django.llm.openai.provider import CODECS
from dddk_django.text import make_storable
from tests.llm.conftest import REQUEST, TOOLS
from tests.llm.endpoint import (
    FakeEndpoint,
    build_call_chunk,
    build_call_item,
    build_chat_stream,
    build_chunk,
    build_message_item,
    build_reasoning_item,
    build_responses_stream,
    encode_part,
)
from tests.llm.helpers import build_history, join_text

TAG_TOKENS = ["<think>", "</think>", "<", "think>"]
TEXT_TOKENS = [" ", "\n", "a", "é発📦", "\u2028", "\ud83d", "\udce6", "\x00"]
texts = st.lists(st.sampled_from(TAG_TOKENS + TEXT_TOKENS), max_size=8)


def build_stream(api, parts):
    if api == "responses":
        call = build_call_item("a", "lookup_order", '{"id":"発📦"}')
        return build_responses_stream(
            build_reasoning_item("x"),
            build_message_item("".join(parts)),
            build_message_item("b", "msg_2"),
            call,
        )
    calls = [
        build_call_chunk(0, "a", "lookup_order", '{"id":"発\ud83d'),
        build_call_chunk(0, arguments='\udce6"}'),
    ]
    usage = {"usage": {"prompt_tokens": 4, "prompt_tokens_details": {"cached_tokens": 1}}}
    reasoning_chunk = build_chunk(reasoning="é", reasoning_details=[{"type": "t", "text": "é"}])
    return build_chat_stream(reasoning_chunk, *parts, *calls, usage)


def decode_reply(api, chunks):
    """Return the `Reply` in `chunks`. Uses no socket, which could merge chunks."""
    codec = CODECS[api](REQUEST, "origin")
    events = [
        event
        for data in [*chunks, b""]
        if not codec.is_stream_done
        for event in codec.decode_chunk(data)
    ]
    events += codec.finish_reply()
    arguments = "".join(event.arguments for event in events if isinstance(event, CallDelta))
    assert (join_text(events), arguments) == (events[-1].text, events[-1].calls[0].arguments)
    return events[-1]


@pytest.mark.parametrize("api", CODECS)
@given(texts, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from([None, 0]), st.data())
def test_reply_is_independent_of_chunk_boundaries(api, parts, newline, indent, data):
    def serialize_event(event):
        if isinstance(event, str):
            return event
        lines = json.dumps(event, ensure_ascii=False, indent=indent).split("\n")
        return ": ping\n" + "".join(f"data: {line}\n" for line in lines) + "\n"

    events = build_stream(api, parts)
    body = (
        "".join(map(serialize_event, events))
        .replace("\n", newline)
        .encode(errors="backslashreplace")
    )
    offsets = sorted(data.draw(st.sets(st.integers(1, len(body) - 1), max_size=30)))
    expected = decode_reply(api, map(encode_part, events))
    assert decode_reply(api, [body]) == expected
    assert (
        decode_reply(api, [body[start:end] for start, end in pairwise([0, *offsets, len(body)])])
        == expected
    )
    assert decode_reply(api, [body[index : index + 1] for index in range(len(body))]) == expected


def iter_locations(value):
    """Yield `(container, key)` for every value nested in `value`."""
    if not isinstance(value, dict | list):
        return
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        yield from iter_locations(value[key])


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts.map("".join),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "text", "id", "content"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@pytest.mark.parametrize("api", CODECS)
def test_corrupted_stream_raises_llm_error_or_returns_a_storable_reply(api):
    valid_events = build_stream(api, ["Hi"])
    serialized_events = json.dumps(valid_events)

    async def fetch_reply(*history):
        request = ModelRequest("", history, TOOLS)
        return [event async for event in provider.stream(request)][-1]

    @settings(max_examples=300)
    @given(st.data())
    def check_corruption(data):
        events = json.loads(serialized_events)
        for _ in range(data.draw(st.integers(1, 3))):
            locations = list(iter_locations(events))
            parent, key = locations[data.draw(st.integers(0, len(locations) - 1))]
            parent[key] = data.draw(json_values)
        parts = [f"data: {json.dumps(event)}\n\n".encode() for event in events]
        parts.insert(data.draw(st.integers(0, len(parts))), data.draw(st.binary(max_size=3)))
        endpoint.queue_responses([b"".join(parts)], valid_events)
        try:
            reply = runner.run(fetch_reply())
        except LLMError as error:
            assert str(error) == make_storable(str(error))
            return
        assert asdict(reply) == make_storable(asdict(reply))
        assert reply.text.strip() or reply.calls
        assert isinstance(runner.run(fetch_reply(*build_history(reply))), Reply)

    with FakeEndpoint() as endpoint, asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        provider = OpenAIProvider("m", endpoint.url, api=api)
        check_corruption()
