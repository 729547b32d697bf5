"""The options that have different names in the Chat Completions and Responses APIs."""

from typing import Any

RESPONSES_EQUIVALENTS = frozendict(
    max_completion_tokens=("max_output_tokens", None),
    max_tokens=("max_output_tokens", None),
    reasoning_effort=("reasoning", "effort"),
    verbosity=("text", "verbosity"),
)


def check_responses_options(body: dict[str, Any]) -> list[tuple[str, str]]:
    """Return a `(message, hint)` pair for each Chat Completions-only field in `body`."""
    problems = []
    for name, (field, key) in RESPONSES_EQUIVALENTS.items():
        if name in body:
            equivalent = f'"{field}": {{"{key}": ...}}' if key else f'"{field}"'
            hint = f'Use {equivalent}, or set "API" to "chat".'
            problems.append((f"The Responses API has no option {name!r}.", hint))
    return problems


def convert_chat_options(body: dict[str, Any]) -> dict[str, Any]:
    converted = {}
    for name, value in body.items():
        field, key = RESPONSES_EQUIVALENTS.get(name, (name, None))
        converted[field] = {key: value} if key and value is not None else value
    return converted | {"stream_options": None}
