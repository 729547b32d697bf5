"""Rendering of a validated surface, and validation of the visitor's submission."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import count
from typing import Any

from django.conf import settings
from django.forms import Form
from django.utils import translation
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext

from dddk_django.context import AgentContext
from dddk_django.errors import InvalidAnswer, SurfaceError
from dddk_django.pieces.base import Container, ModelPiece, Option, Piece
from dddk_django.pieces.form_rendering import get_field_context, summarize_form
from dddk_django.pieces.input_form import InputForm, clean_initial_values
from dddk_django.pieces.kinds.choices import ChoiceList, OptionGroup
from dddk_django.pieces.kinds.content import Heading
from dddk_django.pieces.kinds.inputs import Input
from dddk_django.pieces.surface_parser import KindRegistry, PieceNode, SurfaceParser, format_value
from dddk_django.templating import get_template, render_template, render_to_string

_CSRF_INPUT = re.compile(r'<input type="hidden" name="csrfmiddlewaretoken" value="\w*">')


@dataclass(frozen=True, slots=True)
class Submission:
    value: str | None  # None if the surface has inputs and no options.
    label: str
    data: dict[str, Any] | None  # JSON values by `bind`, or None if the surface has no inputs.
    summary: str = field(default="", compare=False)  # The inputs as the visitor reads them.


class ResolvedSurface:
    """The result of `PieceCatalog.resolve`. `render` and `clean` may query the database."""

    def __init__(
        self, catalog: KindRegistry, surface: Any, ctx: AgentContext, *, lenient: bool
    ) -> None:
        self._catalog, self._ctx = catalog, ctx
        self._root, data = SurfaceParser(catalog).parse_surface(surface)
        self._nodes = nodes = list(self._root.iter_nodes())
        _check_unique("bind", ((node, getattr(node.piece, "bind", None)) for node in nodes))
        self._inputs = [node.piece for node in nodes if isinstance(node.piece, Input)]
        self._initial = clean_initial_values(self._inputs, data)
        # A lenient surface is resolved for one submission, so its instances are current.
        self.has_instances = _fetch_instances(nodes, ctx, lenient)
        self._needs_refetch = self.has_instances and not lenient
        node_options = [
            (node, option)
            for node in nodes
            if not node.is_missing
            for option in ([node.option] if node.option else node.piece.get_options())
        ]
        self.options: list[Option] = [option for _, option in node_options]
        self.has_inputs = bool(self._inputs)
        self.is_interactive = self.has_inputs or bool(self.options)
        has_options = bool(self.options) or any(node.is_option for node in nodes)
        self._has_submit_button = self.has_inputs and not has_options
        self.json: dict[str, Any] = {"root": self._root.json}
        if self._initial:
            self.json["data"] = self._initial
        if not lenient:
            _check_unique("value", ((node, option.value) for node, option in node_options))
            # With shorthand expanded, the stored JSON must still be within the size limits.
            SurfaceParser(catalog).normalize_value(self.json)

    @cached_property
    def question(self) -> str:
        """The label of the first choice piece, else heading or container, else input."""
        for piece_classes in (OptionGroup | ChoiceList, Heading | Container, Input):
            for node in self._nodes:
                if isinstance(node.piece, piece_classes) and (label := node.piece.get_label()):
                    return label
        return ""

    def serialize_options(self) -> list[dict[str, str]]:
        """Add `default_label` if an instance's name is translated, for one total in reports."""
        with translation.override(settings.LANGUAGE_CODE):
            labels = {node.option: str(node.instance) for node in self._nodes if node.option}
        items = [option._asdict() for option in self.options]
        for option, item in zip(self.options, items, strict=True):
            if labels.get(option, option.label) != option.label:
                item["default_label"] = labels[option]
        return items

    def render(self, prefix: str) -> SafeString:
        """Return the HTML. `prefix` makes its element ids unique in the page."""
        return self._render_tree(prefix, InputForm(self._inputs, self._initial, prefix))

    def clean(
        self,
        prefix: str,
        value: str | None,
        fields: Mapping[str, list[str]] | None = None,
        data: Mapping[str, Any] | None = None,
    ) -> Submission:
        """Validate the option `value` and the inputs, or raise `InvalidAnswer`.

        `fields` is a browser's form data. `data` overrides the initial values by `bind`.
        """
        if self._needs_refetch:
            current = ResolvedSurface(self._catalog, self.json, self._ctx, lenient=True)
            return current.clean(prefix, value, fields, data)
        form = InputForm(self._inputs, self._initial, prefix)
        form.bind_values(fields, data)
        selected = next((option for option in self.options if option.value == value), None)
        if selected is None and not (self._has_submit_button and value in (None, "")):
            message = gettext("That option is not available. Please choose another.")
        elif not form.is_valid():
            message = gettext("Please correct the marked fields.")
        else:
            value, label = selected or (None, "")
            json_data = form.get_json_data() if self.has_inputs else None
            return Submission(value, label, json_data, summarize_form(form))
        raise InvalidAnswer(message, html=self._render_tree(prefix, form))

    def _render_tree(self, prefix: str, form: Form) -> SafeString:
        id_counter, load_template = count(), cache(get_template)

        def render_node(node: PieceNode) -> Any:
            if node.is_missing:
                return ""
            piece = node.piece
            children = [render_node(child) for child in node.children]
            if isinstance(piece, OptionGroup):
                children = list(filter(None, children))
            context = {
                "piece": piece,
                "id": f"{prefix}-{next(id_counter)}",
                "ctx": self._ctx,
                "request": self._ctx.request,
                "csrf_token": "",  # The HTML is stored, and staff can read it.
                "object": node.instance,
                "pickable": node.is_option,
                "children": children,
            }
            if isinstance(piece, Input):
                context |= get_field_context(form[piece.bind])
            template = load_template(piece.template_name)
            html = _render_piece(piece, template, piece.get_context(context), self._ctx.request)
            if node.is_option:
                return {"html": html, "option": node.option}
            if isinstance(piece, ModelPiece) or type(piece) is self._catalog.card_class:
                return format_html('<div class="tile">{}</div>', html)
            return html

        context = {"html": render_node(self._root), "submit": self._has_submit_button}
        return render_to_string("dddk_django/pieces/surface.html", context)


def _render_piece(piece: Piece, template: Any, context: dict[str, Any], request: Any) -> SafeString:
    # Context processors run for each template, and the built-in kinds need none.
    if request is None or type(piece).__module__.startswith("dddk_django."):
        return render_template(template, context)
    # Django's Jinja2 backend replaces the context's `csrf_token` with the visitor's.
    return SafeString(_CSRF_INPUT.sub("", render_template(template, context, request)))


def _check_unique(field_name: str, node_values: Iterable[tuple[PieceNode, str | None]]) -> None:
    paths: dict[str, str] = {}
    for node, value in node_values:
        if value in paths:
            raise SurfaceError(
                f"{node.path}: The {field_name} {format_value(value)} is a duplicate."
                f" {paths[value]} has it already."
            )
        if value is not None:
            paths[value] = node.path


def _fetch_instances(nodes: list[PieceNode], ctx: AgentContext, lenient: bool) -> bool:
    """Set `instance` on `ModelPiece` nodes, with one query per class. Return True if any exist."""
    nodes_by_class: dict[type[ModelPiece], list[PieceNode]] = defaultdict(list)
    for node in nodes:
        if isinstance(node.piece, ModelPiece):
            nodes_by_class[type(node.piece)].append(node)
    errors = []
    for piece_class, class_nodes in nodes_by_class.items():
        field_name = piece_class.get_lookup_field()
        keys = [getattr(node.piece, field_name) for node in class_nodes]
        instances = piece_class.fetch_objects(keys, ctx)
        for node, key, instance in zip(class_nodes, keys, instances, strict=True):
            node.instance, node.is_missing = instance, instance is None
            if node.is_missing:
                message = f"Nothing available has the {field_name} {format_value(str(key))}."
                errors.append(f"{node.path}.{field_name}: {message}")
            elif node.is_option:
                node.option = Option(str(instance.dddk_key), str(instance))
    if errors and not lenient:
        raise SurfaceError("\n".join(errors[:12]))
    return bool(nodes_by_class)
