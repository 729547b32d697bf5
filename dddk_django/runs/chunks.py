"""The chunks that `stream_ask` yields."""

from dataclasses import dataclass, field
from typing import Any

from dddk_django.models import Wait


@dataclass(frozen=True, slots=True)
class ToolCallStart:
    name: str


@dataclass(frozen=True, slots=True)
class ToolCallDelta:
    name: str
    arguments: str
    """The JSON text so far."""


@dataclass(frozen=True, slots=True)
class ToolCallEnd:
    name: str
    ok: bool


@dataclass(frozen=True, slots=True)
class Chunk:
    """One item of `stream_ask`. `text` is all the text so far. The last chunk has `done` set."""

    delta: str = ""
    text: str = ""
    done: bool = False
    tool_call_start: ToolCallStart | None = None
    tool_call_delta: ToolCallDelta | None = None
    tool_call_end: ToolCallEnd | None = None
    wait: Wait | None = None
    output: Any = field(default=None, compare=False)
    """In the last chunk, what `ask` returns: the final answer, or the instance of `output_type`."""
