"""The Django form that validates all inputs of a surface."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict
from django.utils.html import escape
from django.utils.translation import gettext
from pydantic_core import to_jsonable_python

from dddk_django.errors import InvalidAnswer, SurfaceError
from dddk_django.pieces.kinds.inputs import Input
from dddk_django.pieces.surface_parser import format_value
from dddk_django.text import make_storable


class InputForm(forms.Form):
    # An input named "id" or "elements" would shadow that DOM property of its <form>.
    prefix = "bind"

    def __init__(self, inputs: list[Input], initial: dict[str, Any], id_prefix: str) -> None:
        super().__init__(auto_id=f"{id_prefix}-%s", initial=initial, label_suffix="")
        for piece in inputs:
            self.fields[piece.bind] = piece.get_field(  # Django does not escape help_text.
                label=piece.label, help_text=escape(piece.help), required=piece.required
            )

    def bind_values(
        self, form_data: Mapping[str, list[str]] | None, data: Mapping[str, Any] | None
    ) -> None:
        """Bind the form to a browser's `form_data`, or to `data` merged over the initial values."""
        self.is_bound = True
        if form_data is not None and data is None:
            self.data = MultiValueDict[str, str]()
            for bind in self.fields:  # A page that renders the surface itself omits the prefix.
                if values := form_data.get(self.add_prefix(bind)) or form_data.get(bind):
                    self.data.setlist(self.add_prefix(bind), make_storable(values))
            return
        if unknown_binds := (data or {}).keys() - self.fields.keys():
            names = ", ".join(sorted(map(format_value, unknown_binds)))
            raise InvalidAnswer(gettext("There is no field named %(names)s.") % {"names": names})
        merged = {**self.initial, **(data or {})}
        self.data = {
            self.add_prefix(bind): make_storable(merged.get(bind, field.initial))
            for bind, field in self.fields.items()
        }

    def get_json_data(self) -> dict[str, Any]:
        return {bind: _convert_to_json(value) for bind, value in self.cleaned_data.items()}


def clean_initial_values(inputs: list[Input], data: dict[str, Any]) -> dict[str, Any]:
    """Return the non-empty values of `data` for `inputs` as JSON, or raise `SurfaceError`."""
    initial = {}
    for piece in inputs:
        if (value := data.get(piece.bind)) in (None, ""):
            continue
        field = piece.get_field(required=False)
        allows_multiple = getattr(field.widget, "allow_multiple_selected", False)
        try:
            if isinstance(value, dict | list) and not allows_multiple:
                raise forms.ValidationError("Give one value.")
            if isinstance(field, forms.DecimalField):  # JSON numbers are not localized.
                value = forms.DecimalField().clean(value)
            initial[piece.bind] = _convert_to_json(field.clean(value))
        except forms.ValidationError as error:
            reason = " ".join(error.messages)[:300]
            raise SurfaceError(f"data.{piece.bind}: {reason} Got {format_value(value)}.") from None
    return initial


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return to_jsonable_python(value, fallback=str)
