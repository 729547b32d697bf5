"""Input pieces, each backed by a Django form field. There is deliberately no password input."""

from datetime import date
from decimal import Decimal
from typing import Any, Literal, Self

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from pydantic import Field, field_validator, model_validator

from dddk_django.pieces.base import Piece
from dddk_django.pieces.field_types import Bind, Label, Line, Number
from dddk_django.pieces.input_parsing import ExactNumberField, LocalDateField, LocalNumberField
from dddk_django.pieces.kinds.choices import Choice, Choices


class Input(Piece):
    """A piece whose value is submitted in `data`. Its template receives the bound `field`."""

    template_name = "dddk_django/pieces/field.html"
    bind: Bind
    label: Label
    help: Line = ""
    required: bool = False

    def get_field(self, **common: Any) -> forms.Field:
        """Return a form field that is passed `common`: `label`, `help_text` and `required`."""
        raise NotImplementedError(f"{type(self).__name__} needs a get_field() method.")

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        minimum, maximum = getattr(self, "min", None), getattr(self, "max", None)
        if minimum is not None and maximum is not None and minimum > maximum:
            raise ValueError("min is greater than max")
        return self


class TextField(Input):
    """One line of text."""

    template_name = "dddk_django/pieces/text_field.html"
    placeholder: Line = ""
    format: Literal["text", "email", "tel"] = "text"
    max_length: int = Field(300, ge=1, le=2_000)

    def get_field(self, **common: Any) -> forms.Field:
        field_class = forms.EmailField if self.format == "email" else forms.CharField
        widget = forms.TextInput({"type": self.format, "placeholder": self.placeholder or False})
        return field_class(max_length=self.max_length, widget=widget, **common)


class MultilineField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        # A browser counts a line break as one character, and may submit it as two.
        return (super().to_python(value) or "").replace("\r\n", "\n")


class TextArea(Input):
    """Several lines of text."""

    template_name = "dddk_django/pieces/text_area.html"
    placeholder: Line = ""
    max_length: int = Field(2_000, ge=1, le=10_000)

    def get_field(self, **common: Any) -> forms.Field:
        widget = forms.Textarea({"rows": 3, "placeholder": self.placeholder or False})
        return MultilineField(max_length=self.max_length, widget=widget, **common)


class NumericInput(Input):
    min: Number | None = None
    max: Number | None = None
    step: Number | None = Field(None, gt=0)

    def get_limits(self) -> dict[str, Any]:
        return {"min_value": self.min, "max_value": self.max, "step_size": self.step}


class NumberField(NumericInput):
    """A number."""

    template_name = "dddk_django/pieces/number_field.html"

    def get_field(self, **common: Any) -> forms.Field:
        # type="number" drops digits of other scripts, and a phone's keypad has no minus sign.
        is_unsigned = self.min is not None and self.min >= 0
        widget = forms.TextInput({"inputmode": "decimal" if is_unsigned else False})
        widget.is_localized = True
        return LocalNumberField(widget=widget, **self.get_limits(), **common)


class Slider(NumericInput):
    """A number in a range, by default 0 to 100."""

    template_name = "dddk_django/pieces/slider.html"
    min: Number = Decimal(0)
    max: Number = Decimal(100)
    step: Number = Field(Decimal(1), gt=0)

    def get_field(self, **common: Any) -> forms.Field:
        widget = forms.NumberInput({"type": "range"})
        return ExactNumberField(widget=widget, initial=self.min, **self.get_limits(), **common)


class Checkbox(Input):
    """A box to tick."""

    template_name = "dddk_django/pieces/checkbox.html"

    def get_field(self, **common: Any) -> forms.Field:
        return forms.BooleanField(**common)


class Switch(Input):
    """On or off."""

    template_name = "dddk_django/pieces/switch.html"

    def get_field(self, **common: Any) -> forms.Field:
        return forms.BooleanField(widget=forms.CheckboxInput({"role": "switch"}), **common)


class Picker(Input):
    """A drop-down list."""

    template_name = "dddk_django/pieces/picker.html"
    options: Choices

    @field_validator("options")
    @classmethod
    def _validate_unique_values(cls, options: list[Any]) -> list[Any]:
        values = [choice.option.value for choice in options if isinstance(choice, Choice)]
        if len(set(values)) < len(values):
            raise ValueError("Two options have the same value")
        return options

    def get_field(self, **common: Any) -> forms.Field:
        choices = [("", "—"), *(choice.option for choice in self.options)]
        return forms.ChoiceField(choices=choices, **common)


class DatePicker(Input):
    """A date, as YYYY-MM-DD."""

    template_name = "dddk_django/pieces/date_picker.html"
    min: date | None = None
    max: date | None = None

    def get_field(self, **common: Any) -> forms.Field:
        attrs = {"min": str(self.min or "") or False, "max": str(self.max or "") or False}
        limits = [(MinValueValidator, self.min), (MaxValueValidator, self.max)]
        validators = [validator(limit) for validator, limit in limits if limit]
        return LocalDateField(widget=forms.DateInput(attrs), validators=validators, **common)
