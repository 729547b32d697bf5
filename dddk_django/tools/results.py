"""Serializes a tool's return value or exception as the result that the model reads."""

import logging
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.http import Http404
from django.utils.functional import Promise
from pydantic_core import to_json

from dddk_django.conf import get_config
from dddk_django.errors import SurfaceError, ToolError
from dddk_django.text import make_storable
from dddk_django.tools.bounded_json import BoundedConverter, ConsumedIterator
from dddk_django.tools.signature import InvalidArguments

MAX_ERROR_LENGTH = 4_000
logger = logging.getLogger("dddk_django")

NOT_FOUND = "Not found."
DENIED = "This visitor does not have permission to do that."
CRASHED = "The tool failed with an internal error."


@dataclass(frozen=True, slots=True)
class TruncatedSource:
    """The return value of a truncated result, which the palette reads within its own limits."""

    value: Any
    consumed_iterators: dict[int, ConsumedIterator]


@dataclass(frozen=True, slots=True)
class ToolResult:
    text: str
    failure_code: str = ""
    """The category of the failure, for the dashboard. Empty on success."""
    effect: dict[str, Any] | None = None
    """The data of a `PageEffect` to apply to the visitor's page."""
    json_value: Any = field(default=None, compare=False, repr=False)
    """The part of the return value that was read, as JSON data. It is never stored."""
    truncated_source: TruncatedSource | None = field(default=None, compare=False, repr=False)
    """Set if `text` is truncated. It is never stored."""

    @property
    def ok(self) -> bool:
        return not self.failure_code

    @classmethod
    def from_failure(cls, code: str, message: str) -> ToolResult:
        return cls(to_json({"error": make_storable(message[:MAX_ERROR_LENGTH])}).decode(), code)


def serialize_result(value: Any) -> ToolResult:
    """Return `value` as a result. A queryset or an async iterator in it needs a sync thread."""
    limit = get_config().limits.tool_result_length
    converter = BoundedConverter(limit)
    json_value = converter.convert_value(value)
    if isinstance(value, str | Promise) and isinstance(json_value, str):
        text = json_value
    else:
        text = to_json(json_value, inf_nan_mode="strings").decode()
    if len(text) <= limit and not converter.is_truncated:
        return ToolResult(text, json_value=json_value)
    text = f"{text[:limit]}\n[The result was cut here, at {limit} characters. Ask for less.]"
    source = TruncatedSource(value, converter.consumed_iterators)
    return ToolResult(text, json_value=json_value, truncated_source=source)


def serialize_error(error: Exception, tool_name: str) -> ToolResult:
    """Return `error` as a result. Only an error that is meant for the model keeps its message."""
    if isinstance(error, InvalidArguments | SurfaceError):
        return ToolResult.from_failure("arguments", str(error))
    if isinstance(error, ToolError):
        return ToolResult.from_failure("error", str(error))
    if isinstance(error, ObjectDoesNotExist | Http404):
        return ToolResult.from_failure("not_found", NOT_FOUND)
    if isinstance(error, PermissionDenied):
        return ToolResult.from_failure("denied", DENIED)
    logger.error("The tool %s failed.", tool_name, exc_info=error)
    return ToolResult.from_failure("exception", CRASHED)
