"""Pieces that lay out child pieces."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from dddk_django.pieces.base import Container, Piece
from dddk_django.pieces.field_types import Child, Columns, Label, Line


class Card(Container):
    """A framed box."""

    template_name = "dddk_django/pieces/card.html"
    title: Line = ""


class Group(Container):
    """Pieces one under another."""

    template_name = "dddk_django/pieces/group.html"
    title: Line = ""


class Stack(Container):
    """A row that wraps, for buttons or tags, or a tight column."""

    template_name = "dddk_django/pieces/stack.html"
    direction: Literal["row", "column"] = "row"


class Grid(Container):
    """Equal columns."""

    template_name = "dddk_django/pieces/grid.html"
    columns: Columns = 2


class Split(Container):
    """Two pieces side by side, where there is room."""

    template_name = "dddk_django/pieces/split.html"
    children: list[Child] = Field(min_length=2, max_length=2, description="Two pieces, like root.")


class Tabs(Container):
    """Shows one child at a time. Give a label for each child."""

    template_name = "dddk_django/pieces/tabs.html"
    labels: list[Label] = Field(min_length=1, max_length=8)

    @model_validator(mode="after")
    def _validate_label_count(self) -> Self:
        if len(self.labels) != len(self.children):
            raise ValueError("Tabs needs as many labels as children")
        return self

    def get_context(self, context: dict[str, Any]) -> dict[str, Any]:
        tabs = [tab for tab in zip(self.labels, context["children"], strict=True) if tab[1]]
        # Select the first tab with a validation error, which would otherwise be hidden.
        invalid = (index for index, (_, html) in enumerate(tabs) if 'aria-invalid="true"' in html)
        return {**context, "tabs": tabs, "selected": next(invalid, 0)}


class Divider(Piece):
    """A horizontal line."""

    template_name = "dddk_django/pieces/divider.html"
