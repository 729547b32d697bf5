"""Interprets a server's error: a context overflow, or a rule that another dialect satisfies.

Errors are matched by their text, because gateways keep it and often drop the status and code.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dddk_django.errors import ContextLengthExceeded, LLMError
from dddk_django.llm.wire.dialect import STANDARD, Dialect


class RequestRejected(LLMError):
    """The server answered with an error status or an error event."""


class Remedy(NamedTuple):
    pattern: str
    added: Dialect = STANDARD
    removed: Dialect = STANDARD


_TOOLS_WITH_REASONING = "function tools with reasoning_effort"
_NO_RESPONSES_API = (
    r"^HTTP (?:403|404|405|501)|responses api is (?:not|enabled only)"
    r"|not support\w* .{0,20}responses|(?:unknown|unsupported|invalid) (?:path|route|endpoint|url)"
)
# Servers have no common wording for a file that they cannot read.
_INVALID_FILE = r"^HTTP (?:400|413|415|422)|image|pdf|multimodal|\bfile"
_REMEDIES = (
    Remedy(_TOOLS_WITH_REASONING, Dialect.RESPONSES_API),
    Remedy(_TOOLS_WITH_REASONING, Dialect.NO_REASONING_EFFORT),
    Remedy(_NO_RESPONSES_API, Dialect.NO_REASONING_EFFORT, Dialect.RESPONSES_API),
    Remedy("stream_options", Dialect.NO_STREAM_OPTIONS),
    Remedy("prompt_cache_(?:breakpoint|options)", removed=Dialect.CACHE_BREAKPOINTS),
    Remedy("prompt_cache_key", removed=Dialect.CACHE_KEY),
    Remedy("cache_control", removed=Dialect.CACHE_CONTROL),
    Remedy(r"missing a\W+thought_signature", Dialect.SIGNED_CALLS),
    Remedy("extra_content", removed=Dialect.SIGNED_CALLS),
    Remedy("must be passed back|reasoning_content is missing", Dialect.REQUIRED_REASONING),
    Remedy("reasoning_content", removed=Dialect.REQUIRED_REASONING),
    Remedy("bound to a different conversation", Dialect.BOUND_THINKING),
    Remedy(r"expected \W*thinking\W* or|must start with a thinking block", Dialect.NO_THINKING),
    Remedy(r"encrypted.content|signature|reasoning|thinking", Dialect.OMIT_REASONING),
    Remedy("with a length of 9|alphanumeric strings with length 9", Dialect.SHORT_CALL_IDS),
    Remedy(r"after role \W*tool|must alternate|start with a user", Dialect.ALTERNATING_ROLES),
    Remedy("single tool-calls", Dialect.SINGLE_CALLS),
    Remedy("tool_use_failed|tool.?choice|toolconfig", Dialect.CALLS_AS_TEXT),
    Remedy(r"response.format|output_config|text\.format|schema|json", Dialect.NO_OUTPUT_FORMAT),
    Remedy(_INVALID_FILE, Dialect.OMIT_PDFS),
    Remedy(_INVALID_FILE, Dialect.OMIT_IMAGES),
    Remedy(_INVALID_FILE, Dialect.OMIT_PDFS | Dialect.OMIT_IMAGES),
)
_OVERFLOW = (
    r"context.length.exceeded|maximum context length|exceed the configured limit"
    r"|exceeds? (?:the )?(?:available )?context (?:window|limit|size)|exceed_context_size"
    r"|(?:prompt|input) is too long|context_window_exceeded|ContextWindowExceeded"
    r"|maximum number of tokens allowed|reduce the length of the messages|request.too.large"
    r"|(?:longer|greater) than the (?:model's )?(?:context|maximum model) length"
    r"|maximum prompt length"
)
_LIMIT = (
    r"(?:context length is|prompt length is|configured limit of|tokens allowed|context size"
    r"|n_ctx|model with|model length of|\blimit(?= \d+, requested))\W{1,4}(\d+)|(\d+) maximum"
)
_TOKEN_COUNT = (
    r"(?:requested|resulted in|request has|too long|token count|contains(?: at least)?"
    r"|n_prompt_tokens|request(?= \())\W{1,4}(\d+)"
)


def suggest_dialects(rejection: RequestRejected, dialect: Dialect) -> Iterator[Dialect]:
    """Yield each change of `dialect` that may avoid `rejection`, the most specific first."""
    for remedy in _REMEDIES:
        if remedy.removed in dialect and re.search(remedy.pattern, str(rejection), re.IGNORECASE):
            yield dialect & ~remedy.removed | remedy.added


def parse_overflow(rejection: RequestRejected) -> ContextLengthExceeded | None:
    """Return the overflow that `rejection` reports. It has no message, which needs redacting."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", str(rejection)).replace(r"\u003e", ">")
    if not re.search(_OVERFLOW, text, re.IGNORECASE):
        return None
    if terms := re.search(r"(\d+) \+ (\d+) > (\d+)", text):
        input_tokens, max_tokens, window = map(int, terms.groups())
        return ContextLengthExceeded("", max(window - max_tokens, 0) or None, input_tokens)
    return ContextLengthExceeded("", _find_number(_LIMIT, text), _find_number(_TOKEN_COUNT, text))


def _find_number(pattern: str, text: str) -> int | None:
    match = re.search(pattern, text, re.IGNORECASE)
    return int(match[match.lastindex or 0][:12]) or None if match else None
