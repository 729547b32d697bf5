"""Pieces with options for the visitor to select."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field

from dddk_django.pieces.base import BaseSchema, Option, Piece, allow_shorthand
from dddk_django.pieces.field_types import Bind, Columns, Label, Line, Paragraph, Value


class OptionGroup(Piece):
    """Cards to pick one of."""

    template_name = "dddk_django/pieces/option_group.html"
    label: Line = Field("", description="The question.")
    options: list[Any] = Field(min_length=1)
    layout: Literal["row", "column"] = "row"
    columns: Columns | None = None
    bind: Bind | None = None

    def get_context(self, context: dict[str, Any]) -> dict[str, Any]:
        count = len(context["children"])
        return {**context, "columns": self.columns or (2 if count in (2, 4) else min(count, 3))}


class Selectable(BaseSchema):
    label: Label
    value: Value = Field("", description="Default: the label.")

    @property
    def option(self) -> Option:
        return Option(self.value or " ".join(self.label.split()), self.label)


class Choice(Selectable):
    description: Paragraph = ""


Choices = Annotated[
    list[Annotated[Choice, allow_shorthand("label")]], Field(min_length=1, max_length=100)
]


class ChoiceList(Piece):
    """Lines of text to pick one of."""

    template_name = "dddk_django/pieces/choice_list.html"
    label: Line = Field("", description="The question.")
    options: Choices
    bind: Bind | None = None

    def get_options(self) -> Iterable[Option]:
        return [choice.option for choice in self.options]


class Button(Selectable, Piece):
    """Answers with its value, and sends the inputs."""

    template_name = "dddk_django/pieces/button.html"
    variant: Literal["primary", "secondary", "danger"] = "secondary"

    def get_options(self) -> Iterable[Option]:
        return [self.option]
