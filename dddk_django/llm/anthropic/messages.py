"""Decodes the event stream of the Messages API."""

from typing import Any

from dddk_django.errors import LLMError
from dddk_django.llm.anthropic.encoding import build_messages_body
from dddk_django.llm.base import KeepAlive, ModelRequest, Usage
from dddk_django.llm.wire.codec import ApiCodec, build_server_error, build_truncation_error
from dddk_django.llm.wire.dialect import STANDARD, Dialect
from dddk_django.llm.wire.text_filters import repair_unicode
from dddk_django.llm.wire.tool_calls import MAX_CALLS, PartialCall, serialize_arguments
from dddk_django.llm.wire.usage import read_count

SUCCESS_REASONS = ("end_turn", "tool_use", "stop_sequence")
THINKING_TYPES = ("thinking", "redacted_thinking")


class MessagesCodec(ApiCodec):
    api = path = "messages"
    cache_markers = STANDARD

    def __init__(self, request: ModelRequest, origin: str, dialect: Dialect = STANDARD) -> None:
        super().__init__(request, origin, dialect)
        self._calls_by_index: dict[Any, PartialCall] = {}
        self._thinking: list[dict[str, Any]] = []
        """Each thinking block with its position. Its streamed fields are in `_fragments`."""
        self._fragments: list[dict[str, list[str]]] = []
        self._is_thinking = False
        self._usage_fields: dict[str, Any] = {}

    def build_body(self, options: dict[str, Any]) -> dict[str, Any]:
        return build_messages_body(self.adapted, options)

    def handle_event(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._handle_delta(event.get("index"), event["delta"])
            case "content_block_start":
                self._start_block(event.get("index"), event["content_block"])
            case "content_block_stop":
                self._is_thinking = False
            case "message_start":
                message = event.get("message") or {}
                self.served_model = str(message.get("model") or "")
                self.response_id = str(message.get("id") or "")
                self._merge_usage(message.get("usage"))
                if usage := self.usage:
                    # If the visitor stops the reply, the input is still billed as reported here.
                    self.usage = Usage(
                        usage.input_tokens, 0, usage.cached_tokens, usage.cache_write_tokens
                    )
                    self.pending_events.append(self.usage)
            case "message_delta":
                self._merge_usage(event.get("usage"))
                self._handle_stop_reason((event.get("delta") or {}).get("stop_reason"))
            case "message_stop":
                self.is_stream_done = True
            case "message":  # From a server that ignores the `stream` parameter.
                for index, block in enumerate(event.get("content") or ()):
                    self._start_block(index, block)
                self._merge_usage(event.get("usage"))
                self._handle_stop_reason(event.get("stop_reason"))
            case "ping" if self._is_thinking:  # Hidden thinking has no deltas.
                self.record_reasoning()
            case "ping":
                self.pending_events.append(KeepAlive())
            case "error":
                raise build_server_error(event)

    def build_echo(self) -> dict[str, Any]:
        for thinking, fragments in zip(self._thinking, self._fragments, strict=True):
            for name, parts in fragments.items():
                thinking["block"][name] = repair_unicode("".join(parts))
        return {"thinking": self._thinking} if self._thinking else {}

    def _start_block(self, index: Any, block: dict[str, Any]) -> None:
        self._is_thinking = (kind := block.get("type")) in THINKING_TYPES
        if kind == "text":
            self.pending_text.append(block.get("text") or "")
        elif kind == "tool_use":
            call = self._calls_by_index[index] = self.calls.start_call(index)
            call.id, call.name = str(block.get("id") or ""), str(block.get("name") or "").strip()
            if block.get("input"):
                call.fragments.append(serialize_arguments(block["input"]))
        elif self._is_thinking:
            if len(self._thinking) == MAX_CALLS:
                raise LLMError(f"The reply has more than {MAX_CALLS} thinking blocks.")
            position = {"text_offset": self.measure_visible_text(), "call_count": len(self.calls)}
            self._thinking.append({"block": block, **position})
            names = ("thinking", "signature") if kind == "thinking" else ()
            self._fragments.append({name: [block.get(name) or ""] for name in names})
            self.record_reasoning(block.get("thinking"))

    def _handle_delta(self, index: Any, delta: dict[str, Any]) -> None:
        match delta.get("type"):
            case "text_delta":
                self.pending_text.append(delta["text"])
            case "input_json_delta" if index in self._calls_by_index and delta["partial_json"]:
                self._calls_by_index[index].fragments.append(delta["partial_json"])
            case "thinking_delta":
                self._fragments[-1]["thinking"].append(delta["thinking"])
                self.record_reasoning(delta["thinking"])
            case "signature_delta":
                self._fragments[-1]["signature"] = [delta["signature"]]

    def _handle_stop_reason(self, reason: Any) -> None:
        if reason in SUCCESS_REASONS:
            self.is_reply_complete = True
        elif reason:
            raise build_truncation_error(reason)

    def _merge_usage(self, fields: Any) -> None:
        """Counts are cumulative, and `input_tokens` excludes the cache's reads and writes."""
        if not isinstance(fields, dict):
            return
        self._usage_fields |= {name: value for name, value in fields.items() if value}
        usage = self._usage_fields
        cached_tokens = read_count(usage, "cache_read_input_tokens")
        write_tokens = read_count(usage, "cache_creation_input_tokens")
        input_tokens = read_count(usage, "input_tokens") + cached_tokens + write_tokens
        output_tokens = read_count(usage, "output_tokens")
        thinking_tokens = read_count(usage.get("output_tokens_details"), "thinking_tokens")
        if input_tokens or output_tokens:
            thinking_tokens = min(thinking_tokens, output_tokens)
            counts = input_tokens, output_tokens, cached_tokens, write_tokens, thinking_tokens
            self.usage = Usage(*counts)
