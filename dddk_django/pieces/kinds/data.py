"""Pieces that display records and numbers."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dddk_django.pieces.base import BaseSchema, Piece, allow_shorthand
from dddk_django.pieces.field_types import Label, Line, Paragraph, Tone


class Entry(BaseSchema):
    title: Label
    description: Paragraph = ""
    meta: Line = ""


class Listing(Piece):
    """A list to read, not to pick from."""

    template_name = "dddk_django/pieces/listing.html"
    items: list[Annotated[Entry, allow_shorthand("title")]] = Field(max_length=100)
    ordered: bool = False


class Table(Piece):
    """Rows of text under column headings."""

    template_name = "dddk_django/pieces/table.html"
    columns: list[Line] = Field(min_length=1, max_length=12)
    rows: list[list[Line]] = Field(max_length=100)
    caption: Line = ""

    @model_validator(mode="after")
    def _validate_row_lengths(self) -> Self:
        column_count = len(self.columns)
        for index, row in enumerate(self.rows):
            if len(row) != column_count:
                raise ValueError(f"rows[{index}] has {len(row)} cells for {column_count} columns")
        return self


class Metric(Piece):
    """One headline figure."""

    template_name = "dddk_django/pieces/metric.html"
    label: Label
    value: Label
    change: Line = ""
    tone: Tone = "neutral"


class Step(BaseSchema):
    title: Label
    description: Paragraph = ""
    time: Line = ""
    status: Literal["done", "current", "upcoming"] = "done"


class Timeline(Piece):
    """Events in order."""

    template_name = "dddk_django/pieces/timeline.html"
    items: list[Annotated[Step, allow_shorthand("title")]] = Field(max_length=100)
