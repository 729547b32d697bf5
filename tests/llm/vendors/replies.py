"""Encodes a reply for each API, as one document and as a stream of events."""

import json
from dataclasses import dataclass

from tests.llm.endpoint import (
    DONE_EVENT,
    build_call_item,
    build_chunk,
    build_message_item,
    build_reasoning_item,
    build_responses_stream,
)

THINKING = "Let me think about what the customer needs."


@dataclass
class FakeReply:
    text: str = ""
    calls: tuple = ()
    """`(name, arguments)` pairs, where `arguments` is a dict."""
    hangs: bool = False
    """True to stop the stream before its end, until the client disconnects."""


@dataclass
class Completion:
    """An accepted request and its reply. `input_tokens` includes cache reads and writes."""

    prompt: object
    model: str
    id: str
    text: str
    calls: list
    """`(id, name, arguments)` triples, where `arguments` is JSON."""
    reasoning: str | None
    signature: str
    input_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    output_tokens: int
    thinking_tokens: int
    hangs: bool

    def build_input_details(self):
        return {"cached_tokens": self.cached_tokens, "cache_write_tokens": self.cache_write_tokens}


def encode_chat(completion):
    message = {"role": "assistant", "content": completion.text or None}
    calls = [
        {
            "index": index,
            "id": id,
            "type": "function",
            "function": {"name": name, "arguments": text},
        }
        for index, (id, name, text) in enumerate(completion.calls)
    ]
    usage = {
        "prompt_tokens": completion.input_tokens,
        "prompt_tokens_details": completion.build_input_details(),
        "completion_tokens": completion.output_tokens,
        "completion_tokens_details": {"reasoning_tokens": completion.thinking_tokens},
        "total_tokens": completion.input_tokens + completion.output_tokens,
    }
    if completion.reasoning == "reasoning_content":
        message["reasoning_content"] = THINKING
    elif completion.reasoning == "signed":
        block = {"type": "thinking", "thinking": THINKING, "signature": completion.signature}
        message["thinking_blocks"] = [block]
    elif completion.reasoning == "thought_signature":
        usage["completion_tokens"] -= completion.thinking_tokens
        del usage["completion_tokens_details"]
        for call in calls[:1]:
            call["extra_content"] = {"google": {"thought_signature": completion.signature}}
    message |= {"tool_calls": calls} if calls else {}
    finish = "tool_calls" if calls else "stop"
    chunks = [build_chunk(**message), build_chunk(finish), build_chunk() | {"choices": []}]
    chunks[-1]["usage"] = usage
    envelope = {"id": completion.id, "model": completion.model}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    document = chunks[-1] | envelope | {"object": "chat.completion", "choices": [choice]}
    return document, [*(chunk | envelope for chunk in chunks), DONE_EVENT]


def encode_responses(completion):
    items = [build_reasoning_item(completion.signature, f"rs_{completion.id}")]
    if completion.text:
        items.append(build_message_item(completion.text, f"msg_{completion.id}"))
    items += [build_call_item(*call) for call in completion.calls]
    usage = {
        "input_tokens": completion.input_tokens,
        "input_tokens_details": completion.build_input_details(),
        "output_tokens": completion.output_tokens,
        "output_tokens_details": {"reasoning_tokens": completion.thinking_tokens},
        "total_tokens": completion.input_tokens + completion.output_tokens,
    }
    events = build_responses_stream(*items, usage=usage, model=completion.model, id=completion.id)
    document = events[-1]["response"]
    initial = document | {"status": "in_progress", "output": [], "usage": None}
    return document, [{"type": "response.created", "response": initial}, *events]


def encode_messages(completion):
    content = [{"type": "thinking", "thinking": THINKING, "signature": completion.signature}]
    content += [{"type": "text", "text": completion.text}] if completion.text else []
    for id, name, arguments in completion.calls:
        content.append({"type": "tool_use", "id": id, "name": name, "input": json.loads(arguments)})
    usage = {
        "input_tokens": (
            completion.input_tokens - completion.cached_tokens - completion.cache_write_tokens
        ),
        "cache_read_input_tokens": completion.cached_tokens,
        "cache_creation_input_tokens": completion.cache_write_tokens,
        "output_tokens": completion.output_tokens,
        "output_tokens_details": {"thinking_tokens": completion.thinking_tokens},
    }
    stop_reason = "tool_use" if completion.calls else "end_turn"
    events = build_messages_stream(*content, stop_reason=stop_reason, usage=usage)
    message = events[0]["message"]
    message |= {"id": completion.id, "model": completion.model}
    document = message | {"content": content, "usage": usage, "stop_reason": stop_reason}
    return document, [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


def build_messages_stream(*content, stop_reason="end_turn", usage=None):
    """Return the events of a complete Messages stream whose content blocks are `content`."""
    usage = usage or {"input_tokens": 40, "output_tokens": 9}
    input_usage = {key: count for key, count in usage.items() if "input" in key}
    message = {"id": "m1", "type": "message", "role": "assistant", "model": "m", "content": []}
    message |= {"stop_reason": None, "usage": input_usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": message}]
    for index, block in enumerate(content):
        names = [name for name in ("text", "thinking", "signature") if name in block]
        initial = block | dict.fromkeys(names, "")
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in names]
        if block["type"] == "tool_use":
            initial["input"], arguments = {}, json.dumps(block["input"]) if block["input"] else ""
            fragments = arguments[:5], arguments[5:]
            deltas = [{"type": "input_json_delta", "partial_json": text} for text in fragments]
        events.append({"type": "content_block_start", "index": index, "content_block": initial})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    output_usage = {key: count for key, count in usage.items() if "output" in key}
    delta = {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": output_usage}
    return [*events, delta, {"type": "message_stop"}]


ENCODERS = {"chat": encode_chat, "responses": encode_responses, "messages": encode_messages}
