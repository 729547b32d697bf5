"""Renders a bounded subset of the choices of a field that has too many to list."""

from collections.abc import Collection, Iterator
from copy import copy
from itertools import islice
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.forms.models import ModelChoiceIterator
from django.forms.widgets import ChoiceWidget
from django.utils.translation import gettext as _

from dddk_django.text import fold_accents

MAX_LISTED_CHOICES, MAX_MATCH_COUNT = 300, 30

type Choice = tuple[Any, Any, Any]
"""The label of the group or None, the value and the label."""


def _iterate_choices(choices: Any) -> Iterator[Choice]:
    for value, label in choices:
        if isinstance(label, list | tuple):
            yield from ((value, *choice) for choice in label)
        else:
            yield None, value, label


def needs_search(field: forms.Field) -> bool:
    """Return True if the widget of `field` has more than `MAX_LISTED_CHOICES` choices."""
    if not isinstance(field.widget, ChoiceWidget):
        return False
    choices: Any = field.widget.choices
    if isinstance(choices, ModelChoiceIterator):
        return choices.queryset[: MAX_LISTED_CHOICES + 1].count() > MAX_LISTED_CHOICES
    return any(islice(_iterate_choices(choices), MAX_LISTED_CHOICES, None))


def _find_selected_choices(choices: Any, values: Collection[str]) -> list[Choice]:
    if not values:
        return []
    if isinstance(choices, ModelChoiceIterator):
        choices = copy(choices)
        lookup = f"{choices.field.to_field_name or 'pk'}__in"
        try:
            if not choices.queryset.query.is_sliced:
                choices.queryset = choices.queryset.filter(**{lookup: values})
        except ValidationError, TypeError, ValueError:  # A value is not a valid key.
            return []
    return [choice for choice in _iterate_choices(choices) if str(choice[1]) in values]


def render_matching_choices(
    field: forms.BoundField, query: str = "", selected_values: list[str] | None = None
) -> dict[str, str]:
    """Return a `control` with the selected choices and the matches of `query`, and a `status`."""
    widget: Any = copy(field.field.widget)
    values = widget.format_value(field.value()) if selected_values is None else selected_values
    selected = _find_selected_choices(widget.choices, set(values) - {""})
    words, phrase = fold_accents(query).split(), fold_accents(query)
    empty_choices: list[Choice] = []
    matches: list[Choice] = []
    for choice in _iterate_choices(widget.choices):
        label = fold_accents(str(choice[2]))
        if choice[1] in ("", None):
            empty_choices.append(choice)
        elif label == phrase:  # An exact match is listed even after `MAX_MATCH_COUNT` others.
            matches.insert(0, choice)
        elif len(matches) <= MAX_MATCH_COUNT and all(word in label for word in words):
            matches.append(choice)
        if not words and len(matches) > MAX_MATCH_COUNT:
            break
    # Without an empty choice, a browser would select the first match of a single select.
    if isinstance(widget, forms.Select) and not (widget.allow_multiple_selected or empty_choices):
        empty_choices.append((None, "", "---------"))
    listed = {
        str(choice[1]): choice for choice in (*empty_choices, *selected, *matches[:MAX_MATCH_COUNT])
    }
    groups: dict[Any, list[Any]] = {None: []}
    for group, value, label in listed.values():
        groups.setdefault(group, []).append((value, label))
    widget.choices = [*groups.pop(None), *groups.items()]
    widget.format_value = lambda _value: values
    if len(matches) > MAX_MATCH_COUNT:
        status = _("Only the first %(count)s are listed. Search to find others.") % {
            "count": MAX_MATCH_COUNT
        }
    else:
        status = _("Matches: %(count)s") % {"count": len(matches)}
    return {"control": field.as_widget(widget), "status": status}
