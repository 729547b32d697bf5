"""Surfaces: trees of pieces, described by a model or the host and rendered on the server."""

from dddk_django.pieces.base import Container, ModelPiece, Option, Piece, Surface
from dddk_django.pieces.catalog import PieceCatalog, get_catalog
from dddk_django.pieces.form_rendering import render_approval, render_form
from dddk_django.pieces.input_parsing import match_option
from dddk_django.pieces.kinds import BUILT_IN_KINDS, DEFAULT_KINDS
from dddk_django.pieces.kinds.choices import Button, ChoiceList, OptionGroup
from dddk_django.pieces.kinds.content import (
    Code,
    Heading,
    Image,
    Link,
    Markdown,
    MediaCard,
    Tag,
    Text,
)
from dddk_django.pieces.kinds.data import Listing, Metric, Table, Timeline
from dddk_django.pieces.kinds.feedback import EmptyState, ErrorState, ProgressBar, Spinner
from dddk_django.pieces.kinds.inputs import (
    Checkbox,
    DatePicker,
    Input,
    NumberField,
    Picker,
    Slider,
    Switch,
    TextArea,
    TextField,
)
from dddk_django.pieces.kinds.layout import Card, Divider, Grid, Group, Split, Stack, Tabs
from dddk_django.pieces.markdown import MarkdownStream, render_markdown
from dddk_django.pieces.resolved_surface import ResolvedSurface, Submission
from dddk_django.pieces.url_validation import ImageSource, LinkTarget

__all__ = [
    "BUILT_IN_KINDS",
    "DEFAULT_KINDS",
    "Button",
    "Card",
    "Checkbox",
    "ChoiceList",
    "Code",
    "Container",
    "DatePicker",
    "Divider",
    "EmptyState",
    "ErrorState",
    "Grid",
    "Group",
    "Heading",
    "Image",
    "ImageSource",
    "Input",
    "Link",
    "LinkTarget",
    "Listing",
    "Markdown",
    "MarkdownStream",
    "MediaCard",
    "Metric",
    "ModelPiece",
    "NumberField",
    "Option",
    "OptionGroup",
    "Picker",
    "Piece",
    "PieceCatalog",
    "ProgressBar",
    "ResolvedSurface",
    "Slider",
    "Spinner",
    "Split",
    "Stack",
    "Submission",
    "Surface",
    "Switch",
    "Table",
    "Tabs",
    "Tag",
    "Text",
    "TextArea",
    "TextField",
    "Timeline",
    "get_catalog",
    "match_option",
    "render_approval",
    "render_form",
    "render_markdown",
]
