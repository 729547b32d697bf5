"""A chat template may render only each parameter's `type`, string `enum` and `description`."""

from datetime import date
from enum import Enum, IntEnum
from typing import Annotated, Literal

import pytest
from jsonschema import validate
from pydantic import BaseModel, Field

from dddk_django import TaskAgent, tool
from dddk_django.llm import ToolSpec
from dddk_django.llm.wire.tool_schemas import simplify_tool
from dddk_django.testing import Conversation
from tests.llm.conftest import TOOLS


class Color(Enum):
    RED = "red"
    BLUE = "blue"


class Size(IntEnum):
    SMALL = 10
    LARGE = 20


class Category(BaseModel):
    name: str = Field(description="As in the menu.")
    children: list[Category] = []


class Card(BaseModel):
    method: Literal["card"]
    digits: str


class Voucher(BaseModel):
    method: Literal["voucher"]
    code: int


@tool
def search(
    parent: int | None,
    payment: Annotated[Card | Voucher, Field(discriminator="method")],
    color: Color | None = None,
    size: Size = Size.SMALL,
    categories: list[Category] | None = None,
    since: date | None = None,
    bounds: tuple[int, str] | None = None,
    counts: dict[str, Size] | None = None,
    description: str = "",
):
    """Search."""


def build_simple_tool(tool):
    return simplify_tool(ToolSpec(tool.name, tool.description, tool.parameters))


@pytest.mark.parametrize(
    ("name", "expected_type", "expected_texts"),
    [
        ("parent", ["integer", "null"], ["integer | null"]),
        ("payment", "object", ['{method: "card", digits: string} | {method: "voucher", code: i']),
        ("color", "string", ["red", "blue"]),
        ("size", "integer", ["10 | 20", "default: 10"]),
        ("categories", "array", ["name: string /* As in the menu. */", "children?: Array<"]),
        ("since", "string", ['format: "date"']),
        ("bounds", "array", ["[integer, string]"]),
        ("counts", "object", ["Record<string, 10 | 20>"]),
    ],
)
def test_type_and_description_state_the_whole_parameter(name, expected_type, expected_texts):
    parameter = build_simple_tool(search).parameters["properties"][name]
    assert parameter["type"] == expected_type
    rendered = (
        f"{parameter.get('description')} {expected_type == 'string' and parameter.get('enum')}"
    )
    assert [text for text in expected_texts if text not in rendered] == []


def test_simplified_schema_accepts_valid_arguments_and_has_no_reference_or_union():
    simple = build_simple_tool(search)
    assert not any(keyword in str(simple) for keyword in ("$ref", "$defs", "anyOf", "oneOf"))
    assert "Parameter description:" in simple.description
    arguments = {
        "parent": None,
        "payment": {"method": "voucher", "code": 1},
        "color": "red",
        "categories": [{"name": "a", "children": [{"name": "b"}]}],
        "bounds": [1, "a"],
        "counts": {"a": 10},
    }
    validate(arguments, simple.parameters)
    assert simplify_tool(TOOLS[0]) == TOOLS[0]


def test_piece_catalog_is_in_the_description_and_is_no_longer(db, model):
    model.will_say("Hello.")
    Conversation(TaskAgent(system_prompt="", allow_present=True)).say("Hi")
    [original] = [tool for tool in model.requests[0].tools if tool.name == "present_surface"]
    simple = build_simple_tool(original)
    surface = simple.parameters["properties"]["surface"]
    for piece in original.parameters["properties"]["surface"]["properties"]["root"]["anyOf"]:
        assert f'kind: "{piece["properties"]["kind"]["enum"][0]}"' in surface["description"]
        assert all(name in surface["description"] for name in piece["properties"])
    assert len(str(simple.parameters)) < len(str(original.parameters))


def test_large_bounds_move_to_the_description():
    def save_notes(
        title: Annotated[str, Field(max_length=4_000)],
        tags: Annotated[list[Annotated[str, Field(max_length=4_000)]], Field(max_length=5)],
    ): ...

    title, tags = build_simple_tool(tool(save_notes)).parameters["properties"].values()
    assert "maxLength" not in title | tags["items"]
    assert ("4000" in title["description"], tags["maxItems"]) == (True, 5)
