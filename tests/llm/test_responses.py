import json

import pytest
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

from dddk_django.errors import LLMError
from dddk_django.llm import CallDelta, Thinking, Usage, UserMessage
from tests.llm.endpoint import (
    DONE_EVENT,
    build_call_item,
    build_chat_stream,
    build_message_item,
    build_reasoning_item,
    build_responses_stream,
)
from tests.llm.helpers import assert_conforms, build_history, join_text

ARGS_1 = '{"id":"1"}'
ITEMS = [
    build_reasoning_item("first"),
    build_message_item("One moment.", phase="commentary"),
    build_message_item("Looking.", id="msg_2"),
    build_reasoning_item("second", id="rs_2"),
    build_call_item("a", "lookup_order", ARGS_1),
    build_call_item("b", "list_catalog", "{}"),
]
STREAM = build_responses_stream(*ITEMS)


def assert_expected_reply(events):
    reply = events[-1]
    assert join_text(events) == reply.text == "One moment.\n\nLooking."
    calls = [(call.id, call.name, call.arguments) for call in reply.calls]
    assert calls == [("a", "lookup_order", ARGS_1), ("b", "list_catalog", "{}")]
    deltas = [event for event in events if isinstance(event, CallDelta)]
    assert "".join(delta.arguments for delta in deltas if delta.index == 0) == ARGS_1


async def test_tool_call_round_trip_echoes_reasoning_and_conforms_to_sdk_types(
    endpoint, call_model
):
    TypeAdapter(list[ResponseStreamEvent]).validate_python(STREAM)
    endpoint.queue_responses(STREAM, build_responses_stream(build_message_item("Shipped.")))
    events = await call_model(api="responses")
    assert_expected_reply(events)
    assert isinstance(events[0], Thinking)
    assert events[-1].usage == Usage(40, 9, 30, thinking_tokens=2)

    assert join_text(await call_model(*build_history(events[-1]), api="responses")) == "Shipped."
    sent = endpoint.requests[1]
    assert_conforms(sent.body, ResponseCreateParamsStreaming)
    assert sent.path == "/v1/responses"
    assert sent.body["input"][1:-2] == ITEMS
    assert [item["call_id"] for item in sent.body["input"][-2:]] == ["a", "b"]
    assert sent.body["instructions"] == "Be brief."
    assert sent.body["store"] is sent.body["tools"][0]["strict"] is False
    assert sent.body["include"] == ["reasoning.encrypted_content"]


async def test_reasoning_is_not_sent_to_another_model_or_api(endpoint, call_model):
    endpoint.queue_responses(STREAM, STREAM, build_chat_stream("Shipped."))
    history = build_history((await call_model(api="responses"))[-1])
    await call_model(*history, api="responses", model="other", tools=())
    await call_model(*history, api="chat")
    assert_conforms(endpoint.requests[1].body, ResponseCreateParamsStreaming)
    for request in endpoint.requests[1:]:
        sent = json.dumps(request.body)
        assert "Looking." in sent
        assert not any(word in sent for word in ("rs_", "fc_", "msg_", "first", "commentary"))


@pytest.mark.parametrize(
    "items",
    [
        [build_reasoning_item(None), build_message_item("Hi")],
        [build_message_item("Hi"), build_reasoning_item("last")],
    ],
    ids=["not encrypted", "followed by nothing"],
)
async def test_reasoning_that_the_server_would_reject_is_not_echoed(endpoint, call_model, items):
    endpoint.queue_responses(build_responses_stream(*items))
    history = build_history((await call_model(api="responses"))[-1])
    await call_model(*history, UserMessage("Thanks"), api="responses")
    sent = endpoint.requests[1].body["input"][1:-1]
    assert sent == [{"type": "message", "role": "assistant", "content": "Hi"}]


def omit_events(*type_suffixes):
    return [event for event in STREAM if not event["type"].endswith(type_suffixes)]


NONSTANDARD_STREAMS = {
    "no deltas": omit_events("delta"),
    "no item is done": omit_events("done"),
    "only done items": omit_events("delta", "added"),
    "only the end": STREAM[-1:],
    "no output at the end": [*STREAM[:-1], {"type": "response.completed"}],
    "no indexes": [event | {"output_index": None} for event in STREAM],
    "changing ids": [event | {"item_id": str(index)} for index, event in enumerate(STREAM)],
    "unknown events": [{}, {"type": "response.new", "delta": "no"}, *STREAM, DONE_EVENT],
    "not streamed": [json.dumps(STREAM[-1]["response"] | {"error": None}, indent=1)],
}


@pytest.mark.parametrize("stream", NONSTANDARD_STREAMS.values(), ids=NONSTANDARD_STREAMS)
async def test_nonstandard_stream_is_decoded(endpoint, call_model, stream):
    endpoint.queue_responses(stream)
    events = await call_model(api="responses")
    assert_expected_reply(events)
    assert events[-1].calls[0].echo["fields"]["before"] == [ITEMS[3]]


async def test_refusal_is_returned_as_reply_text(endpoint, call_model):
    refusal = build_message_item("") | {"content": [{"type": "refusal", "refusal": "I cannot."}]}
    final_event = {"type": "response.completed", "response": {"output": [refusal]}}
    endpoint.queue_responses([{"type": "response.refusal.delta", "delta": "I can"}, final_event])
    assert join_text(await call_model(api="responses")) == "I cannot."


def build_incomplete_stream(reason):
    return build_responses_stream(
        *ITEMS, status="incomplete", incomplete_details={"reason": reason}
    )


INVALID_STREAMS = {
    "truncated": (STREAM[:-1], "ended before"),
    "a done marker alone": ([*STREAM[:-1], DONE_EVENT], "ended before"),
    "length": (build_incomplete_stream("max_output_tokens"), "token limit"),
    "filter": (build_incomplete_stream("content_filter"), "content filter"),
    "incomplete item": (
        build_responses_stream(build_message_item("It", status="incomplete")),
        "truncated",
    ),
    "failed": (
        build_responses_stream(
            build_message_item("It"), status="failed", error={"message": "Gone"}
        ),
        "Gone",
    ),
    "error event": ([*STREAM[:5], {"type": "error", "message": "Gone"}], "Gone"),
    "only reasoning": (build_responses_stream(build_reasoning_item("x")), "empty"),
}


@pytest.mark.parametrize(("stream", "cause"), INVALID_STREAMS.values(), ids=INVALID_STREAMS)
async def test_incomplete_or_empty_reply_raises_with_its_cause(endpoint, call_model, stream, cause):
    endpoint.queue_responses(stream)
    with pytest.raises(LLMError, match=cause):
        await call_model(api="responses")
