"""Form input reaches a command's handler with the same types as a model's JSON arguments."""

import datetime as dt
import enum
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from django.http import QueryDict
from django.utils import timezone, translation
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from dddk_django import Tool, tool
from dddk_django.palette.arguments_form import ArgumentsForm
from dddk_django.pieces import render_form


class Grind(enum.Enum):
    FINE = 1
    COARSE = 2


class Address(BaseModel):
    city: str


def build_command(annotation, *default):
    def handle_command(value): ...

    handle_command.__annotations__, handle_command.__defaults__ = (
        {"value": annotation},
        default or None,
    )
    return tool(handle_command, command=True)


def submit_value(command, *inputs):
    """Return the parsed `value` argument, or the first error of its form field."""
    form_data = QueryDict(mutable=True)
    form_data.setlist("value", list(inputs))
    form = ArgumentsForm(command, form_data)
    assert 'name="value"' in render_form(form)
    return (
        command.parse_arguments(form.arguments)["value"]
        if form.is_valid()
        else form.errors["value"][0]
    )


@pytest.mark.parametrize(
    ("command", "inputs", "expected"),
    [
        (build_command(int), ["1,200"], 1200),
        (build_command(int), ["٣"], 3),
        (build_command(int), ["1.5"], "Enter a whole number."),
        (build_command(int, 4), [""], 4),
        (build_command(int, 4), ["0"], 0),
        (build_command(float), ["-0.5"], -0.5),
        (build_command(Decimal), ["0.10"], Decimal("0.10")),
        (build_command(Annotated[int, Field(gt=0)]), ["0"], "Input should be greater than 0"),
        (build_command(bool, True), [], False),
        (build_command(bool), ["on"], True),
        (build_command(bool | None, None), ["unknown"], None),
        (build_command(Grind), ["2"], Grind.COARSE),
        (build_command(Grind | None, None), [""], None),
        (build_command(list[Literal["a", "b"]], ["a"]), [], []),
        (build_command(list[Literal["a", "b"]]), ["a", "b"], ["a", "b"]),
        (build_command(list[int]), ["1\r\n\r\n 2"], [1, 2]),
        (build_command(list[str] | None, None), [""], None),
        (build_command(dt.date | None, None), ["3/1/2027"], dt.date(2027, 3, 1)),
        (build_command(dt.time), ["09:30"], dt.time(9, 30)),
        (build_command(Address), ['{"city": "Oslo"}'], Address(city="Oslo")),
        (build_command(Address), ['{"town": "Oslo"}'], "Field required"),
        (build_command(Annotated[str, Field(pattern="^g[0-9]$")]), ["x"], "Enter a valid value."),
        (build_command(str), [" "], "This field is required."),
    ],
)
def test_form_field_parses_each_annotation_type(command, inputs, expected):
    assert submit_value(command, *inputs) == expected


def test_datetime_is_parsed_in_the_active_time_zone():
    with timezone.override("Asia/Tokyo"):
        parsed_datetime = submit_value(build_command(dt.datetime), "2027-03-01T09:00")
    assert parsed_datetime == dt.datetime(2027, 3, 1, tzinfo=dt.UTC)


def test_json_schema_parameters_produce_a_form():
    value = {"type": ["number", "null"], "minimum": 1, "description": "<b>Kilos</b>"}
    parameters = {"type": "object", "properties": {"value": value}}
    command = Tool(name="weigh", parameters=parameters, handler=lambda value: None)
    assert submit_value(command, "1.5") == 1.5
    assert "&lt;b&gt;Kilos" in render_form(ArgumentsForm(command))


@given(
    st.decimals(-(10**7), 10**7, places=3), st.sampled_from(["en", "de", "fr", "hi", "ar", "de-ch"])
)
def test_localized_decimal_default_round_trips(number, language):
    command = build_command(Decimal, number)
    with translation.override(language):
        assert submit_value(command, ArgumentsForm(command)["value"].value()) == number
