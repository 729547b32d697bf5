"""Compares a case's values with a model's, and ignores the differences that carry no meaning."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from dddk_django.text import fold_text

_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014", "''\"\"----", "*`")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_BOOLEANS = frozendict(true=True, yes=True, on=True, false=False, no=False, off=False)
# Scripts from U+0E00 on, such as Thai and Chinese, may have no spaces between words.
_WORD_CHARACTER = "[0-9a-z\u00c0-\u0dff]"


def normalize_text(text: str) -> str:
    return fold_text(text.translate(_TYPOGRAPHY))


def parse_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(fold_text(text))


def contains_phrase(text: str, phrase: str) -> bool:
    """Return True if `phrase` occurs at the start of a word, and splits no number."""
    phrase = normalize_text(phrase)
    start = f"(?<!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, phrase) else ""
    start += r"(?<!\d[.,])" if phrase[:1].isdigit() else ""
    end = r"(?!\d|[.,](?!00?\b)\d)" if phrase[-1:].isdigit() else ""
    return re.search(start + re.escape(phrase) + end, normalize_text(text)) is not None


def match_value(expected: Any, actual: Any) -> bool:
    """`expected` consists of strings. The type of `actual` decides how a string is read."""
    match expected:
        case {"one_of": list(alternatives), **others} if not others:
            return any(match_value(alternative, actual) for alternative in alternatives)
        case {"contains": phrase, **others} if not others:
            if isinstance(actual, list):
                return any(match_value(phrase, item) for item in actual)
            return isinstance(actual, str) and contains_phrase(actual, str(phrase))
        case dict():
            return isinstance(actual, Mapping) and all(
                match_value(value, actual.get(key)) for key, value in expected.items()
            )
        case list():
            return isinstance(actual, list) and _match_unordered(expected, actual)
    match actual:
        case None:
            return expected in ("null", "~", "")
        case bool():
            return parse_boolean(expected) is actual
        case int() | float() | Decimal():
            text = _normalize_argument(expected)
            return bool(_NUMBER.fullmatch(text)) and Decimal(text) == Decimal(str(actual))
    return isinstance(actual, str) and _normalize_argument(expected) == _normalize_argument(actual)


def _normalize_argument(text: str) -> str:
    text = normalize_text(text)
    return text.removeprefix("#").rstrip(".!?") or text


def _match_unordered(expected: list[Any], actual: list[Any]) -> bool:
    return len(expected) == len(actual) and not find_unmatched(expected, actual)


def find_unmatched(expected: list[Any], actual: list[Any]) -> list[int]:
    """Return the indexes of `expected` that a maximum matching with `actual` leaves unmatched."""
    assignments: dict[int, int] = {}

    def assign_item(index: int, visited: set[int]) -> bool:
        for actual_index, item in enumerate(actual):
            if actual_index not in visited and match_value(expected[index], item):
                visited.add(actual_index)
                if actual_index not in assignments or assign_item(
                    assignments[actual_index], visited
                ):
                    assignments[actual_index] = index
                    return True
        return False

    return [index for index in range(len(expected)) if not assign_item(index, set())]
