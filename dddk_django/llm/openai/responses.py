"""The Responses API, used statelessly: each request includes the earlier reasoning."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from dddk_django.errors import LLMError
from dddk_django.llm.base import AssistantMessage, Message, ModelRequest, ToolMessage, UserMessage
from dddk_django.llm.openai.content import (
    Content,
    encode_contents,
    encode_output_format,
    encode_parts,
    encode_tool,
)
from dddk_django.llm.wire.caching import build_cache_fields, get_marker
from dddk_django.llm.wire.codec import ApiCodec, build_server_error, build_truncation_error
from dddk_django.llm.wire.dialect import STANDARD, Dialect
from dddk_django.llm.wire.options import merge_options
from dddk_django.llm.wire.tool_calls import MAX_CALLS, PartialCall, serialize_arguments
from dddk_django.llm.wire.usage import parse_usage

TEXT_DELTA_EVENTS = ("response.output_text.delta", "response.refusal.delta")
FINAL_EVENTS = ("response.completed", "response.done", "response.incomplete", "response.failed")
TEXT_PARTS = ("output_text", "refusal")
ITEM_KINDS = ("reasoning", "message", "function_call")
MAX_ITEMS = 4 * MAX_CALLS


@dataclass(slots=True)
class OutputItem:
    """The data received so far for one output item."""

    kind: str
    index: Any
    fields: dict[str, Any] = field(default_factory=dict)
    is_done: bool = False
    call: PartialCall = field(default_factory=PartialCall)
    text: list[str] = field(default_factory=list)
    text_offset: int = 0
    """The offset of this message in the reply's text."""


class ResponsesCodec(ApiCodec):
    api = path = "responses"
    cache_markers = Dialect.CACHE_BREAKPOINTS

    def __init__(self, request: ModelRequest, origin: str, dialect: Dialect = STANDARD) -> None:
        super().__init__(request, origin, dialect)
        self._items: list[OutputItem] = []
        self._current_message: OutputItem | None = None

    def build_body(self, options: dict[str, Any]) -> dict[str, Any]:
        request, dialect = self.adapted.request, self.dialect & ~Dialect.CACHE_CONTROL
        marker = get_marker(dialect, options)
        # `instructions` cannot have a breakpoint, and from GPT-6.2 they are never cached.
        system = encode_parts(request.system, marker, self.api) if marker else []
        items = [{"role": "developer", "content": system}] if system else []
        items += [*_encode_message(*pair) for pair in encode_contents(request, marker, self.api)]
        tools = map(encode_tool, request.tools)
        body = {
            "instructions": None if system else request.system or None,
            "input": items,
            # Strict mode, the default on this API, would make every argument required.
            "tools": [{"type": "function", **tool, "strict": False} for tool in tools],
            "store": False,
            "include": ["reasoning.encrypted_content"],
        }
        overrides: dict[str, Any] = {} if request.allows_calls else {"tool_choice": "none"}
        if request.output_schema is not None:
            overrides["text"] = {"format": {"type": "json_schema", **encode_output_format(request)}}
        return merge_options(body | build_cache_fields(request, dialect), options, overrides)

    def handle_event(self, event: dict[str, Any]) -> None:
        kind, index = event.get("type") or "", event.get("output_index")
        if kind in TEXT_DELTA_EVENTS:
            if text := event.get("delta"):
                (self._current_message or self._start_item("message", index)).text.append(text)
                self.pending_text.append(text)
        elif kind == "response.function_call_arguments.delta":
            item = self._find_item("function_call", event.get("item_id"), index)
            item.call.fragments.append(serialize_arguments(event.get("delta")))
        elif kind == "response.function_call_arguments.done":
            _update_call(self._find_item("function_call", event.get("item_id"), index).call, event)
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._handle_item(event.get("item") or {}, index, is_done=kind.endswith("done"))
        elif kind in FINAL_EVENTS:
            self._handle_response(event.get("response") or {}, kind.removeprefix("response."))
        elif kind in ("error", "response.error"):
            raise build_server_error(event)
        elif event.get("object") == "response":
            self._handle_response(event, "completed")
        elif kind.startswith("response.reasoning"):
            self.record_reasoning(event.get("delta"))

    def build_echo(self) -> dict[str, Any]:
        # The server rejects reasoning without the item after it, so it is stored with that item.
        # It also rejects an item's id without the reasoning before it.
        reasoning = [item.fields for item in self._filter_items("reasoning")]
        can_echo_reasoning, echoes_reasoning = all(map(_has_content, reasoning)), False
        messages = []
        preceding: list[dict[str, Any]] = []
        for item in self._items:
            echo = {"before": preceding, "id": item.fields.get("id")} if echoes_reasoning else {}
            if item.kind == "reasoning":
                preceding.append(_encode_reasoning(item.fields))
                echoes_reasoning = can_echo_reasoning
            elif item.kind == "function_call":
                item.call.echo, preceding = echo, []
            elif item.text:
                if phase := item.fields.get("phase"):
                    echo["phase"] = phase
                messages.append(echo | {"start": item.text_offset})
                preceding = []
        return {"messages": messages} if any(len(echo) > 1 for echo in messages) else {}

    def _start_item(self, kind: str, index: Any) -> OutputItem:
        if len(self._items) > MAX_ITEMS:
            raise LLMError(f"The reply has more than {MAX_ITEMS} output items.")
        item = OutputItem(kind, index)
        self._items.append(item)
        if kind == "function_call":
            item.call = self.calls.start_call()
        elif kind == "message":
            if self._current_message and self._current_message.text and self.measure_visible_text():
                self.pending_text.append("\n\n")
            item.text_offset, self._current_message = self.measure_visible_text(), item
        else:
            self.record_reasoning()
        return item

    def _filter_items(self, kind: str) -> list[OutputItem]:
        return [item for item in self._items if item.kind == kind]

    def _find_item(self, kind: str, item_id: Any, index: Any) -> OutputItem:
        """Return the matching item or a new one. Servers may omit `index` or vary `item_id`."""
        items = self._filter_items(kind)[::-1]
        by_id = [item for item in items if item_id and item.fields.get("id") == item_id]
        unfinished = [item for item in by_id or items if not item.is_done]
        by_index = [item for item in unfinished if item.index == index]
        return next(iter(by_index or unfinished or by_id), None) or self._start_item(kind, index)

    def _handle_item(self, fields: dict[str, Any], index: Any, is_done: bool) -> None:
        if (kind := fields.get("type")) in ITEM_KINDS and is_done:
            self._complete_item(self._find_item(kind, fields.get("id"), index), fields)
        elif kind in ITEM_KINDS:
            item = self._start_item(kind, index)
            # Encrypted reasoning is incomplete until the item is done.
            item.fields = {key: fields.get(key) for key in ("id", "phase")}
            _update_call(item.call, fields | {"arguments": None})

    def _complete_item(self, item: OutputItem, fields: dict[str, Any]) -> None:
        """Apply the final `fields` of `item`, which may have content that no delta had."""
        item.fields, item.is_done = item.fields | fields, True
        if item.kind == "function_call":
            _update_call(item.call, fields)
        elif item.kind == "message" and item is self._current_message:
            streamed, final = "".join(item.text), _extract_text(fields.get("content"))
            if final.startswith(streamed) and (suffix := final[len(streamed) :]):
                item.text.append(suffix)
                self.pending_text.append(suffix)

    def _handle_response(self, response: dict[str, Any], event_status: str) -> None:
        self.usage = parse_usage(response.get("usage"), "input_tokens", "output_tokens")
        self.served_model = str(response.get("model") or "")
        self.response_id = str(response.get("id") or "")
        if response.get("error"):
            raise build_server_error(response["error"])
        for status in (event_status, response.get("status") or event_status):
            if status not in ("completed", "done"):
                reason = _get_field(response.get("incomplete_details"), "reason")
                raise build_truncation_error(reason or status)
        streamed = {kind: iter(self._filter_items(kind)) for kind in ITEM_KINDS}
        for fields in response.get("output") or ():
            if (kind := _get_field(fields, "type")) in ITEM_KINDS:
                item = next(streamed[kind], None) or self._start_item(kind, None)
                if not item.is_done or (kind == "reasoning" and not _has_content(item.fields)):
                    self._complete_item(item, fields)
        if any(item.fields.get("status") == "incomplete" for item in self._items):
            raise build_truncation_error("incomplete")
        self.is_reply_complete = self.is_stream_done = True


def _get_field(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _update_call(call: PartialCall, fields: dict[str, Any]) -> None:
    call.id = str(fields.get("call_id") or "") or call.id
    call.name = str(fields.get("name") or "").strip() or call.name
    streamed, final = "".join(call.fragments), serialize_arguments(fields.get("arguments"))
    if not final.startswith(streamed):
        call.fragments = [final] if final else call.fragments
    elif final != streamed:
        call.fragments.append(final[len(streamed) :])


def _extract_text(content: Any) -> str:
    if isinstance(content, str):
        return content
    parts = (part for part in content or () if _get_field(part, "type") in TEXT_PARTS)
    return "".join(part.get("text") or part.get("refusal") or "" for part in parts)


def _has_content(reasoning: dict[str, Any]) -> bool:
    """Return False if `reasoning` has only an id, which a stateless server cannot resolve."""
    return bool(reasoning.get("encrypted_content") or reasoning.get("content"))


def _encode_reasoning(fields: dict[str, Any]) -> dict[str, Any]:
    data = {key: fields[key] for key in ("id", "content", "encrypted_content") if fields.get(key)}
    return {"type": "reasoning", "summary": fields.get("summary") or [], **data}


def _encode_message(message: Message, content: Content) -> Iterator[dict[str, Any]]:
    if isinstance(message, UserMessage):
        yield {"role": "user", "content": content}
    elif isinstance(message, ToolMessage):
        yield {"type": "function_call_output", "call_id": message.call_id, "output": content}
    else:
        yield from _encode_assistant_text(message)
        for call in message.calls:
            yield from call.echo.get("before", ())
            item = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
            if item_id := call.echo.get("id"):
                item["id"] = item_id
            yield {"type": "function_call", **item}


def _encode_assistant_text(message: AssistantMessage) -> Iterator[dict[str, Any]]:
    parts = message.echo.get("messages") or [{"start": 0}]
    end_offsets = [*(part["start"] for part in parts[1:]), None]
    for part, end in zip(parts, end_offsets, strict=True):
        if not (text := message.text[part["start"] : end].strip()):
            continue
        yield from part.get("before", ())
        item: dict[str, Any] = {"type": "message", "role": "assistant", "content": text}
        if item_id := part.get("id"):
            content = [{"type": "output_text", "text": text, "annotations": []}]
            item |= {"id": item_id, "status": "completed", "content": content}
        if "phase" in part:
            item["phase"] = part["phase"]
        yield item
