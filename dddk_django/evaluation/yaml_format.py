"""Reads and writes YAML without its implicit types, so `no`, `012` and `1.10` keep their text."""

import json
import re
from collections.abc import Hashable
from typing import Any

import yaml

_JSON_LITERAL = re.compile(r"true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?")
# In "say: Where is order #12345?", YAML would drop the order number as a comment.
_SUSPECT_COMMENT = re.compile(r"[ \t]+(#[^\s#].*|# \d.*)")


class PlainScalar(str):
    """A value that has no quotes in the file."""


class _CaseLoader(yaml.BaseLoader):
    def construct_scalar(self, node: Any) -> str:
        if node.style:
            return str(node.value)
        mark = node.end_mark
        if comment := _SUSPECT_COMMENT.match(mark.buffer, mark.pointer):
            problem = (
                f"{comment[1].strip('\0\r')!r} is a comment in YAML. To keep it, put the whole"
                " value in quotes. Otherwise move it to a line of its own."
            )
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        return PlainScalar(node.value)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Hashable, Any]:
        mapping, keys = super().construct_mapping(node, deep), set()
        for key_node, _ in node.value:
            if key_node.value in keys:
                problem = f"the key {key_node.value!r} is repeated."
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key_node.start_mark)
            keys.add(key_node.value)
        merged = mapping.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                problem = "<< takes a mapping or a list of mappings."
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
            mapping = base | mapping
        return mapping


class _CaseDumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> Any:
        """In the other styles, Unicode's line separators would be loaded as spaces."""
        if re.search("[\x85\u2028\u2029]", value):
            style = '"'
        return super().represent_scalar(tag, value, style or ("|" if "\n" in value else None))


def load_documents(content: bytes) -> list[Any]:
    """Return each document as lists, dicts and strings, or raise `yaml.YAMLError`."""
    return list(yaml.load_all(content, _CaseLoader))


def encode_json(value: Any) -> str:
    """Return loaded data as JSON. An unquoted JSON literal is copied, and the rest are strings."""
    match value:
        case dict():
            items = (f"{encode_json(str(key))}:{encode_json(item)}" for key, item in value.items())
            return f"{{{','.join(items)}}}"
        case list():
            return f"[{','.join(map(encode_json, value))}]"
        case PlainScalar() if _JSON_LITERAL.fullmatch(value):
            return value
    return json.dumps(value, ensure_ascii=False)


def dump_document(data: Any) -> str:
    """Return JSON `data` as YAML. A string that resembles another type gets quotes."""
    return yaml.dump(data, Dumper=_CaseDumper, allow_unicode=True, sort_keys=False, width=100)
