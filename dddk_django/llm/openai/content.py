"""Encodes the content of user, tool and system messages for both OpenAI APIs."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

from dddk_django.llm.base import FilePart, Message, ModelRequest, ToolSpec, UserMessage
from dddk_django.llm.wire.caching import Marker, find_breakpoints
from dddk_django.llm.wire.history import PDF_TYPE
lazy from dddk_django.llm.wire.output_schemas import make_strict

type Content = str | list[dict[str, Any]]


def encode_tool(tool: ToolSpec) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}


def encode_output_format(request: ModelRequest) -> dict[str, Any]:
    return {"name": "output", "schema": make_strict(request.output_schema or {}), "strict": True}


def encode_contents(
    request: ModelRequest, marker: Marker, api: str
) -> Iterator[tuple[Message, Content]]:
    """Yield each message with its content, which is its text unless it needs several parts."""
    breakpoints, last_index = find_breakpoints(request, marker), len(request.messages) - 1
    for index, message in enumerate(request.messages):
        files = message.files if isinstance(message, UserMessage) else ()
        suffix = request.transient_text if index == last_index else ""
        if files or suffix or index in breakpoints:
            own_marker = marker if index in breakpoints else {}
            parts = encode_parts(message.text, own_marker, api, files)
            yield message, parts + encode_parts(suffix, {}, api) or message.text
        else:
            yield message, message.text


def encode_parts(
    text: str, marker: Marker, api: str, files: Sequence[FilePart] = ()
) -> list[dict[str, Any]]:
    parts = [_encode_file(file, api) for file in files]
    if text:
        parts.append({"type": "text" if api == "chat" else "input_text", "text": text})
    if parts:
        parts[-1] |= marker
    return parts


def _encode_file(file: FilePart, api: str) -> dict[str, Any]:
    url = f"data:{file.media_type};base64,{b64encode(file.data).decode()}"
    if file.media_type == PDF_TYPE:
        fields = {"filename": file.name or "document.pdf", "file_data": url}
        return (
            {"type": "file", "file": fields} if api == "chat" else {"type": "input_file", **fields}
        )
    if api == "chat":
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "input_image", "image_url": url, "detail": "auto"}
