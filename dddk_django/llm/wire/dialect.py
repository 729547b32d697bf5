"""The ways in which servers differ, and the initial guess from the model's name and host."""

import re
from enum import Flag, auto


class Dialect(Flag):
    """How to encode a request. `rejections.py` corrects a wrong guess."""

    RESPONSES_API = auto()
    NO_REASONING_EFFORT = auto()
    """Send `reasoning_effort: "none"` with tools."""
    NO_STREAM_OPTIONS = auto()
    CACHE_KEY = auto()
    CACHE_BREAKPOINTS = auto()
    """OpenAI's `prompt_cache_breakpoint`."""
    CACHE_CONTROL = auto()
    """Anthropic's `cache_control`."""
    SIGNED_CALLS = auto()
    """The first call of each message needs a thought signature."""
    REQUIRED_REASONING = auto()
    """Each assistant message needs `reasoning_content`."""
    BOUND_THINKING = auto()
    """Thinking is valid only after the exact prefix that produced it."""
    SHORT_CALL_IDS = auto()
    ALTERNATING_ROLES = auto()
    """A user message comes first, and never directly follows a tool result."""
    SINGLE_CALLS = auto()
    """The chat template renders one call for each message."""
    CALLS_AS_TEXT = auto()
    """`tool_choice` cannot forbid calls, so such a request has no tools and no call syntax."""
    OPEN_WEIGHTS = auto()
    """The server may render schemas through a chat template, and enforce them with a grammar."""

    # The following flags depend on a request's content, so they do not apply to later requests.
    NO_OUTPUT_FORMAT = auto()
    NO_THINKING = auto()
    OMIT_REASONING = auto()
    OMIT_IMAGES = auto()
    OMIT_PDFS = auto()


STANDARD = Dialect(0)
CACHE_MARKERS = Dialect.CACHE_BREAKPOINTS | Dialect.CACHE_CONTROL
OMISSIONS = Dialect.OMIT_REASONING | Dialect.OMIT_IMAGES | Dialect.OMIT_PDFS
REQUEST_SCOPED = OMISSIONS | Dialect.NO_OUTPUT_FORMAT | Dialect.NO_THINKING
OLLAMA_PORT_SUFFIX = ":11434"

_MISTRAL = Dialect.SHORT_CALL_IDS | Dialect.ALTERNATING_ROLES
_PATTERNS = (
    (r"claude", Dialect.CACHE_CONTROL),
    (r"claude-(?![a-z-]*[34]\b)", Dialect.BOUND_THINKING),
    (r"gemini(?!-[12]\b)", Dialect.SIGNED_CALLS),
    (r"deepseek", Dialect.REQUIRED_REASONING),
    (r"(?:mi[sx]|mini?s|magis|codes|devs|pix)tral", _MISTRAL),
    (r"gpt-oss", Dialect.SINGLE_CALLS),
    (rf"@api\.groq\.com$|{OLLAMA_PORT_SUFFIX}$", Dialect.CALLS_AS_TEXT),
)
_PROPRIETARY = re.compile(
    r"gpt-\d|(?:^|/)o\d|claude|gemini|grok"
    r"|[@.](?:(?:openai|openai\.azure|anthropic|deepseek)\.com|mistral\.ai)$"
)


def has_cache_breakpoints(model: str) -> bool:
    """Return True for gpt-5.6 and later. Azure writes gpt-3.5 as "gpt-35"."""
    version = re.search(r"gpt-(\d)(?!\d)(?:[.-](\d{1,2})(?!\d))?", model.lower())
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)


def guess_dialect(model: str, host: str = "") -> Dialect:
    name = f"{model}@{host}".lower()
    dialect = STANDARD if _PROPRIETARY.search(name) else Dialect.OPEN_WEIGHTS
    for pattern, flags in _PATTERNS:
        if re.search(pattern, name):
            dialect |= flags
    if has_cache_breakpoints(model):
        dialect |= Dialect.CACHE_BREAKPOINTS
    # With breakpoints, a key only separates OpenAI's caches. Azure still routes by it.
    if name.endswith(".openai.azure.com") or (
        re.search(r"gpt-\d|api\.openai\.com$", name) and not has_cache_breakpoints(model)
    ):
        dialect |= Dialect.CACHE_KEY
    return dialect
