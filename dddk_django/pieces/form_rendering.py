"""Renders Django forms and tool approvals with the templates of the pieces."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from typing import Any

from django import forms
from django.utils.choices import flatten_choices
from django.utils.html import format_html
from django.utils.safestring import SafeString

from dddk_django.pieces.choice_search import needs_search, render_matching_choices
from dddk_django.templating import render_to_string
from dddk_django.text import format_value

# A Django widget class, its native HTML input type, and the format that the input submits.
_NATIVE_INPUTS = (
    (forms.DateInput, "date", "%Y-%m-%d"),
    (forms.DateTimeInput, "datetime-local", "%Y-%m-%dT%H:%M"),
    (forms.TimeInput, "time", "%H:%M"),
)


def render_form(
    form: forms.BaseForm, *, title: str = "", submit: str = "", is_searchable: bool = False
) -> SafeString:
    """Render a bound or unbound `form` with its errors and a button labelled `submit`.

    If `is_searchable`, a field with many choices lists a few and gets a search box.
    """
    errors = [*form.non_field_errors()]
    errors += [error for field in form.hidden_fields() for error in field.errors]
    rows = [
        get_field_context(field, is_searchable=is_searchable) for field in form.visible_fields()
    ]
    context = {"form": form, "title": title, "submit": submit, "errors": errors, "rows": rows}
    return render_to_string("dddk_django/pieces/form.html", context)


def render_alert(message: str) -> SafeString:
    return format_html('<p class="form-alert" role="alert" data-alert>{}</p>', message)


def summarize_form(
    form: forms.BaseForm, mask_value: Callable[[forms.BoundField, str], str] | None = None
) -> str:
    """Return a "label: value" line for each visible field of the valid `form` that has a value."""
    lines = []
    for field in form.visible_fields():
        value = field.value()  # `cleaned_data` may hold values that are not meant for the visitor.
        with suppress(forms.ValidationError):
            value = field.field.to_python(value)
        if text := "" if value is None else _format_field_value(field.field, value):
            label, text = str(field.label), mask_value(field, text) if mask_value else text
            separator = " " if label.endswith((":", "?", "？")) else ": "
            lines.append(f"{label}{separator}{text}" if label else text)
    return "\n".join(lines)


def _format_field_value(field: forms.Field, value: Any) -> str:
    if not isinstance(field, forms.ChoiceField):
        return format_value(value)
    items = value if isinstance(value, list) else [value]
    if isinstance(field, forms.ModelChoiceField):
        return ", ".join(str(field.label_from_instance(item)) for item in items)
    choices: Any = field.choices
    pairs: Any = flatten_choices(choices)
    labels = {str(key): label for key, label in pairs if key != ""}
    return ", ".join(str(labels.get(str(item), item)) for item in items)


def render_approval(summary: str, arguments: list[tuple[str, str]]) -> SafeString:
    """Render a pending tool call, with buttons whose values are "approve" and "decline"."""
    context = {"summary": summary, "arguments": arguments}
    return render_to_string("dddk_django/pieces/approval.html", context)


def get_field_context(field: forms.BoundField, *, is_searchable: bool = False) -> dict[str, Any]:
    """Return the template context of field.html."""
    widget, has_hidden_initial = field.field.widget, field.field.show_hidden_initial
    # No <label> is associated with the subwidgets of a composite widget.
    is_composite = isinstance(widget, forms.MultiWidget | forms.SelectDateWidget)
    attrs: Any = {"aria-label": str(field.label)} if is_composite else None
    if is_searchable and needs_search(field.field):
        control = render_matching_choices(field)
        if field.field.disabled:
            del control["status"]  # Omits the search box.
    else:
        control = {"control": _render_native_input(field) or field.as_widget(attrs=attrs)}
    return {
        "field": field,
        **control,
        "hidden_initial": field.as_hidden(only_initial=True) if has_hidden_initial else "",
        "ticked": isinstance(widget, forms.CheckboxInput),
    }


def _render_native_input(bound_field: forms.BoundField) -> str | None:
    """Render a date or time input, as type="text" if the field rejects its value or ISO format."""
    field: Any = bound_field.field
    matches = [entry for entry in _NATIVE_INPUTS if isinstance(field.widget, entry[0])]
    if not (matches and hasattr(field, "input_formats")):
        return None
    widget = deepcopy(field.widget)
    _, widget.input_type, value_format = matches[0]
    try:
        field.to_python(datetime(2001, 12, 31, 12).strftime(value_format))
        value = field.prepare_value(field.to_python(bound_field.value()))
    except forms.ValidationError:
        widget.input_type = "text"
        return bound_field.as_widget(widget)
    if getattr(value, "second", 0):
        value_format += ":%S"
        widget.attrs.setdefault("step", 1)
    widget.format_value = lambda _: value.strftime(value_format) if value else None
    return bound_field.as_widget(widget)
