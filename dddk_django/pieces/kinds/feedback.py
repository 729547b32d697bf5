"""Pieces that display progress and status."""

from pydantic import Field

from dddk_django.pieces.base import Piece
from dddk_django.pieces.field_types import Label, Line, Paragraph


class Spinner(Piece):
    """Something is under way."""

    template_name = "dddk_django/pieces/spinner.html"
    label: Line = ""


class ProgressBar(Piece):
    """How far along something is."""

    template_name = "dddk_django/pieces/progress_bar.html"
    label: Label
    value: float = Field(ge=0, le=100, description="Percent.")


class EmptyState(Piece):
    """There is nothing to show."""

    template_name = "dddk_django/pieces/empty_state.html"
    title: Label
    description: Paragraph = ""


class ErrorState(Piece):
    """Something went wrong."""

    template_name = "dddk_django/pieces/error_state.html"
    title: Label
    description: Paragraph = ""
