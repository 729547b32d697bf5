"""Rewrites a request for one dialect, before a codec encodes it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from hashlib import sha256

from dddk_django.llm.base import (
    AssistantMessage,
    Message,
    ModelRequest,
    ToolMessage,
    UserMessage,
    join_sections,
)
from dddk_django.llm.wire import history
from dddk_django.llm.wire.dialect import CACHE_MARKERS, Dialect
lazy from dddk_django.llm.wire.output_schemas import is_closed_object
lazy from dddk_django.llm.wire.tool_schemas import simplify_tool

FIRST_MESSAGE = UserMessage("[Note: the conversation starts here.]")
MISSING_REPLY = AssistantMessage("[No reply was written.]")
NO_CALLS_NOTE = "[Note: no tool is available now. Reply in plain text.]"


@dataclass(frozen=True, slots=True)
class AdaptedRequest:
    request: ModelRequest
    """If it has `transient_text`, its last message is a user or tool message."""
    dialect: Dialect
    prefix_digest: str | None = None
    """With `BOUND_THINKING`, identifies this request if a later one can extend it."""


def adapt_request(request: ModelRequest, origin: str, dialect: Dialect) -> AdaptedRequest:
    request = request.merge_metadata()
    if request.output_schema is not None:
        request = _adapt_output_schema(request, dialect)
    tools, transient_text = request.tools, request.transient_text
    messages: Iterable[Message] = history.normalize_history(request.messages, origin, dialect)
    if Dialect.CALLS_AS_TEXT in dialect and not (tools and request.allows_calls):
        transient_text = join_sections(transient_text, NO_CALLS_NOTE if tools else "")
        messages, tools = history.convert_calls_to_text(messages), ()
    if Dialect.OPEN_WEIGHTS in dialect:
        tools = [simplify_tool(tool) for tool in tools]
    if Dialect.SINGLE_CALLS in dialect:
        messages = history.split_parallel_calls(messages)
    if Dialect.ALTERNATING_ROLES in dialect:
        messages = _alternate_roles(messages)
    messages, prefix_digest = list(messages), None
    if Dialect.BOUND_THINKING in dialect:
        messages, prefix_digest = _omit_unbound_thinking(repr((request.system, tools)), messages)
    if transient_text and (not messages or isinstance(messages[-1], AssistantMessage)):
        messages.append(UserMessage(""))
    request = replace(request, messages=messages, tools=tools, transient_text=transient_text)
    if not dialect & CACHE_MARKERS:
        request = request.merge_transient_text()
    return AdaptedRequest(request, dialect, None if transient_text else prefix_digest)


def _adapt_output_schema(request: ModelRequest, dialect: Dialect) -> ModelRequest:
    """Keep `output_schema` only if the server can enforce it. Otherwise it is an instruction."""
    schema = request.output_schema or {}
    is_open_weights = Dialect.OPEN_WEIGHTS in dialect
    # A local server enforces the schema with a grammar, which leaves no way to call a tool.
    prevents_calls = is_open_weights and request.tools and request.allows_calls
    if Dialect.NO_OUTPUT_FORMAT in dialect or prevents_calls or not is_closed_object(schema):
        return request.merge_output_schema()
    # A grammar does not show the schema to the model, and a gateway may ignore the field.
    return replace(request.merge_output_schema(), output_schema=schema)


def _alternate_roles(messages: Iterable[Message]) -> Iterator[Message]:
    previous = None
    for message in messages:
        if previous is None and isinstance(message, AssistantMessage):
            yield FIRST_MESSAGE
        elif isinstance(previous, ToolMessage) and isinstance(message, UserMessage):
            yield MISSING_REPLY
        yield (previous := message)


def _omit_unbound_thinking(head: str, messages: list[Message]) -> tuple[list[Message], str]:
    """Return `messages` without the echoes whose prefix has changed, and the digest of it all."""
    digest, kept = sha256(head.encode()), []
    for message in messages:
        if isinstance(message, AssistantMessage):
            echo = dict(message.echo)
            is_bound = echo.pop(history.PREFIX_KEY, None) == digest.hexdigest()[:16]
            message = replace(message, echo=echo if is_bound else {})
            # The echoes are not hashed, because a database may reorder their keys.
            calls = [(call.id, call.name, call.arguments) for call in message.calls]
            digest.update(repr((message.text, calls, is_bound)).encode())
        else:
            digest.update(repr(message).encode())
        for file in message.files if isinstance(message, UserMessage) else ():
            digest.update(file.data)
        kept.append(message)
    return kept, digest.hexdigest()[:16]
