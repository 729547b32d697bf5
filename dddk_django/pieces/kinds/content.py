"""Pieces that display text and images."""

from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from dddk_django.pieces.base import BaseSchema, Piece
from dddk_django.pieces.field_types import Document, Label, Line, Paragraph, Tone
from dddk_django.pieces.markdown import render_markdown
from dddk_django.pieces.url_validation import ImageSource, LinkTarget, build_link_attributes


class Heading(Piece):
    """A title, or the question asked."""

    template_name = "dddk_django/pieces/heading.html"
    text: Label
    level: int = Field(2, ge=1, le=6)

    def get_label(self) -> str:
        return self.text


class Text(Piece):
    """Plain text."""

    template_name = "dddk_django/pieces/text.html"
    text: Document
    muted: bool = False


class Markdown(Piece):
    """Formatted text. No HTML or images."""

    template_name = "dddk_django/pieces/markdown.html"
    text: Document
    allowed_links: SkipJsonSchema[list[str] | None] = None  # Set by `present_surface`.

    def get_context(self, context: dict[str, Any]) -> dict[str, Any]:
        return {**context, "html": render_markdown(self.text, self.allowed_links)}


class Code(Piece):
    """Monospaced text, kept as written."""

    template_name = "dddk_django/pieces/code.html"
    text: Document
    language: Line = ""


class Image(Piece):
    """A picture from this site."""

    template_name = "dddk_django/pieces/image.html"
    src: ImageSource
    alt: Line
    caption: Line = ""


class Tag(Piece):
    """A short badge."""

    template_name = "dddk_django/pieces/tag.html"
    text: Label
    tone: Tone = "neutral"


class Link(Piece):
    """A link to a page."""

    template_name = "dddk_django/pieces/link.html"
    text: Label
    href: LinkTarget
    allowed_links: SkipJsonSchema[list[str] | None] = None  # Set by `present_surface`.

    def get_context(self, context: dict[str, Any]) -> dict[str, Any]:
        return {**context, "attributes": build_link_attributes(self.href, self.allowed_links)}


class Picture(BaseSchema):
    src: ImageSource
    alt: Line = ""


class MediaCard(Piece):
    """A thing with a picture and a few facts."""

    template_name = "dddk_django/pieces/media_card.html"
    title: Label
    description: Paragraph = ""
    meta: list[Line] = Field([], max_length=6)
    image: Picture | None = None
