"""Parses a surface into a validated tree of pieces. Error messages are returned to the model."""

import reprlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from django.utils.functional import Promise
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, from_json

from dddk_django.errors import SurfaceError
from dddk_django.pieces.base import Container, ModelPiece, Option, Piece, Surface
from dddk_django.pieces.kinds.choices import OptionGroup, Selectable
from dddk_django.text import make_storable

MAX_NODES = 200
MAX_LEVELS = 8
MAX_CHARACTERS = 100_000
MAX_VALUES = 10_000
# Each level of pieces is an object in a list, and the last level may contain nested records.
_MAX_JSON_DEPTH = 2 * MAX_LEVELS + 8
_DEPTH_ERROR = f"A surface may be at most {MAX_LEVELS} levels deep."

format_value = reprlib.Repr(maxstring=80, maxlevel=2).repr


class KindRegistry(Protocol):
    """The members of `PieceCatalog` that parsing and rendering use."""

    @property
    def names(self) -> list[str]: ...
    @property
    def card_class(self) -> type[Piece]: ...
    def get(self, name: str) -> type[Piece]: ...
    def get_name(self, piece: type[Piece]) -> str: ...


@dataclass(slots=True)
class PieceNode:
    piece: Piece
    path: str
    json: dict[str, Any]
    children: list[PieceNode] = field(default_factory=list)
    is_option: bool = False  # The parent is an OptionGroup.
    option: Option | None = None
    instance: Any = None
    is_missing: bool = False  # The ModelPiece's instance is not in its queryset.

    def iter_nodes(self) -> Iterator[PieceNode]:
        yield self
        for child in self.children:
            yield from child.iter_nodes()


@dataclass(slots=True)
class SurfaceParser:
    """Parses one surface and enforces the size limits."""

    catalog: KindRegistry
    node_count: int = 0
    character_count: int = 0
    value_count: int = 0

    def parse_surface(self, source: Any) -> tuple[PieceNode, dict[str, Any]]:
        """Return the root node and the `data` of `source`."""
        if isinstance(source, Surface):
            source = {"root": source.root, "data": source.data}
        surface = self.normalize_value(source)
        if isinstance(surface, str):  # Small models encode a nested argument as a JSON string.
            try:
                decoded = _require_object(from_json(surface), "surface")
                return SurfaceParser(self.catalog).parse_surface(decoded)
            except ValueError as error:
                raise SurfaceError(f"surface: This is not JSON ({error}).") from None
        if "kind" in _require_object(surface, "surface"):
            surface = {"root": surface}
        if "root" not in surface or surface.keys() - {"root", "data"}:
            keys = format_value(list(surface))
            raise SurfaceError(f"surface: Give root and, if needed, data. Got {keys}.")
        data = _require_object(surface.get("data") or {}, "data")
        return self._parse_node(surface["root"], "root", 1), data

    def normalize_value(self, value: Any, depth: int = 0) -> Any:
        """Copy `value` into dicts, lists and evaluated strings. This first pass bounds the size."""
        self.value_count += 1
        if self.value_count > MAX_VALUES:
            raise SurfaceError(
                f"A surface may hold at most {MAX_NODES} pieces and {MAX_VALUES:,} values."
            )
        if isinstance(value, str | Promise):
            text = str(value)
            self.character_count += len(text)
            if self.character_count > MAX_CHARACTERS:
                raise SurfaceError(f"A surface may hold at most {MAX_CHARACTERS:,} characters.")
            return make_storable(text)
        if depth > _MAX_JSON_DEPTH:
            raise SurfaceError(_DEPTH_ERROR)
        if isinstance(value, BaseModel):
            value = self._get_assigned_fields(value)
        if isinstance(value, dict):
            return {
                self.normalize_value(str(key), depth): self.normalize_value(item, depth + 1)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.normalize_value(item, depth + 1) for item in value]
        if isinstance(value, int) and value.bit_length() > 256:
            raise SurfaceError("A surface holds a number that is too large.")
        return value

    def _get_assigned_fields(self, model: BaseModel) -> dict[str, Any]:
        fields = {
            info.alias or name: getattr(model, name)
            for name, info in type(model).model_fields.items()
            if name in model.model_fields_set
        }
        if isinstance(model, Piece):
            fields["kind"] = self.catalog.get_name(type(model))
        return fields

    def _parse_node(self, source: Any, path: str, level: int, is_option: bool = False) -> PieceNode:
        self.node_count += 1
        if self.node_count > MAX_NODES:
            raise SurfaceError(f"{path}: A surface may hold at most {MAX_NODES} pieces.")
        if level > MAX_LEVELS:
            raise SurfaceError(f"{path}: {_DEPTH_ERROR}")
        fields = _require_object(source, path)
        name, option_value = fields.pop("kind", None), fields.get("value")
        piece_class = self._get_piece_class(name, path, is_option)
        if is_option and "value" not in piece_class.model_fields:
            fields.pop("value", None)
        piece = _validate_fields(piece_class, fields, path)
        is_group = isinstance(piece, OptionGroup)
        child_field = "options" if is_group else "children"
        has_children = is_group or isinstance(piece, Container)
        exclude = {child_field} if has_children else None
        json = piece.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=exclude)
        node = PieceNode(piece, path, {"kind": name, **json} if name else json, is_option=is_option)
        if has_children:
            node.children = [
                self._parse_node(child, f"{path}.{child_field}[{index}]", level + 1, is_group)
                for index, child in enumerate(getattr(piece, child_field))
            ]
            node.json[child_field] = [child.json for child in node.children]
        if is_option:
            _set_option(node, option_value)
        return node

    def _get_piece_class(self, name: Any, path: str, is_option: bool) -> type[Piece]:
        if is_option and name in (None, "MediaCard"):
            return self.catalog.card_class
        if name is None:
            raise SurfaceError(f"{path}.kind: Give one of {', '.join(self.catalog.names)}.")
        try:
            piece_class = self.catalog.get(name)
        except SurfaceError as error:
            raise SurfaceError(f"{path}.kind: {error}") from None
        if is_option and not issubclass(piece_class, ModelPiece):
            raise SurfaceError(f"{path}.kind: A {name} cannot be an option. Leave kind out.")
        return piece_class


def _set_option(node: PieceNode, value: Any) -> None:
    if isinstance(node.piece, ModelPiece):  # Its option is set when its instance is fetched.
        lookup_field = node.piece.get_lookup_field()
        if value is not None and str(value) != str(getattr(node.piece, lookup_field)):
            raise SurfaceError(f"{node.path}.value: Leave it out. The value is the {lookup_field}.")
        return
    fields = {"label": node.piece.get_label() or value, "value": value}
    node.option = _validate_fields(Selectable, fields, node.path).option
    node.json.setdefault("value", node.option.value)


def _require_object(value: Any, path: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise SurfaceError(f"{path}: This must be an object. Got {format_value(value)}.")
    return value


def _validate_fields[T: BaseModel](schema: type[T], fields: dict[str, Any], path: str) -> T:
    declared = schema.model_fields
    fields = {  # Models send null for an optional field that they mean to omit.
        name: value
        for name, value in fields.items()
        if value is not None or (name in declared and declared[name].is_required())
    }
    try:
        return schema.model_validate(fields, context={})
    except ValidationError as exception:
        errors = exception.errors(include_url=False)
        lines = [_format_error(error, path) for error in errors[:6]]
        if any(error["type"] == "extra_forbidden" and len(error["loc"]) == 1 for error in errors):
            lines.append(f"The fields of {path} are: {', '.join(declared) or 'none'}.")
        raise SurfaceError("\n".join(lines)) from None


def _format_error(error: ErrorDetails, path: str) -> str:
    path += "".join(f"[{key}]" if isinstance(key, int) else f".{key[:60]}" for key in error["loc"])
    if error["type"] == "extra_forbidden":
        return f"{path}: There is no such field."
    message, value = f"{path}: {error['msg'].removeprefix('Value error, ')}.", error["input"]
    return message if isinstance(value, dict | list) else f"{message} Got {format_value(value)}."
