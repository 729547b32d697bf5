import json

import pytest
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from dddk_django.errors import LLMError
from dddk_django.llm import AssistantMessage, CallDelta, Thinking, ToolCall, ToolMessage, Usage
from tests.llm.endpoint import (
    DISCONNECT,
    DONE_EVENT,
    HANG,
    build_call_chunk,
    build_chat_stream,
    build_chunk,
    encode_part,
)
from tests.llm.helpers import assert_conforms, build_history, join_text

ARGS_1, ARGS_2 = '{"id":"1"}', '{"id":"2"}'
LOOKUP, CATALOG = "lookup_order", "list_catalog"
ONE_CALL, TWO_CALLS = [(LOOKUP, ARGS_1)], [(LOOKUP, ARGS_1), (LOOKUP, ARGS_2)]
USAGE = {"prompt_tokens": 40, "completion_tokens": 9, "total_tokens": 49}
FINAL_CHUNK_JSON = json.dumps(build_chunk("stop", content="Hi"))
NON_STREAMED_BODY = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}


async def test_tool_call_round_trip_conforms_to_sdk_types(endpoint, call_model):
    usage = build_chunk() | {
        "choices": [],
        "usage": USAGE | {"prompt_tokens_details": {"cached_tokens": 30}},
    }
    stream = build_chat_stream(
        "One moment.",
        build_call_chunk(0, "a", LOOKUP, '{"id"'),
        build_call_chunk(0, arguments=':"1"}'),
    )
    stream.insert(-1, usage)
    for event in stream[:-1]:
        ChatCompletionChunk.model_validate(event)
    endpoint.queue_responses(stream, build_chat_stream("Shipped."))

    *deltas, reply = await call_model()
    assert (reply.text, reply.calls) == ("One moment.", [ToolCall("a", LOOKUP, ARGS_1)])
    assert reply.usage == Usage(40, 9, 30)
    assert "".join(delta.arguments for delta in deltas if isinstance(delta, CallDelta)) == ARGS_1

    assert join_text(await call_model(*build_history(reply))) == "Shipped."
    sent = endpoint.requests[1]
    assert_conforms(sent.body, CompletionCreateParamsStreaming)
    assert sent.path == "/v1/chat/completions"
    roles = [message["role"] for message in sent.body["messages"]]
    assert roles == ["system", "user", "assistant", "tool"]
    assert set(sent.body) == {"model", "messages", "tools", "stream", "stream_options"}


CALL_CASES = {
    "no index": ([(None, "a", LOOKUP, ARGS_1), (None, "b", LOOKUP, ARGS_2)], TWO_CALLS),
    "index always zero": ([(0, "a", LOOKUP, ARGS_1), (0, "b", LOOKUP, ARGS_2)], TWO_CALLS),
    "index from five": ([(5, "a", LOOKUP, ""), (5, None, None, ARGS_1)], ONE_CALL),
    "index counts fragments": ([(0, "a", LOOKUP, '{"id"'), (1, None, None, ':"1"}')], ONE_CALL),
    "interleaved": (
        [(0, "a", LOOKUP), (1, "b", LOOKUP), (1, None, None, ARGS_2), (0, None, None, ARGS_1)],
        TWO_CALLS,
    ),
    "interleaved by id": (
        [(0, "a", LOOKUP), (0, "b", LOOKUP), (0, "a", None, ARGS_1), (0, "b", None, ARGS_2)],
        TWO_CALLS,
    ),
    "empty ids": ([(0, "", LOOKUP, ARGS_1), (1, "", LOOKUP, ARGS_2)], TWO_CALLS),
    "one id for both": ([(0, "a", LOOKUP, ARGS_1), (1, "a", LOOKUP, ARGS_2)], TWO_CALLS),
    "no ids and one index": ([(0, None, LOOKUP, ARGS_1), (0, None, LOOKUP, ARGS_2)], TWO_CALLS),
    "no ids, one index, names first": (
        [(0, None, LOOKUP), (0, None, None, ARGS_1), (0, None, LOOKUP), (0, None, None, ARGS_2)],
        TWO_CALLS,
    ),
    "a new id for each fragment": (
        [(0, "a", LOOKUP, ""), (0, "b", "", '{"id"'), (0, "c", LOOKUP, ':"1"}')],
        ONE_CALL,
    ),
    "name repeated": (
        [(0, "a", LOOKUP, '{"id":'), (0, None, LOOKUP, "{}"), (0, None, LOOKUP, "}")],
        [(LOOKUP, '{"id":{}}')],
    ),
    "fragmented name": (
        [(0, "a", "lookup_"), (0, None, "order"), (0, None, None, ARGS_1)],
        ONE_CALL,
    ),
    "name last": ([(0, "a", None, ARGS_1), (0, None, LOOKUP)], ONE_CALL),
    "sent twice": ([(0, "a", LOOKUP, ARGS_1), (0, "a", LOOKUP, ARGS_1)], ONE_CALL),
    "cumulative": ([(0, "a", LOOKUP, '{"id"'), (0, None, None, ARGS_1)], ONE_CALL),
    "placeholder first": ([(0, "a", LOOKUP, {}), (0, None, None, ARGS_1)], ONE_CALL),
    "arguments as an object": ([(0, "a", LOOKUP, {"id": "1"})], ONE_CALL),
    "no arguments": ([(0, "a", CATALOG, " "), (0, "b", LOOKUP)], [(CATALOG, "{}"), (LOOKUP, "{}")]),
    "unknown tool": (
        [(0, "a", "track", ""), (1, "b", LOOKUP, ARGS_1)],
        [("track", "{}"), *ONE_CALL],
    ),
    "an empty fragment": ([(0, "a", LOOKUP, ARGS_1), (1, "", "", "")], ONE_CALL),
    "split surrogates": (
        [(0, "a", LOOKUP, '{"id":"\ud83d'), (0, None, None, '\udce6\x00"}')],
        [(LOOKUP, '{"id":"📦\ufffd"}')],
    ),
}


@pytest.mark.parametrize(("fragments", "expected"), CALL_CASES.values(), ids=CALL_CASES)
async def test_tool_calls_are_assembled_from_any_fragmentation(
    endpoint, call_model, fragments, expected
):
    endpoint.queue_responses(
        build_chat_stream(*(build_call_chunk(*fields) for fields in fragments))
    )
    *deltas, reply = await call_model()
    assert [(call.name, call.arguments) for call in reply.calls] == expected
    assert len({call.id for call in reply.calls} - {""}) == len(expected)
    delta_names = {delta.index: delta.name for delta in deltas if isinstance(delta, CallDelta)}
    assert delta_names == dict(enumerate(name for name, _ in expected))


NONSTANDARD_STREAMS = {
    "missing parts": build_chat_stream(
        {},
        {"choices": None},
        {"choices": [None, {"delta": None}], "usage": {}},
        "Hi",
        build_chunk(content=None, tool_calls=None, refusal=None),
        build_chunk(""),
        {"error": None},
    ),
    "comments and pings": [
        ": wait\n\nevent: ping\ndata: 12:00\n\ndata:\n\nid: 1\n",
        *build_chat_stream("Hi"),
    ],
    "CRLF and no space": [f"data:{FINAL_CHUNK_JSON}\r", "\n\r\n"],
    "byte order mark": [f"\ufeffdata: {FINAL_CHUNK_JSON}\n\n"],
    "no last newline": [f"data: {FINAL_CHUNK_JSON}"],
    "data on several lines": [f"data: {FINAL_CHUNK_JSON[:12]}\ndata: {FINAL_CHUNK_JSON[12:]}\n\n"],
    "no finish reason": [build_chunk(content="Hi"), DONE_EVENT],
    "alternative finish reason": build_chat_stream("Hi", finish="END_TURN"),
    "finish reason 'finished'": build_chat_stream("Hi", finish="finished"),
    "reset after the end": [*build_chat_stream("Hi"), DISCONNECT],
    "reset before the usage": [*build_chat_stream("Hi")[:-1], DISCONNECT],
    "never closed": [*build_chat_stream("Hi"), HANG],
    "invalid JSON after the end": [*build_chat_stream("Hi"), "data: {junk\n\n"],
    "not streamed": [json.dumps(NON_STREAMED_BODY, indent=2)],
    "repeated at the end": [build_chunk(content="Hi"), NON_STREAMED_BODY],
    "refusal": build_chat_stream(build_chunk(refusal="H"), build_chunk(refusal="i")),
}


@pytest.mark.parametrize("stream", NONSTANDARD_STREAMS.values(), ids=NONSTANDARD_STREAMS)
async def test_nonstandard_stream_is_decoded(endpoint, call_model, stream):
    endpoint.queue_responses(stream)
    events = await call_model()
    assert join_text(events) == events[-1].text == "Hi"


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["a\ud83d", "\udce6b"], "a📦b"),
        (["a\udce6", "\x00b\ud83d"], "a\ufffd\ufffdb\ufffd"),
        (["<th", "ings> a <think>b"], "<things> a <think>b"),
        ([" ", "<thi"], " <thi"),
        (['data: {"choices":[{"delta":{"content":"a\u2028b\x85"}}]}\n\n'.encode()], "a\u2028b\x85"),
    ],
)
async def test_split_text_is_joined_and_storable(endpoint, call_model, parts, expected):
    endpoint.queue_responses(build_chat_stream(*parts))
    events = await call_model()
    assert join_text(events) == events[-1].text == expected


@pytest.mark.parametrize(
    "reasoning",
    [
        [build_chunk(reasoning_content="secret")],
        [build_chunk(reasoning="secret", content="")],
        [build_chunk(reasoning_details=[{"type": "reasoning.text", "text": "secret"}])],
        [
            build_chunk(
                content=[{"type": "thinking", "thinking": [{"type": "text", "text": "secret"}]}]
            )
        ],
        ["\n<th", "ink>sec", "ret</thi", "nk>\n", "\n"],
        ["<thought>secret</thought><think></think>"],
    ],
)
async def test_reasoning_is_excluded_from_text(endpoint, call_model, reasoning):
    endpoint.queue_responses(
        build_chat_stream(*reasoning, build_chunk(content=[{"type": "text", "text": "Hi"}]))
    )
    events = await call_model()
    assert join_text(events) == events[-1].text == "Hi"
    assert sum(event.length for event in events if isinstance(event, Thinking)) >= len("secret")


INVALID_STREAMS = {
    "truncated": ([build_chunk(content="It has not")], "ended before"),
    "truncated mid-event": (
        [build_chunk(content="It"), encode_part(build_chunk("stop"))[:-9]],
        "invalid JSON",
    ),
    "reset": ([build_chunk(content="It"), DISCONNECT], "connection was lost"),
    "done in a call": ([build_call_chunk(0, "a", LOOKUP, '{"id":"1'), DONE_EVENT], "ended before"),
    "length": (build_chat_stream("It", finish="length"), "token limit"),
    "length in a call": (
        build_chat_stream(build_call_chunk(0, "a", LOOKUP, ""), finish="length"),
        "token limit",
    ),
    "filter": (build_chat_stream("It", finish="content_filter"), "content filter"),
    "unknown reason": (build_chat_stream("It", finish="RECITATION"), "RECITATION"),
    "no body": ([], "ended before"),
    "empty": (build_chat_stream(" \n"), "empty"),
    "only reasoning": (build_chat_stream("<think>So"), "empty"),
    "tool_calls finish without calls": (build_chat_stream(finish="tool_calls"), "empty"),
    "nameless call": (build_chat_stream(build_call_chunk(0, "a", None, ARGS_1)), "without a name"),
    "error object": (build_chat_stream("It", {"error": {"message": "Gone"}}), "Gone"),
    "flat error": (build_chat_stream("It", {"object": "error", "message": "Gone"}), "Gone"),
    "error event": (
        build_chat_stream("It", b'event: error\ndata: {"message": "Gone"}\n\n'),
        "Gone",
    ),
    "error field": (build_chat_stream("It", b'error: {"message": "Gone"}\n\n'), "Gone"),
    "error with status 200": (['{\n"error": "Gone"\n}'], "Gone"),
    "truncated event": (build_chat_stream("It", b'data: {"choi\n\n', "is"), "invalid JSON"),
    "wrong types": (build_chat_stream({"choices": [7]}), "malformed"),
    "HTML body": (["<html>\n<p>Sign in</p>"], "other than an event stream.*Sign in"),
}


@pytest.mark.parametrize(("stream", "cause"), INVALID_STREAMS.values(), ids=INVALID_STREAMS)
async def test_incomplete_or_empty_reply_raises_with_its_cause(endpoint, call_model, stream, cause):
    endpoint.queue_responses(stream)
    with pytest.raises(LLMError, match=cause):
        await call_model()
    assert len(endpoint.requests) == 1


async def test_echo_is_sent_only_to_its_origin(endpoint, call_model):
    signature = {"google": {"thought_signature": "c2ln"}}
    block = {"type": "reasoning.text", "index": 0}
    first = build_chat_stream(
        build_chunk(reasoning_content="Use ", reasoning_details=[block | {"text": "Use "}]),
        build_chunk(reasoning_content="it.", reasoning_details=[block | {"text": "it."}]),
        build_chunk(reasoning_details=[block | {"signature": "s"}]),
        build_call_chunk(0, "functions.lookup:0", LOOKUP, ARGS_1, extra_content=signature),
    )
    endpoint.queue_responses(first, build_chat_stream("Shipped."))
    history = build_history((await call_model())[-1])

    await call_model(*history)
    sent = endpoint.requests[-1].body["messages"][2]
    assert sent["reasoning_content"] == "Use it."
    assert sent["reasoning_details"] == [block | {"text": "Use it.", "signature": "s"}]
    assert sent["tool_calls"][0]["extra_content"] == signature
    assert sent["tool_calls"][0]["id"] == "functions.lookup:0"

    for overrides in (
        {"model": "other"},
        {"base_url": f"{endpoint.url}/other"},
        {"api_key": "other"},
    ):
        await call_model(*history, **overrides)
        body = endpoint.requests[-1].body
        assert_conforms(body, CompletionCreateParamsStreaming)
        assert body["messages"][2]["tool_calls"][0]["id"] == body["messages"][3]["tool_call_id"]
        assert body["messages"][3]["tool_call_id"].isalnum()


@pytest.mark.parametrize("arguments", ['{"id": 1', "[1]", "null", '{"id": NaN}'])
async def test_invalid_call_is_returned_verbatim_and_normalized_in_history(
    endpoint, call_model, arguments
):
    endpoint.queue_responses(
        build_chat_stream(build_call_chunk(0, "a", "look up", arguments)),
        build_chat_stream("Sorry."),
    )
    reply = (await call_model())[-1]
    assert reply.calls == [ToolCall("a", "look up", arguments)]
    await call_model(*build_history(reply), tools=())
    sent = endpoint.requests[1].body["messages"][2]["tool_calls"][0]
    assert sent["function"] == {"name": "look_up", "arguments": "{}"}


async def test_call_ids_are_unique_in_a_conversation(endpoint, call_model):
    endpoint.queue_responses(build_chat_stream(build_call_chunk(0, "call_0", LOOKUP, ARGS_1)))
    tool_messages = [
        AssistantMessage("", [ToolCall("call_0", LOOKUP, ARGS_1)]),
        ToolMessage("call_0", "\ud83d"),
    ]
    reply = (await call_model(*tool_messages, AssistantMessage(""), *tool_messages))[-1]
    assert reply.calls[0].id != "call_0"
    messages = endpoint.requests[0].body["messages"][2:]
    ids = [message["tool_calls"][0]["id"] for message in messages[::2]]
    assert ids == [message["tool_call_id"] for message in messages[1::2]]
    assert len(set(ids)) == 2
