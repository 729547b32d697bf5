"""The JSON Schema of a surface. It is sent in every model call, so it is kept small."""

from functools import cache
from typing import Any

from dddk_django.pieces.base import ModelPiece, Piece
from dddk_django.pieces.kinds.choices import OptionGroup

type JsonSchema = dict[str, Any]
# A model rarely exceeds the limits, and the validation error states them when it does.
_LIMIT_KEYWORDS = frozenset({"minLength", "maxLength", "minItems", "maxItems", "gt"})
_OMITTED_KEYWORDS = _LIMIT_KEYWORDS | {"title", "default", "discriminator", "$defs"}


@cache
def build_surface_schema(
    kinds: tuple[tuple[str, type[Piece]], ...], card_class: type[Piece]
) -> JsonSchema:
    """Return the schema for `(name, class)` pairs. `card_class` is the default option class."""
    # More providers support `enum` than `const`.
    schemas = {name: _build_piece_schema(piece, "kind", enum=[name]) for name, piece in kinds}
    card_tag = None if issubclass(card_class, ModelPiece) else "value"
    options = [_build_piece_schema(card_class, card_tag)]
    for name, piece in kinds:
        if issubclass(piece, ModelPiece) and piece is not card_class:
            options.append(schemas[name])
    for name, piece in kinds:
        if issubclass(piece, OptionGroup):
            schemas[name]["properties"]["options"]["items"] = _build_union(options)
    data = {"type": "object", "description": "First values of inputs, by bind."}
    root = _build_union(list(schemas.values()))
    if len(schemas) > 1:
        root["description"] = "One piece. To show several, use a kind that has children."
    properties = {"root": root, "data": data}
    return {"type": "object", "properties": properties, "required": ["root"]}


def _build_union(schemas: list[JsonSchema]) -> JsonSchema:
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _build_piece_schema(piece: type[Piece], tag: str | None, **constraints: Any) -> JsonSchema:
    """Return the schema of `piece`, with a required string property `tag` first, unless None."""
    schema = piece.model_json_schema()
    schema = _flatten_schema(schema, schema.get("$defs", {}))
    if tag is not None:
        schema["properties"].pop(tag, None)
        schema["properties"] = {tag: {"type": "string", **constraints}, **schema["properties"]}
        schema["required"] = [tag, *(name for name in schema.get("required", []) if name != tag)]
    return schema


def _flatten_schema(schema: JsonSchema, definitions: JsonSchema, *ancestors: str) -> JsonSchema:
    """Inline each `$ref`. A recursive one, already in `ancestors`, becomes a plain object."""
    if reference := schema.get("$ref"):
        if reference in ancestors:
            return {"type": "object"}
        siblings = {key: value for key, value in schema.items() if key != "$ref"}
        inlined = definitions[reference.rpartition("/")[2]] | siblings
        return _flatten_schema(inlined, definitions, *ancestors, reference)

    def flatten_child(child: JsonSchema) -> JsonSchema:
        return _flatten_schema(child, definitions, *ancestors)

    result: JsonSchema = {}
    for key, value in schema.items():
        if key in _OMITTED_KEYWORDS or (key == "additionalProperties" and value is False):
            continue
        if key == "properties":
            result[key] = {name: flatten_child(field) for name, field in value.items()}
        elif key in ("anyOf", "oneOf"):
            members = [flatten_child(item) for item in value if item != {"type": "null"}]
            result |= _build_union(members)
        elif key in ("allOf", "prefixItems"):
            result[key] = [flatten_child(item) for item in value]
        elif key == "const":
            result["enum"] = [value]
        else:
            result[key] = flatten_child(value) if isinstance(value, dict) else value
    return result
