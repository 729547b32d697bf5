"""Rewrites a tool's schema so that a chat template loses none of it.

Templates render a parameter's `type` and `description`. They drop `$ref`, `anyOf`, bounds and
nested descriptions without an error. So each parameter gets a plain type, and whatever that
type does not express goes into its description, in TypeScript notation.
"""

import json
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from dddk_django.llm.base import ToolSpec

type Schema = dict[str, Any]
MAX_REFERENCE_DEPTH = 6
# Some Gemma templates skip a property that has the name of one of these keywords.
RESERVED_NAMES = ("description", "type", "properties", "required", "nullable")
CONSTRAINTS = (
    *("format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
)
JSON_TYPES: frozendict[type, str] = frozendict(
    {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
)
# llama.cpp expands these bounds in its grammar, and drops a grammar with too many repetitions.
REPETITION_BOUNDS, MAX_REPETITIONS = ("minLength", "maxLength", "minItems", "maxItems"), 100
NULL = {"type": "null"}


def simplify_tool(tool: ToolSpec) -> ToolSpec:
    return _simplify_tool(tool.name, tool.description, to_json(dict(tool.parameters)))


@lru_cache(maxsize=512)
def _simplify_tool(name: str, description: str, parameters_json: bytes) -> ToolSpec:
    root = from_json(parameters_json)
    schema, properties = _inline_schema(root, root), {}
    for key, parameter in schema.get("properties", {}).items():
        properties[key] = simple = _reduce_schema(parameter)
        signature, text = _format_type(parameter), parameter.get("description", "")
        if comment := _format_constraints(parameter):
            signature += f" /* {comment} */"
        is_plain = _is_scalar(parameter) or _is_scalar_array(parameter)
        if not is_plain or _find_large_bounds(parameter):
            text = f"{text} Type: {signature}".strip()
        if text:
            simple["description"] = text
        if key in RESERVED_NAMES:
            description += f"\nParameter {key}: {parameter.get('description', '')} ({signature})"
    return ToolSpec(name, description, schema | {"properties": properties})


def _inline_schema(value: Any, root: Schema, ancestors: tuple[str, ...] = ()) -> Schema:
    """Return `value` without references, and with `anyOf` as the only kind of union."""
    if not isinstance(value, dict):
        return {}
    node: Schema = {key: item for key, item in value.items() if key not in ("$defs", "definitions")}
    if reference := node.pop("$ref", None):
        if reference in ancestors or len(ancestors) == MAX_REFERENCE_DEPTH:
            return {"type": "object", "description": f"A {reference.rpartition('/')[2]}."} | node
        target = root
        for key in reference.split("/")[1:]:
            target = target.get(key, {})
        return _inline_schema(target | node, root, (*ancestors, reference))

    def inline_child(child: Any) -> Schema:
        return _inline_schema(child, root, ancestors)

    for member in node.pop("allOf", ()):
        node = inline_child(member) | node
    if "const" in node:
        node["enum"] = [node.pop("const")]
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = inline_child(node[key])
    if "prefixItems" in node:
        node["prefixItems"] = [inline_child(item) for item in node["prefixItems"]]
    if "properties" in node:
        node["properties"] = {
            key: inline_child(child if key in node.get("required", ()) else _omit_null(child))
            for key, child in node["properties"].items()
        }
    if members := node.pop("anyOf", None) or node.pop("oneOf", None):
        node.pop("discriminator", None)
        inlined = [inline_child(member) for member in members]
        return inlined[0] | node if len(inlined) == 1 else node | {"anyOf": inlined}
    return node


def _omit_null(node: Any) -> Any:
    """If the default is null, omitting the property has the same meaning as null."""
    if not isinstance(node, dict) or node.get("default") is not None:
        return node
    node = {key: value for key, value in node.items() if key != "default"}
    members = [member for member in node.get("anyOf", ()) if member != NULL]
    return node | {"anyOf": members} if members else node


def _find_large_bounds(node: Schema) -> list[str]:
    return [key for key in REPETITION_BOUNDS if node.get(key, 0) > MAX_REPETITIONS]


def _reduce_schema(node: Schema) -> Schema:
    """Return a schema without unions and descriptions that accepts every value of `node`."""
    omitted_keys = ("description", *_find_large_bounds(node))
    node = {key: value for key, value in node.items() if key not in omitted_keys}
    if members := [_reduce_schema(member) for member in node.pop("anyOf", ())]:
        return _merge_schemas(members) | node
    if "enum" in node:
        types = [JSON_TYPES.get(type(value), "null") for value in node["enum"]]
        node.setdefault("type", _join_types(types))
        if not isinstance(node.get("default", ""), str):
            del node["default"]  # gpt-oss's template concatenates it to a string, which fails.
    if "properties" in node:
        node["properties"] = {key: _reduce_schema(item) for key, item in node["properties"].items()}
    if "prefixItems" in node:
        node["items"] = _merge_schemas([_reduce_schema(item) for item in node.pop("prefixItems")])
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = _reduce_schema(node[key])
    return node


def _merge_schemas(members: list[Schema]) -> Schema:
    if not members or not all("type" in member for member in members):
        return {}
    types = [*_get_types(member) for member in members]
    values = [member for member in members if member != NULL]
    merged = dict(values[0]) if values and all(item == values[0] for item in values) else {}
    if all("enum" in member for member in values):
        enum = [*member.get("enum", [None]) for member in members]
        merged["enum"] = [value for index, value in enumerate(enum) if value not in enum[:index]]
    elif not merged and all("properties" in member for member in values):
        # Only the common required properties remain, such as a discriminator.
        names = [
            name
            for name in values[0]["properties"]
            if all(
                name in item["properties"] and name in item.get("required", ()) for item in values
            )
        ]
        properties = {
            name: _merge_schemas([item["properties"][name] for item in values]) for name in names
        }
        merged = {"properties": properties, "required": names, "additionalProperties": True}
    return merged | {"type": _join_types(types)}


def _get_types(node: Schema) -> list[str]:
    return [node["type"]] if isinstance(node.get("type"), str) else node.get("type", [])


def _join_types(types: list[str]) -> str | list[str]:
    unique = list(dict.fromkeys(types))
    return unique[0] if len(unique) == 1 else unique


def _is_scalar(node: Schema) -> bool:
    if node.keys() & {"anyOf", *CONSTRAINTS}:
        return False
    if "enum" in node:  # Templates render only the values of strings.
        return all(isinstance(value, str) for value in node["enum"])
    return node.get("type") in ("string", "integer", "number", "boolean")


def _is_scalar_array(node: Schema) -> bool:
    items = node.get("items")
    is_plain = isinstance(items, dict) and _is_scalar(items) and items.keys() == {"type"}
    return is_plain and not node.keys() & set(CONSTRAINTS)


def _format_type(node: Schema) -> str:
    if "anyOf" in node:
        return " | ".join(map(_format_commented_type, node["anyOf"]))
    if "enum" in node:
        return " | ".join(json.dumps(value, ensure_ascii=False) for value in node["enum"])
    if "prefixItems" in node:
        return f"[{', '.join(map(_format_commented_type, node['prefixItems']))}]"
    if isinstance(node.get("items"), dict):
        return f"Array<{_format_commented_type(node['items'])}>"
    if node.get("properties"):
        fields = (
            f"{key}{'' if key in node.get('required', ()) else '?'}: {_format_commented_type(item)}"
            for key, item in node["properties"].items()
        )
        return f"{{{', '.join(fields)}}}"
    if isinstance(node.get("additionalProperties"), dict):
        return f"Record<string, {_format_commented_type(node['additionalProperties'])}>"
    return " | ".join(_get_types(node)) or "any"


def _format_commented_type(node: Schema) -> str:
    comment = f"{node.get('description', '')} {_format_constraints(node)}".strip()
    return f"{_format_type(node)} /* {comment} */" if comment else _format_type(node)


def _format_constraints(node: Schema) -> str:
    keys = (key for key in (*CONSTRAINTS, "default") if key in node)
    return ", ".join(f"{key}: {json.dumps(node[key], ensure_ascii=False)}" for key in keys)
