"""Encodes a request for the Messages API."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json
lazy from anthropic import transform_schema

from dddk_django.llm.base import AssistantMessage, FilePart, Message, ToolCall, ToolMessage
from dddk_django.llm.wire.adaptation import FIRST_MESSAGE, AdaptedRequest
from dddk_django.llm.wire.caching import find_breakpoints, get_cache_control
from dddk_django.llm.wire.dialect import Dialect
from dddk_django.llm.wire.history import PDF_TYPE
from dddk_django.llm.wire.options import merge_options

DEFAULT_MAX_TOKENS = 16_384
type Block = dict[str, Any]


def build_messages_body(adapted: AdaptedRequest, options: dict[str, Any]) -> dict[str, Any]:
    request, marker = adapted.request, get_cache_control(adapted.dialect, options)
    contents = [list(_encode_message(message)) for message in request.messages]
    system = list(_encode_text(request.system))
    tools = [
        {"name": tool.name, "description": tool.description, "input_schema": dict(tool.parameters)}
        for tool in request.tools
    ]
    # The first breakpoint ends the prefix that all conversations of an agent share.
    for blocks in [system or tools, *(contents[i] for i in find_breakpoints(request, marker))]:
        if blocks:
            blocks[-1] |= marker
    if request.transient_text:
        contents[-1] += _encode_text(request.transient_text)
    thinking = options.get("thinking") or {}
    body = {
        "max_tokens": DEFAULT_MAX_TOKENS + thinking.get("budget_tokens", 0),
        "system": system or None,
        "messages": _group_by_role(zip(request.messages, contents, strict=True)),
        "tools": tools,
    }
    overrides: dict[str, Any] = {"cache_control": None}
    if not request.allows_calls:
        overrides["tool_choice"] = {"type": "none"}
    if request.output_schema is not None:
        schema = transform_schema(dict(request.output_schema))
        overrides["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    if Dialect.NO_THINKING in adapted.dialect:
        overrides["thinking"] = None
    return merge_options(body, options, overrides)


def _group_by_role(contents: Iterator[tuple[Message, list[Block]]]) -> list[dict[str, Any]]:
    """Return alternating messages, because all results of one reply must be in one message."""
    messages: list[dict[str, Any]] = []
    for message, blocks in contents:
        role = "assistant" if isinstance(message, AssistantMessage) else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    if not messages or messages[0]["role"] != "user":
        messages.insert(0, {"role": "user", "content": list(_encode_message(FIRST_MESSAGE))})
    return messages


def _encode_message(message: Message) -> Iterator[Block]:
    if isinstance(message, ToolMessage):
        yield {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
    elif isinstance(message, AssistantMessage):
        text_offset = call_count = 0
        # Thinking must keep its position among the text and the calls.
        for thinking in message.echo.get("thinking", ()):
            yield from _encode_text(message.text[text_offset : thinking["text_offset"]])
            yield from map(_encode_call, message.calls[call_count : thinking["call_count"]])
            yield thinking["block"]
            text_offset, call_count = thinking["text_offset"], thinking["call_count"]
        yield from _encode_text(message.text[text_offset:])
        yield from map(_encode_call, message.calls[call_count:])
    else:
        yield from map(_encode_file, message.files)
        yield from _encode_text(message.text)


def _encode_text(text: str) -> Iterator[Block]:
    if text.strip():  # The API rejects a blank text block.
        yield {"type": "text", "text": text}


def _encode_call(call: ToolCall) -> Block:
    return {
        "type": "tool_use",
        "id": call.id,
        "name": call.name,
        "input": from_json(call.arguments),
    }


def _encode_file(file: FilePart) -> Block:
    source = {
        "type": "base64",
        "media_type": file.media_type,
        "data": b64encode(file.data).decode(),
    }
    if file.media_type == PDF_TYPE:
        return {"type": "document", "source": source, "title": file.name[:200] or None}
    return {"type": "image", "source": source}
