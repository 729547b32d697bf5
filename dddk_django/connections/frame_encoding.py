"""Encodes a server frame as JSON messages that are below daphne's limit of 1 MiB."""

import json

from pydantic_core import PydanticSerializationError, to_json

from dddk_django.widget.session_update import ServerFrame

# Escaping a fragment as a JSON string at most doubles its size.
MAX_FRAGMENT_BYTES = 256_000


def encode_frame(frame: ServerFrame, max_bytes: int = MAX_FRAGMENT_BYTES) -> list[str]:
    """Return the JSON of `frame` as one message, or as fragments that the browser concatenates."""
    try:
        encoded = to_json(frame, fallback=str)
    except PydanticSerializationError:  # A lone surrogate has no UTF-8 encoding.
        encoded = json.dumps(frame, default=str).encode()
    if len(encoded) <= max_bytes:
        return [encoded.decode()]
    messages, start = list[str](), 0
    while start < len(encoded):
        end = start + max_bytes
        while end < len(encoded) and encoded[end] & 0xC0 == 0x80:  # A UTF-8 continuation byte.
            end -= 1
        fragment = {"fragment": encoded[start:end].decode(), "index": len(messages)}
        messages.append(to_json(fragment | {"last": end >= len(encoded)}).decode())
        start = end
    return messages
