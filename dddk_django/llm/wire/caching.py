"""Chooses the messages at which a server writes and reads its prompt cache."""

from hashlib import sha256
from typing import Any

from dddk_django.llm.base import AssistantMessage, ModelRequest
from dddk_django.llm.wire.dialect import Dialect

type Marker = dict[str, Any]
"""The fields that make a content part a breakpoint. Empty if the server has none."""


def get_cache_control(dialect: Dialect, options: dict[str, Any]) -> Marker:
    """The option `cache_control` replaces the default value, and None disables the cache."""
    value = options.get("cache_control", {"type": "ephemeral"})
    return {"cache_control": value} if value and Dialect.CACHE_CONTROL in dialect else {}


def get_marker(dialect: Dialect, options: dict[str, Any]) -> Marker:
    if Dialect.CACHE_BREAKPOINTS in dialect:
        return {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return get_cache_control(dialect, options)


def find_breakpoints(request: ModelRequest, marker: Marker) -> list[int]:
    """Return the indexes of the messages that end the previous request and this one.

    Marking the former reads its entry however many blocks the last round added.
    """
    if not marker or not request.messages or _is_single_use(request):
        return []
    if "cache_control" in marker:
        if request.tools and not request.allows_calls:
            return []  # A change of `tool_choice` invalidates messages, so no request reads them.
    elif not request.transient_text:
        return []  # OpenAI's implicit breakpoint is already at the end.
    messages = request.messages
    endings = [
        index
        for index, message in enumerate(messages)
        if not isinstance(message, AssistantMessage)
        and (index + 1 == len(messages) or isinstance(messages[index + 1], AssistantMessage))
    ]
    return endings[-2:]


def build_cache_fields(request: ModelRequest, dialect: Dialect) -> dict[str, Any]:
    """Return OpenAI's top-level fields."""
    fields: dict[str, Any] = {}
    has_breakpoints = Dialect.CACHE_BREAKPOINTS in dialect
    if has_breakpoints and (request.transient_text or _is_single_use(request)):
        # The implicit breakpoint would pay for an entry that no request reads.
        fields["prompt_cache_options"] = {"mode": "explicit"}
    if Dialect.CACHE_KEY in dialect and request.cache_key:
        # With breakpoints a key separates caches, so all conversations of an agent share one.
        key = request.system if has_breakpoints else request.cache_key
        fields["prompt_cache_key"] = sha256(key.encode(errors="replace")).hexdigest()[:32]
    return fields


def _is_single_use(request: ModelRequest) -> bool:
    return not (request.cache_key or request.tools or len(request.messages) > 1)
