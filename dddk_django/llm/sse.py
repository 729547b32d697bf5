"""An incremental decoder from server-sent events to JSON values."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from dddk_django.errors import LLMError

DONE = sentinel("DONE")
MAX_EVENT_BYTES = 8 * 2**20
MAX_STREAM_BYTES = 128 * 2**20
_HEARTBEATS = {b"", b"ping", b"keepalive", b"keep-alive"}
_INVALID = sentinel("_INVALID")


class SSEDecoder:
    def __init__(self) -> None:
        self._byte_count = 0
        self._partial_line = bytearray()
        self._after_cr = False
        self._event_name = b""
        self._data = bytearray()
        """The data lines of an event whose first line is not valid JSON by itself."""
        self._plain_body = bytearray()
        """Lines outside any event, as sent by a server that ignores the `stream` parameter."""

    def decode_chunk(self, chunk: bytes) -> Iterator[Any]:
        """Yield each value that `chunk` completes. An empty chunk ends the stream."""
        for line in self._split_lines(chunk) if chunk else [bytes(self._partial_line)]:
            if not line:
                self._event_name = b""
                if self._data:
                    yield self._flush_event()
            elif line[:5] == b"data:" and not self._data and self._event_name != b"error":
                try:
                    value = from_json(line[5:], allow_inf_nan=False, cache_strings="keys")
                except ValueError:
                    yield from self._parse_field(line)
                else:
                    yield value
            else:
                yield from self._parse_field(line)
        if not chunk:
            yield from self._flush_buffers()
        elif len(self._partial_line) + len(self._data) + len(self._plain_body) > MAX_EVENT_BYTES:
            raise LLMError(f"The server sent an event of over {MAX_EVENT_BYTES >> 20} MB.")
        elif self._byte_count > MAX_STREAM_BYTES:
            raise LLMError(f"The server sent over {MAX_STREAM_BYTES >> 20} MB for one reply.")

    def _split_lines(self, chunk: bytes) -> list[bytes]:
        self._byte_count += len(chunk)
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk[-1:] == b"\r"
        # Unlike str.splitlines, this does not split at Unicode separators such as U+2028.
        lines = chunk.splitlines()
        partial_line = b"" if chunk[-1:] in b"\r\n" else lines.pop()
        if lines and self._partial_line:
            lines[0] = bytes(self._partial_line) + lines[0]
            self._partial_line.clear()
        self._partial_line += partial_line
        return lines

    def _parse_field(self, line: bytes) -> Iterator[Any]:
        line = line.removeprefix(b"\xef\xbb\xbf")
        field, _, content = line.partition(b":")
        content = content.strip()
        if field == b"event":
            self._event_name = content
        elif field == b"error" or (field == b"data" and self._event_name == b"error"):
            yield {"error": content.decode(errors="replace") or "unnamed"}
        elif field == b"data":
            if content == b"[DONE]":
                if self._data:
                    yield self._flush_event()
                yield DONE
            elif not self._data and (value := _parse_leniently(content)) is not _INVALID:
                yield value
            elif content.lower() not in _HEARTBEATS and self._event_name != b"ping":
                self._data += content + b"\n"
        elif field not in (b"", b"id", b"retry"):
            if not self._plain_body and isinstance(value := _parse_leniently(line), dict):
                yield value
            else:
                self._plain_body += line.strip()

    def _flush_event(self) -> Any:
        data, self._data = self._data, bytearray()
        if (value := _parse_leniently(data)) is _INVALID:
            raise LLMError(f"The server sent invalid JSON: {data.decode(errors='replace')}")
        return value

    def _flush_buffers(self) -> Iterator[Any]:
        if self._data:
            yield self._flush_event()
        if self._plain_body:
            if (value := _parse_leniently(self._plain_body)) is _INVALID:
                text = self._plain_body.decode(errors="replace")
                raise LLMError(f"The server sent something other than an event stream: {text}")
            yield value


def _parse_leniently(data: bytes | bytearray) -> Any:
    """Parse `data`. Unlike the faster pydantic-core, accept lone surrogates and control codes."""
    try:
        return json.loads(data.decode(errors="replace"), strict=False)
    except ValueError, RecursionError:
        return _INVALID
