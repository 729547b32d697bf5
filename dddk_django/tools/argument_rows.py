"""Formats a call's arguments as the labelled rows of an approval."""

import re
from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _
from pydantic_core import to_json

from dddk_django.text import format_value, humanize_name
from dddk_django.tools.definition import Tool
from dddk_django.tools.signature import get_signature

# The first clause of a description, if it has at most four words after its article.
_SHORT_CLAUSE = re.compile(r"(The )?((?:[\w'’-]+ ){0,3}[\w'’-]+)(?:[,.;:](?:\s|$)| \(|$)")
_IDENTIFIER_NOUNS = ("code", "id", "name", "number", "reference")


def build_argument_rows(tool: Tool, values: dict[str, Any], summary: str) -> list[tuple[str, str]]:
    """Return a label and a text for each of the JSON `values` that `summary` does not show."""
    labels = {name: _get_label(tool, name) for name in values}
    if len(set(labels.values())) < len(labels):
        labels = {name: humanize_name(name) for name in values}
    return [
        row
        for name, value in values.items()
        if value is not None and not _is_shown_in_summary(tool, name, values, summary)
        for row in _flatten_value(labels[name], value)
    ]


def _get_label(tool: Tool, name: str) -> str:
    """Return the title, a noun phrase from the description, or the name, in that precedence."""
    schema = tool.parameters.get("properties", {}).get(name)
    schema = schema if isinstance(schema, dict) else {}
    if title := schema.get("title"):
        return _(title)  # The host's catalogs translate a `Field(title=...)`.
    if clause := _SHORT_CLAUSE.match(schema.get("description", "")):
        article, phrase = clause.groups()
        if article or phrase.split()[-1].lower() in (*name.split("_"), *_IDENTIFIER_NOUNS):
            return humanize_name(phrase)
    return humanize_name(name)


def _is_shown_in_summary(tool: Tool, name: str, values: dict[str, Any], summary: str) -> bool:
    """Return True only if a match in `summary` cannot be fixed text or another argument's value."""
    if not callable(tool.confirm) or name not in get_signature(tool.confirm).parameters:
        return False
    if type(values[name]) not in (str, int, float):
        return False
    text = _format_scalar(values[name])
    other_texts = (str(value).casefold() for key, value in values.items() if key != name)
    if not text or text != text.strip() or any(text.casefold() in other for other in other_texts):
        return False
    # "20" is not shown by "120", "-20" or "20.50". CJK text has no spaces around a number.
    pattern = rf"(?<![\w+\-−.,:/@]){re.escape(text)}(?![\w@]|[-.,:/]\w)"
    return bool(re.search(pattern, summary, re.ASCII if text.isdigit() else re.NOFLAG))


def _flatten_value(label: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield one row for each scalar in `value`. Keys are data, so they are shown verbatim."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _flatten_value(f"{label} › {key}", item)
    elif isinstance(value, list) and value:
        for position, item in enumerate(value, start=1):
            yield from _flatten_value(f"{label} {position}", item)
    else:
        yield label, _format_scalar(value)


def _format_scalar(value: Any) -> str:
    return format_value(value) if isinstance(value, bool | str) else to_json(value).decode()
