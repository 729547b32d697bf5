"""Builds a Django form from the JSON Schema of a command's parameters."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from django import forms
from django.core.validators import RegexValidator
from django.utils.formats import localize
from django.utils.html import escape
from django.utils.translation import gettext as _
from pydantic_core import to_json

from dddk_django.pieces.input_parsing import LocalDateField, LocalNumberField
from dddk_django.text import format_value, humanize_name
from dddk_django.tools import InvalidArguments, Tool

type Schema = Mapping[str, Any]
MAX_RADIO_COUNT, MAX_SINGLE_LINE_LENGTH, MAX_DIGITS = 5, 300, 30
_FIELDS_BY_FORMAT: Mapping[Any, type[forms.Field]] = frozendict(
    {"date": LocalDateField, "date-time": forms.DateTimeField, "time": forms.TimeField},
    email=forms.EmailField,
    uuid=forms.UUIDField,
)


def _flatten_schema(source: Any, root: Schema) -> dict[str, Any]:
    """Return `source` with `$ref` resolved and each union reduced to its first non-null member."""
    schema = dict(source) if isinstance(source, Mapping) else {}
    if reference := schema.pop("$ref", None):
        target = root
        for key in reference.split("/")[1:]:
            target = target[key]
        # An enum's title and description document the class, not this argument.
        target = {key: target[key] for key in target if key not in ("title", "description")}
        return _flatten_schema(target | schema, root)
    if members := schema.pop("anyOf", None) or schema.pop("oneOf", None):
        non_null = [member for member in members if member.get("type") != "null"]
        # The schema of a `Decimal` is a union of number and string.
        decimal_flag = {"is_decimal": any(member.get("type") == "string" for member in non_null)}
        return _flatten_schema((non_null or members)[0], root) | decimal_flag | schema
    if isinstance(json_types := schema.get("type"), list):
        schema["type"] = next((name for name in json_types if name != "null"), None)
    if "const" in schema:
        schema["enum"] = [schema["const"]]
    return schema


class _SchemaNumberField(LocalNumberField):
    def __init__(self, schema: Schema, **options: Any) -> None:
        self.is_integer, self.is_decimal = schema["type"] == "integer", schema.get("is_decimal")
        # A phone's numeric keypad has no minus sign.
        is_signed = all(schema.get(key, -1) < 0 for key in ("minimum", "exclusiveMinimum"))
        attrs = {} if is_signed else {"inputmode": "numeric" if self.is_integer else "decimal"}
        for option, key in (("min_value", "minimum"), ("max_value", "maximum")):
            options[option] = Decimal(str(schema[key])) if key in schema else None
        super().__init__(max_digits=MAX_DIGITS, widget=forms.TextInput(attrs), **options)
        if self.initial is not None:
            self.initial = localize(Decimal(str(self.initial)))

    def clean(self, value: Any) -> Any:
        if (number := super().clean(value)) is None:
            return None
        if self.is_integer and number != int(number):
            raise forms.ValidationError(forms.IntegerField.default_error_messages["invalid"])
        return int(number) if self.is_integer else number if self.is_decimal else float(number)


class _LineListField(forms.CharField):
    def __init__(self, item_field: forms.Field, **options: Any) -> None:
        options["help_text"] = f"{options['help_text']} {_('One on each line.')}".strip()
        options["initial"] = "\n".join(str(localize(item)) for item in options["initial"] or ())
        super().__init__(widget=forms.Textarea({"rows": 3}), **options)
        self.item_field = item_field

    def clean(self, value: Any) -> Any:
        lines = super().clean(value).splitlines()
        return [self.item_field.clean(line) for line in lines if line.strip()]


def _build_choice_field(values: list[Any], is_multiple: bool, **options: Any) -> forms.Field:
    values_by_text = {str(value): value for value in values if value is not None}
    choices = [(text, humanize_name(text)) for text in values_by_text]
    options["coerce"] = values_by_text.get
    if is_multiple:
        widget = forms.CheckboxSelectMultiple
        return forms.TypedMultipleChoiceField(choices=choices, widget=widget, **options)
    if len(choices) <= MAX_RADIO_COUNT and (options["required"] or options["initial"] is not None):
        return forms.TypedChoiceField(choices=choices, widget=forms.RadioSelect, **options)
    return forms.TypedChoiceField(choices=[("", "—"), *choices], **options)


def _build_field(schema: Schema, root: Schema, name: str, required: bool) -> forms.Field:
    json_type, item = schema.get("type"), _flatten_schema(schema.get("items"), root)
    options: dict[str, Any] = {
        "label": schema.get("title") or humanize_name(name),
        "help_text": escape(schema.get("description", "")),
        "initial": schema.get("default"),
        "required": required,
    }
    if "enum" in schema or "enum" in item:
        values = schema.get("enum") or item["enum"]
        return _build_choice_field(values, json_type == "array", **options)
    if json_type == "boolean":
        is_nullable = not required and options["initial"] is None
        options["required"] = False
        return (forms.NullBooleanField if is_nullable else forms.BooleanField)(**options)
    if json_type in ("integer", "number"):
        return _SchemaNumberField(schema, **options)
    if json_type == "array" and "items" in schema and item.get("type") not in ("array", "object"):
        return _LineListField(_build_field(item, root, name, required=True), **options)
    if json_type in ("array", "object"):
        return forms.JSONField(widget=forms.Textarea({"rows": 3}), **options)
    if field_class := _FIELDS_BY_FORMAT.get(schema.get("format")):
        return field_class(**options)
    if schema.get("maxLength", 0) > MAX_SINGLE_LINE_LENGTH:
        options["widget"] = forms.Textarea({"rows": 3})
    if "pattern" in schema and r"\p" not in schema["pattern"]:  # Python's `re` has no \p{...}.
        options["validators"] = [RegexValidator(schema["pattern"])]
    options |= {"min_length": schema.get("minLength"), "max_length": schema.get("maxLength")}
    return forms.CharField(**options)


class ArgumentsForm(forms.Form):
    arguments: str
    """The JSON arguments, set by `clean`. Empty fields are omitted, so their defaults apply."""

    def __init__(self, tool: Tool, data: Any = None) -> None:
        super().__init__(data, auto_id="argument-%s")
        self.tool, root = tool, tool.command_parameters
        for name, schema in root.get("properties", {}).items():
            required = name in root.get("required", ())
            self.fields[name] = _build_field(_flatten_schema(schema, root), root, name, required)

    def _get_entered_values(self) -> dict[str, Any]:
        """Return the non-empty values, and each empty list that overrides a non-empty default."""
        return {
            name: value
            for name, value in self.cleaned_data.items()
            if value not in (None, "") and (value != [] or self.fields[name].initial)
        }

    def clean(self) -> None:
        if self.errors:
            return
        self.arguments = to_json(self._get_entered_values()).decode()
        try:
            self.tool.parse_arguments(self.arguments)
        except InvalidArguments as error:
            for path, message in error.problems:
                self.add_error(path[0] if path and path[0] in self.fields else None, message)

    def get_summary(self) -> str:
        """Return the command's title and arguments as the text of a visitor's message."""
        values = self._get_entered_values()
        lines = [f"{self[name].label}: {format_value(value)}" for name, value in values.items()]
        return "\n".join([self.tool.title, *lines])
