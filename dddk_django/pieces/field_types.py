"""Pydantic field types shared by the pieces."""

from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID

from django.utils.formats import localize
from django.utils.timezone import is_aware, localtime
from django.utils.translation import gettext
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, WithJsonSchema


def _format_display_value(value: Any) -> Any:
    """Localize `value` as a template does, except an int, which may be an id."""
    if isinstance(value, bool):
        return gettext("Yes") if value else gettext("No")
    if isinstance(value, datetime) and is_aware(value):
        value = localtime(value)
    if isinstance(value, date | time | Decimal | float):
        return localize(value)
    return "" if value is None else _format_option_value(value)


def _format_option_value(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, UUID | date | time) else value


_LOCALIZED = BeforeValidator(_format_display_value)
Line = Annotated[str, StringConstraints(max_length=300), _LOCALIZED]
Label = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300), _LOCALIZED
]
Paragraph = Annotated[str, StringConstraints(max_length=2_000), _LOCALIZED]
Document = Annotated[str, StringConstraints(max_length=10_000), _LOCALIZED]
# Whitespace is collapsed, because a browser rewrites line breaks in submitted values.
Value = Annotated[
    str,
    StringConstraints(max_length=300),
    BeforeValidator(_format_option_value),
    AfterValidator(lambda value: " ".join(value.split())),
]
Bind = Annotated[
    str, StringConstraints(pattern=r"^[\w.-]{1,64}$"), WithJsonSchema({"type": "string"})
]
Columns = Annotated[int, Field(ge=1, le=6)]
Tone = Literal["neutral", "accent", "success", "warning", "danger"]
Number = Annotated[Decimal, Field(max_digits=15), WithJsonSchema({"type": "number"})]
_KIND_PROPERTY = {"kind": {"type": "string"}}
# SurfaceParser validates each child, so the JSON Schema needs no recursion.
Child = Annotated[
    Any,
    WithJsonSchema({"type": "object", "properties": _KIND_PROPERTY, "additionalProperties": True}),
]
