"""The Chat Completions API, as implemented by OpenAI and by compatible servers."""

from typing import Any

from dddk_django.llm.base import Message, ModelRequest, ToolMessage, UserMessage
from dddk_django.llm.openai.content import (
    Content,
    encode_contents,
    encode_output_format,
    encode_parts,
    encode_tool,
)
from dddk_django.llm.wire.caching import build_cache_fields, get_marker
from dddk_django.llm.wire.codec import ApiCodec, build_server_error, build_truncation_error
from dddk_django.llm.wire.dialect import CACHE_MARKERS, STANDARD, Dialect
from dddk_django.llm.wire.options import merge_options
from dddk_django.llm.wire.text_filters import repair_unicode
from dddk_django.llm.wire.tool_calls import is_json_object, serialize_arguments
from dddk_django.llm.wire.usage import parse_usage

# Failure reasons vary more between servers, so any reason not listed here is a failure.
SUCCESS_REASONS = {
    *("stop", "stop_sequence", "end", "end_turn", "eos", "eos_token", "complete", "completed"),
    *("finished", "normal", "tool_calls", "tool_call", "tool_use", "function_call"),
}
REASONING_TEXT_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "reasoning_opaque")
REASONING_BLOCK_FIELDS = ("reasoning_details", "thinking_blocks")
SKIP_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
CALL_FIELDS = ("index", "id", "type", "function")


class ChatCodec(ApiCodec):
    api = "chat"
    path = "chat/completions"
    cache_markers = CACHE_MARKERS

    def __init__(self, request: ModelRequest, origin: str, dialect: Dialect = STANDARD) -> None:
        super().__init__(request, origin, dialect)
        self._reasoning: dict[str, list[str]] = {}
        self._echo: dict[str, Any] = {}

    def build_body(self, options: dict[str, Any]) -> dict[str, Any]:
        request, dialect = self.adapted.request, self.dialect
        marker = get_marker(dialect, options)
        system = encode_parts(request.system, marker, self.api) if marker else request.system
        messages = [{"role": "system", "content": system}] if system else []
        contents = encode_contents(request, marker, self.api)
        messages += [_encode_message(message, content, dialect) for message, content in contents]
        tools = [{"type": "function", "function": encode_tool(tool)} for tool in request.tools]
        body = {"messages": messages, "tools": tools, "stream_options": {"include_usage": True}}
        overrides: dict[str, Any] = {"cache_control": None} if "cache_control" in marker else {}
        if Dialect.NO_STREAM_OPTIONS in dialect:
            overrides["stream_options"] = None
        if not request.allows_calls:
            overrides["tool_choice"] = "none"
        if tools and Dialect.NO_REASONING_EFFORT in dialect:
            overrides["reasoning_effort"] = "none"
        if request.output_schema is not None:
            schema = encode_output_format(request)
            overrides["response_format"] = {"type": "json_schema", "json_schema": schema}
        return merge_options(body | build_cache_fields(request, dialect), options, overrides)

    def handle_event(self, event: dict[str, Any]) -> None:
        if choices := event.get("choices"):
            for choice in filter(None, choices):
                self._handle_choice(choice)
        elif "error" in (event.get("object"), event.get("type")):
            raise build_server_error(event)
        if usage := event.get("usage"):
            self.usage = parse_usage(usage, "prompt_tokens", "completion_tokens") or self.usage
            self.served_model = str(event.get("model") or "")
            self.response_id = str(event.get("id") or "")

    def handle_done_marker(self) -> None:
        super().handle_done_marker()
        # A gateway may append [DONE] to a truncated stream, so the arguments are checked too.
        arguments = (call.build_arguments() for call in self.calls)
        self.is_reply_complete = self.is_reply_complete or all(map(is_json_object, arguments))

    def build_echo(self) -> dict[str, Any]:
        texts = {name: repair_unicode("".join(parts)) for name, parts in self._reasoning.items()}
        return self._echo | texts

    def _handle_choice(self, choice: dict[str, Any]) -> None:
        if delta := choice.get("delta"):
            if type(content := delta.get("content")) is str:  # The fast path, for most tokens.
                self.pending_text.append(content)
                if len(delta) > 1:
                    self._handle_other_fields(delta)
            else:
                self._handle_content(content)
                self._handle_other_fields(delta)
        elif (message := choice.get("message")) and not (self.calls or self.measure_visible_text()):
            self._handle_content(message.get("content"))
            self._handle_other_fields(message)
        if choice.get("error"):
            raise build_server_error(choice["error"])
        if reason := choice.get("finish_reason"):
            if str(reason).lower() in SUCCESS_REASONS:
                self.is_reply_complete = True
                self.is_empty_reply_valid = reason != "tool_calls"  # Otherwise a call was lost.
            elif reason != "null":
                self.is_reply_complete, self.failure = True, build_truncation_error(reason)

    def _handle_content(self, content: Any) -> None:
        for part in content if isinstance(content, list) else [content]:
            if isinstance(part, str | int | float):
                self.pending_text.append(str(part))
            elif not part:
                continue
            elif part.get("type") in (None, "text", "output_text") and not part.get("thought"):
                self.pending_text.append(part.get("text") or "")
            elif part.get("type") == "refusal":
                self.pending_text.append(part.get("refusal") or "")
            else:
                self.record_reasoning(str(part.get("thinking") or part.get("text") or ""))

    def _handle_other_fields(self, delta: dict[str, Any]) -> None:
        reasoning = ""
        for name, value in delta.items():
            if name in REASONING_TEXT_FIELDS and isinstance(value, str):
                # Kept even if empty, because DeepSeek requires the field in later requests.
                self._reasoning.setdefault(name, []).append(value)
                reasoning = reasoning or value
            elif not value:
                continue
            elif name == "tool_calls":
                self._handle_call_fragments(value if isinstance(value, list) else [value])
            elif name == "function_call" and not delta.get("tool_calls"):
                self._handle_call_fragments([{"function": value}])
            elif name == "refusal":
                self.pending_text.append(value)
            elif name in REASONING_BLOCK_FIELDS:
                for block in filter(None, value):
                    block_text = _merge_reasoning_block(self._echo.setdefault(name, []), block)
                    reasoning = reasoning or block_text
                self.record_reasoning()
            elif name == "extra_content":
                self._echo[name] = value
        if reasoning:
            self.record_reasoning(reasoning)

    def _handle_call_fragments(self, fragments: list[Any]) -> None:
        for fragment in filter(None, fragments):
            function = fragment.get("function") or {}
            call_id, name = str(fragment.get("id") or ""), str(function.get("name") or "").strip()
            arguments = serialize_arguments(function.get("arguments"))
            echo = {key: item for key, item in fragment.items() if item and key not in CALL_FIELDS}
            if call_id or name or arguments or (echo and self.calls):
                call = self.calls.add_fragment(fragment.get("index"), call_id, name, arguments)
                call.echo.update(echo)


def _merge_reasoning_block(blocks: list[dict[str, Any]], block: dict[str, Any]) -> str:
    """Merge `block` into `blocks` and return its text. A signature covers the merged text."""
    previous = blocks[-1] if blocks else {}
    key = next((key for key in ("text", "summary", "thinking") if key in previous), None)
    text: str = block.get("text") or block.get("summary") or block.get("thinking") or ""
    is_same_block = all(previous.get(name) == block.get(name) for name in ("type", "index"))
    if key and is_same_block and not previous.get("signature"):
        merged = (previous[key] or "") + text
        previous.update({name: value for name, value in block.items() if value}, **{key: merged})
    else:
        blocks.append(block)
    return text


def _encode_message(message: Message, content: Content, dialect: Dialect) -> dict[str, Any]:
    if isinstance(message, UserMessage):
        return {"role": "user", "content": content}
    if isinstance(message, ToolMessage):
        return {"role": "tool", "tool_call_id": message.call_id, "content": content}
    encoded: dict[str, Any] = {**message.echo, "role": "assistant", "content": message.text or None}
    for call in message.calls:
        function = {"name": call.name, "arguments": call.arguments}
        fields = {**call.echo, "id": call.id, "type": "function", "function": function}
        encoded.setdefault("tool_calls", []).append(fields)
    # OpenRouter carries the signature in the message instead of the call.
    is_unsigned = message.calls and not (message.calls[0].echo or "reasoning_details" in encoded)
    if is_unsigned and Dialect.SIGNED_CALLS in dialect:
        encoded["tool_calls"][0]["extra_content"] = SKIP_SIGNATURE
    if Dialect.REQUIRED_REASONING in dialect and not encoded.get("reasoning_content"):
        encoded["reasoning_content"] = " "  # Some DeepSeek models reject an empty string.
    return encoded
