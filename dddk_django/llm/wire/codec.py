"""The request encoding and stream decoding that all APIs share."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from django.utils.crypto import get_random_string
from pydantic_core import from_json, to_json

from dddk_django.errors import LLMError
from dddk_django.llm import base
from dddk_django.llm.sse import DONE, SSEDecoder
from dddk_django.llm.wire.adaptation import adapt_request
from dddk_django.llm.wire.dialect import OMISSIONS, STANDARD, Dialect
from dddk_django.llm.wire.history import GENERATED_ID_LENGTH, OMISSIONS_KEY, PORTABLE_ID, PREFIX_KEY
from dddk_django.llm.wire.rejections import RequestRejected
from dddk_django.llm.wire.text_filters import ReasoningFilter, repair_unicode
from dddk_django.llm.wire.tool_calls import CallAssembler
from dddk_django.text import make_storable


class ApiCodec(ABC):
    """Encodes one request and decodes its response. Each subclass implements one API."""

    api: ClassVar[str]
    path: ClassVar[str]
    cache_markers: ClassVar[Dialect]
    """The flags to take from `served_model`."""

    def __init__(
        self, request: base.ModelRequest, origin: str, dialect: Dialect = STANDARD
    ) -> None:
        self.request, self.origin, self.dialect = request, origin, dialect
        self.adapted = adapt_request(request, origin, dialect)
        self.served_model = self.response_id = ""
        self.has_emitted_output = False
        self.is_empty_reply_valid = True
        self.failure: LLMError | None = None
        """An error that is raised only after the usage event."""
        self.pending_events: list[base.ModelEvent] = []
        self.is_reply_complete = False
        """True once the server reports a successful finish. A usage event may still follow."""
        self.is_stream_done = False
        self.calls = CallAssembler({tool.name for tool in request.tools})
        self.pending_text: list[str] = []
        """Text received since the last `flush_text`."""
        self.usage: base.Usage | None = None
        self._reasoning_length: int | None = None
        self._decoder = SSEDecoder()
        self._reasoning_filter = ReasoningFilter()
        self._visible_text: list[str] = []
        self._unemitted_text = ""

    @abstractmethod
    def build_body(self, options: dict[str, Any]) -> dict[str, Any]:
        """Return the request body, with the alias's `options` and without the model."""

    @abstractmethod
    def handle_event(self, event: dict[str, Any]) -> None: ...

    @abstractmethod
    def build_echo(self) -> dict[str, Any]:
        """Return the fields to send back with this reply in later requests."""

    def handle_done_marker(self) -> None:
        self.is_stream_done = True

    def decode_chunk(self, chunk: bytes) -> list[base.ModelEvent]:
        """Return the deltas in `chunk`, merged. An empty `chunk` ends the stream."""
        for event in self._decoder.decode_chunk(chunk):
            if isinstance(event, dict):
                if event.get("error"):
                    raise build_server_error(event["error"])
                self.handle_event(event)
            elif event is DONE:
                self.handle_done_marker()
            if self.is_stream_done:
                break
        deltas = self._collect_deltas()
        is_comment = not deltas and chunk.lstrip().startswith(b":")
        return [base.KeepAlive()] if is_comment else deltas

    def finish_reply(self) -> list[base.ModelEvent]:
        """Return the buffered deltas and the `Reply`. Raise `LLMError` if incomplete or empty."""
        if self.failure:
            raise self.failure
        if not self.is_reply_complete:
            raise LLMError("The stream ended before the reply was complete.")
        echo = self._build_reply_echo()
        deltas = self._collect_deltas(final=True)
        calls = self._build_tool_calls() if self.calls else []
        text = "".join(self._visible_text)
        if not text.replace("\ufffd", "").strip():
            if calls and not self.request.allows_calls and self.adapted.request.tools:
                raise RequestRejected("The model called a tool although tool_choice was none.")
            if not calls:
                if not (self.is_empty_reply_valid and self._follows_tool_result()):
                    raise LLMError("The reply was empty.")
                text, echo = "", {}
        return [
            *deltas,
            base.Reply(text, calls, self.usage, echo, self.response_id, self.served_model),
        ]

    def _follows_tool_result(self) -> bool:
        return any(isinstance(message, base.ToolMessage) for message in self.request.messages[-1:])

    def _build_reply_echo(self) -> dict[str, Any]:
        omissions = [flag.name for flag in self.dialect & OMISSIONS]
        echo = self._wrap_echo(self.build_echo(), keep_empty=bool(omissions))
        if echo and self.adapted.prefix_digest:
            echo[PREFIX_KEY] = self.adapted.prefix_digest
        return echo | {OMISSIONS_KEY: omissions} if omissions else echo

    def record_reasoning(self, text: Any = "") -> None:
        length = len(text) if isinstance(text, str) else 0
        self._reasoning_length = (self._reasoning_length or 0) + length

    def flush_text(self, final: bool = False) -> None:
        """Split `pending_text` into visible text and reasoning."""
        text = "".join(self.pending_text)
        self.pending_text.clear()
        if visible := self._reasoning_filter.filter_text(text, final):
            self._visible_text.append(visible)
            self._unemitted_text += visible
        if len(visible) < len(text) and (not visible or len(self._visible_text) == 1):
            self.record_reasoning(text[len(visible) :])

    def measure_visible_text(self) -> int:
        self.flush_text()
        return sum(map(len, self._visible_text))

    def _collect_deltas(self, final: bool = False) -> list[base.ModelEvent]:
        deltas, self.pending_events = self.pending_events, []
        self.flush_text(final)
        if self._reasoning_length is not None:
            deltas.append(base.Thinking(self._reasoning_length))
        if self._unemitted_text:
            deltas.append(base.TextDelta(self._unemitted_text))
            self.has_emitted_output = True
        self._reasoning_length, self._unemitted_text = None, ""
        for index, call in enumerate(self.calls if self.request.allows_calls else ()):
            # An unknown name may be the prefix of a known one.
            if not (call.name and (call.name in self.calls.tool_names or call.fragments or final)):
                break
            if call.emitted_fragment_count != len(call.fragments):
                new_text = "".join(call.fragments[call.emitted_fragment_count :])
                call.emitted_fragment_count = len(call.fragments)
                arguments = call.surrogate_joiner.filter_text(new_text)
                deltas.append(base.CallDelta(index, repair_unicode(call.name), arguments))
                self.has_emitted_output = True
        return deltas

    def _build_tool_calls(self) -> list[base.ToolCall]:
        # Some servers number the calls of every reply from zero.
        replies = (m for m in self.request.messages if isinstance(m, base.AssistantMessage))
        used_ids = {"", *(call.id for reply in replies for call in reply.calls)}
        calls = []
        for call in self.calls:
            if not call.name:
                raise LLMError("The reply has a tool call without a name.")
            call_id = repair_unicode(call.id).strip()
            if call_id in used_ids:
                call_id = get_random_string(GENERATED_ID_LENGTH)
            used_ids.add(call_id)
            # A non-portable id is valid only for this origin, so the origin must be recorded.
            echo = self._wrap_echo(call.echo, keep_empty=not PORTABLE_ID.fullmatch(call_id))
            name, arguments = repair_unicode(call.name), call.build_arguments()
            calls.append(base.ToolCall(call_id, name, arguments, echo))
        return calls

    def _wrap_echo(self, fields: dict[str, Any], keep_empty: bool = False) -> dict[str, Any]:
        """Return `fields` as storable JSON, tagged with the origin that may receive them."""
        if not fields and not keep_empty:
            return {}
        fields = from_json(to_json(make_storable(fields), inf_nan_mode="null"))
        return {"origin": self.origin, "fields": fields}


def build_server_error(error: Any) -> LLMError:
    return RequestRejected(f"The server reported an error: {error}")


def build_truncation_error(reason: Any) -> LLMError:
    if reason == "model_context_window_exceeded":
        return build_server_error(reason)
    cause = "a content filter" if reason in ("content_filter", "refusal") else "the server"
    cause = "the token limit" if reason in ("length", "max_output_tokens", "max_tokens") else cause
    return LLMError(f"The reply was truncated by {cause} ({reason}).")
