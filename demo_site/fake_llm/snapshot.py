"""Parse the page snapshot in a WebAgent request."""

import json
import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

STRING_PATTERN = r'"(?:[^"\\]|\\.)*"'


@dataclass(frozen=True)
class Element:
    index: int
    role: str
    name: str
    value: str
    states: list[str]


@dataclass(frozen=True)
class PageSnapshot:
    path: str
    text: str
    elements: list[Element]

    @classmethod
    def parse_message(cls, message: str) -> Self | None:
        match = re.search(r"<(page-\w+)>\nURL: (\S*)\n(.*)\n</\1>$", message, re.DOTALL)
        if not match:
            return None
        lines = re.findall(rf"(?m)^\[(\d+)\] (\w+) ({STRING_PATTERN})(.*)$", match[3])
        return cls(urlsplit(match[2]).path, match[3], [_parse_element(*line) for line in lines])

    def find_element(self, role: str, name: str) -> Element | None:
        matches = (element for element in self.elements if element.role == role)
        return next((element for element in matches if element.name == name), None)

    def search_text(self, pattern: str) -> str:
        """Return the first group of `pattern` in the page text, or "" if it does not match."""
        match = re.search(pattern, self.text, re.MULTILINE)
        return match[1] if match else ""


def _parse_element(index: str, role: str, name: str, attributes: str) -> Element:
    value = re.search(rf"value=({STRING_PATTERN})", attributes)
    states = re.sub(STRING_PATTERN, "", attributes).split()
    return Element(
        int(index), role, json.loads(name), json.loads(value[1]) if value else "", states
    )
