"""A loopback fake of the Chat Completions and Responses APIs that serves `workload` replies."""

import argparse
import asyncio
import contextlib
import json
import re
from functools import cache, partial
from typing import Any

from benchmarks.harness import workload

CHUNK_FIELDS = {
    "id": "chatcmpl-load",
    "object": "chat.completion.chunk",
    "created": 1_700_000_000,
    "model": workload.MODEL,
    "service_tier": "default",
    "system_fingerprint": "fp_load",
}
RESPONSE_HEADERS = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
)
LAST_CHUNK = b"0\r\n\r\n"
type Stream = tuple[bytes, list[bytes], bytes]
"""The events before the tokens, one event per token, and the events after them."""


def encode_event(body: Any) -> bytes:
    data = f"data: {body if isinstance(body, str) else json.dumps(body, separators=(',', ':'))}\n\n"
    return b"%x\r\n%s\r\n" % (len(data), data.encode())


@cache
def build_chat_stream(reply: workload.Reply, call_id: str) -> Stream:
    def encode_delta(finish_reason: str | None = None, **fields: Any) -> bytes:
        choice = {"index": 0, "delta": fields, "logprobs": None, "finish_reason": finish_reason}
        return encode_event(CHUNK_FIELDS | {"choices": [choice], "usage": None})

    usage = {"prompt_tokens": 80, "completion_tokens": 200, "total_tokens": 280}
    end = encode_event(CHUNK_FIELDS | {"choices": [], "usage": usage}) + encode_event("[DONE]")
    if reply.tool is None:
        tokens = [encode_delta(content=token) for token in reply.tokens]
        return encode_delta(role="assistant", content=""), tokens, encode_delta("stop") + end
    function = {"name": reply.tool, "arguments": ""}
    call = {"index": 0, "id": call_id, "type": "function", "function": function}
    tokens = [
        encode_delta(tool_calls=[{"index": 0, "function": {"arguments": token}}])
        for token in reply.tokens
    ]
    start = encode_delta(role="assistant", content=None, tool_calls=[call])
    return start, tokens, encode_delta("tool_calls") + end


@cache
def build_responses_stream(reply: workload.Reply, call_id: str) -> Stream:
    text, position = "".join(reply.tokens), {"item_id": "item", "output_index": 0}
    item: dict[str, Any] = {"id": "item", "status": "completed"}
    empty_fields: dict[str, Any]
    if reply.tool is None:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        item |= {"type": "message", "role": "assistant", "content": content}
        empty_fields, event_type = {"content": []}, "response.output_text.delta"
    else:
        item |= {"type": "function_call", "call_id": call_id, "name": reply.tool}
        item["arguments"] = text
        empty_fields, event_type = {"arguments": ""}, "response.function_call_arguments.delta"
    usage = {"input_tokens": 80, "output_tokens": 200, "total_tokens": 280}
    response = {"id": "r", "status": "completed", "output": [item], "usage": usage}
    return (
        encode_event(
            {"type": "response.output_item.added", "output_index": 0, "item": item | empty_fields}
        ),
        [
            encode_event({"type": event_type, "content_index": 0, "delta": token} | position)
            for token in reply.tokens
        ],
        encode_event({"type": "response.output_item.done", "output_index": 0, "item": item})
        + encode_event({"type": "response.completed", "response": response}),
    )


async def write_response(
    request: dict[str, Any], writer: asyncio.StreamWriter, rate: float
) -> None:
    messages = request.get("messages") or request["input"]
    tools = [tool.get("function", tool)["name"] for tool in request.get("tools", ())]
    reply = workload.select_reply(messages, tools)
    build_stream = build_chat_stream if "messages" in request else build_responses_stream
    start, tokens, end = build_stream(reply, f"call_{len(messages)}" if reply.tool else "")
    if reply.tool or not rate:
        writer.write(b"".join([RESPONSE_HEADERS, start, *tokens, end, LAST_CHUNK]))
    else:
        clock = asyncio.get_running_loop().time
        start_time = clock()
        writer.write(RESPONSE_HEADERS + start)
        for count, token in enumerate(tokens, 1):
            writer.write(token)
            await writer.drain()
            await asyncio.sleep(start_time + count / rate - clock())
        writer.write(end + LAST_CHUNK)
    await writer.drain()


async def handle_connection(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, rate: float
) -> None:
    with contextlib.closing(writer), contextlib.suppress(EOFError, ConnectionError):
        while length := re.search(
            rb"(?i)content-length: *(\d+)", await reader.readuntil(b"\r\n\r\n")
        ):
            await write_response(json.loads(await reader.readexactly(int(length[1]))), writer, rate)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--rate", type=float, default=0, help="reply tokens/s; 0 is unpaced")
    args = parser.parse_args()
    handler = partial(handle_connection, rate=args.rate)
    async with await asyncio.start_server(handler, "127.0.0.1", args.port, backlog=4096) as server:
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
