"""Converts an output schema to the subset that servers enforce in strict mode."""

from collections.abc import Iterator, Mapping
from typing import Any

type Schema = Mapping[str, Any]
_NAMED_CHILDREN = ("properties", "$defs")
_LISTED_CHILDREN = ("anyOf", "oneOf", "allOf", "prefixItems")
_TYPE_KEYWORDS = {"type", "$ref", "enum", "const", *_LISTED_CHILDREN}


def is_closed_object(schema: Schema) -> bool:
    """Return False if strict mode would exclude valid values, such as the keys of a dict."""
    return schema.get("type") == "object" and all(map(_is_closed, _walk_schema(schema)))


def _is_closed(node: Any) -> bool:
    if not isinstance(node, Mapping) or not node.keys() & _TYPE_KEYWORDS:
        return False
    has_fixed_keys = "properties" in node and not node.get("additionalProperties")
    return has_fixed_keys or node.get("type") != "object"


def _walk_schema(node: Any) -> Iterator[Any]:
    yield node
    if isinstance(node, Mapping):
        children = [*node.get(key, {}).values() for key in _NAMED_CHILDREN]
        children += [*node.get(key, ()) for key in _LISTED_CHILDREN]
        for child in children + ([node["items"]] if "items" in node else []):
            yield from _walk_schema(child)


def make_strict(schema: Schema) -> dict[str, Any]:
    """Return `schema` with every object closed and every property required."""
    if "$ref" in schema:  # Strict mode allows no keyword beside it.
        return {"$ref": schema["$ref"]}
    strict: dict[str, Any] = {}
    for key, value in schema.items():
        if key in _NAMED_CHILDREN:
            strict[key] = {name: make_strict(child) for name, child in value.items()}
        elif key in _LISTED_CHILDREN:
            strict["anyOf" if key == "oneOf" else key] = [make_strict(child) for child in value]
        elif key not in ("default", "discriminator"):
            strict[key] = make_strict(value) if key == "items" else value
    if "properties" in strict:
        strict |= {"required": list(strict["properties"]), "additionalProperties": False}
    return strict
