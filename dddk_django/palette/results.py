"""Renders a command's result for the visitor, because no model call follows a command."""

import sys
from collections.abc import Callable, Mapping
from itertools import chain, islice
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from pydantic_core import from_json

from dddk_django.conversations.log import SessionChange
from dddk_django.conversations.questions import Question
from dddk_django.conversations.surfaces import append_surface
from dddk_django.models.turn_data import SurfaceData
from dddk_django.runs.history.loading import load_current_exchange
from dddk_django.runs.history.steps import ModelStep, get_current_turns
from dddk_django.runs.tool_calls import TIMED_OUT
from dddk_django.templating import render_to_string
from dddk_django.text import format_value, humanize_name
from dddk_django.tools.bounded_json import COLLECTION_TYPES, BoundedConverter, truncate_text
from dddk_django.tools.results import CRASHED, DENIED, NOT_FOUND, ToolResult, TruncatedSource

MAX_ROWS, MAX_TRUNCATED_FIELDS = 20, 100
MAX_RESULT_LENGTH = 20_000
"""The maximum number of characters, over all rows, that is stored and shown for one result."""


def finalize_command(step: ModelStep, result: ToolResult | None) -> Callable[[SessionChange], None]:
    """Return the change that appends the result of the command in `step`. This may run a queryset.

    `result` is None if the answer to a wait, and not this run, produced the call's result.
    """
    call_id, stored_result = next(iter(step.results.items()))
    if not stored_result.ok:
        context: dict[str, Any] = {"error": translate_error(stored_result.text)}
    elif result and result.truncated_source:
        context = _build_context(result.truncated_source)
    else:
        value = _parse_json_or_text(stored_result.text)
        is_text = not isinstance(value, list | dict | bool | None)
        context = _build_context(TruncatedSource(stored_result.text if is_text else value, {}))

    def append_result(change: SessionChange) -> None:
        if not context or stored_result.is_cancelled:
            return
        for turn in get_current_turns(load_current_exchange(change)):
            if isinstance(turn.typed_data, SurfaceData) and turn.typed_data.call_id is not None:
                return  # The tool returned a surface, which is its visible result.
        html = render_to_string("dddk_django/palette/result.html", context)
        data = {"placement": "inline", "interactive": False, "html": html}
        if "error" in context:  # Opens the chat, which stays closed for a command with an event.
            data["effect"] = {"module": "command", "detail": {"tab": step.data.tab}}
        question = Question("surface", step.data.command_title or "", data)
        append_surface(change, question, call=call_id)

    return append_result


def _parse_json_or_text(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:
        return text


def translate_error(text: str) -> str:
    """Return the visitor's message for the failed result `text`. A `ToolError` keeps its own.

    The text is compared because the log stores no failure code.
    """
    if text == TIMED_OUT.text:
        return _("That took too long. It may still take effect, so check before you try again.")
    translations = {
        NOT_FOUND: _("Nothing was found."),
        DENIED: _("You do not have permission to do that."),
        CRASHED: _("Sorry, something went wrong. Please try again."),
    }
    message: str = value["error"] if isinstance(value := _parse_json_or_text(text), dict) else text
    return translations.get(message, message)


def _build_context(source: TruncatedSource) -> dict[str, Any]:
    if source.value is None:
        return {}
    rows, row_count, is_count_exact = _get_first_rows(source)
    if not rows or rows == [{}]:
        return {"items": [{"text": _("Nothing was found.")}]}
    items, total_length = [], 0
    for row in rows:
        item = _format_row(row, source)
        if (total_length := total_length + _get_length(item)) > MAX_RESULT_LENGTH:
            break
        items.append(item)
    omitted_count = row_count - len(items)
    if not items:  # For a single row, `more` counts the omitted fields.
        items = [_truncate_item(item)]
        omitted_count = row_count - 1 or max(0, item.get("field_count", 0) - MAX_TRUNCATED_FIELDS)
    return (
        {"items": items, "more": omitted_count}
        if is_count_exact
        else {"items": items, "has_uncounted_rows": True}
    )


def _get_first_rows(source: TruncatedSource) -> tuple[list[Any], int, bool]:
    """Return up to `MAX_ROWS` rows, the number of all rows, and whether that number is exact."""
    value, is_count_exact = _create_converter(source).normalize_value(source.value), True
    if consumed := source.consumed_iterators.get(id(value)):
        value, is_count_exact = consumed.items, consumed.is_exhausted
    if isinstance(value, QuerySet):
        return list(value[:MAX_ROWS]), value.count(), True
    if not isinstance(value, COLLECTION_TYPES):
        return [value], 1, True
    if isinstance(value, range) and value[sys.maxsize :]:  # `len()` would raise OverflowError.
        value, is_count_exact = value[:MAX_ROWS], False
    return list(islice(value, MAX_ROWS)), len(value), is_count_exact


def _create_converter(source: TruncatedSource) -> BoundedConverter:
    return BoundedConverter(MAX_RESULT_LENGTH, source.consumed_iterators)


def _format_field(value: Any, source: TruncatedSource) -> str:
    converter = _create_converter(source)
    text = format_value(converter.convert_value(value))
    return f"{text}…" if converter.is_truncated else text


def _format_row(row: Any, source: TruncatedSource) -> dict[str, Any]:
    if not isinstance(row := _create_converter(source).normalize_value(row), Mapping):
        return {"text": _format_field(row, source)}
    facts, total_length = list[tuple[str, str]](), 0
    for name, value in row.items():
        if total_length > MAX_RESULT_LENGTH and len(facts) >= MAX_TRUNCATED_FIELDS:
            break
        facts.append((humanize_name(_format_field(name, source)), _format_field(value, source)))
        total_length += sum(map(len, facts[-1]))
    return {"facts": facts, "field_count": len(row)}


def _get_length(item: dict[str, Any]) -> int:
    return len(item.get("text", "")) + sum(map(len, chain(*item.get("facts", ()))))


def _truncate_item(item: dict[str, Any]) -> dict[str, Any]:
    """Return `item` within `MAX_RESULT_LENGTH`, divided equally among its names and values."""
    if "text" in item:
        return {"text": truncate_text(item["text"], MAX_RESULT_LENGTH)}
    facts = item["facts"][:MAX_TRUNCATED_FIELDS]
    max_length = MAX_RESULT_LENGTH // (2 * len(facts))
    return {"facts": [[truncate_text(text, max_length) for text in fact] for fact in facts]}
