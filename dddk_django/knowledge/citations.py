"""Replaces a reply's citation markers with links to their passages, as the reply streams."""

import re
from collections.abc import Mapping

import regex

from dddk_django.knowledge.passages import CitablePassage

# OpenAI's models append a locator, as in 【1†L3-L5】.
_LOCATOR = r"(?:†[\w -]{0,30})?"
_NUMBERS = rf"\^?[1-9]\d{{0,2}}(?: ?[,;，、–-] ?\d{{1,3}}){{0,20}}{_LOCATOR}"
_TOKEN = re.compile(
    rf"(?P<marker> ?(?:\[\[{_NUMBERS}\]\]|[\[【［]{_NUMBERS}[\]】］]))|(?P<code>`+|~~~+)|\n\n"
)
# The end of the text so far, if more text could make it a token or a longer one.
_PARTIAL_TOKEN = re.compile(
    rf" ?(?:\[\[[\d,;，、–^ -]{{1,130}}{_LOCATOR}\]"
    rf"|(?:\[\[?|[【［])[\d,;，、–^ -]{{0,130}}{_LOCATOR})\Z"
    r"|(?: |`+|~+|(?<!\n)\n)\Z"
)
# A model may add a target of its own to a marker.
_TARGET = regex.compile(
    r"\(\s{0,8}+(?:<[^<>\n]{0,2000}>|(?:[^\s()]|\([^\s()]{0,200}\)){0,2000})"
    r"""(?:\s{1,8}+(?:"[^"]{0,200}"|'[^']{0,200}'|\([^()]{0,200}\)))?\s{0,8}+\)"""
)
_NUMBER_OR_RANGE = re.compile(r"(\d+)(?: ?[–-] ?(\d+))?")
_MAX_PARTIAL_LENGTH = 170


class CitationRewriter:
    """The output does not depend on how the text is divided into deltas."""

    def __init__(self, passages: Mapping[int, CitablePassage]) -> None:
        self._passages = passages
        self._pending = self._code_delimiter = self._last_character = ""
        self._is_after_marker = False
        self.cited_numbers: dict[int, None] = {}

    def rewrite_delta(self, delta: str, *, is_final: bool = False) -> str:
        """Return the text that is now settled. An incomplete marker is withheld."""
        text, position, output = self._pending + delta, 0, list[str]()
        partial = _PARTIAL_TOKEN.search(text, max(0, len(text) - _MAX_PARTIAL_LENGTH))
        end = partial.start() if partial and not is_final else len(text)
        while position < end:
            if self._is_after_marker and (target := _TARGET.match(text, position, partial=True)):
                if not target.partial:
                    position, self._is_after_marker = target.end(), False
                    continue
                if not is_final:
                    break
                if " " not in target[0]:  # The reply ends inside a URL.
                    position = len(text)
                    break
            self._is_after_marker = False
            token = _TOKEN.search(text, position, end)
            self._append_text(output, text[position : token.start() if token else end])
            if token:
                self._append_text(output, self._replace_token(token))
            position = token.end() if token else end
        self._pending = text[position:]
        return "".join(output)

    def _append_text(self, output: list[str], text: str) -> None:
        output.append(text)
        self._last_character = text[-1:] or self._last_character

    def _replace_token(self, token: re.Match[str]) -> str:
        text, delimiter = token[0], self._code_delimiter
        if token["code"]:
            self._code_delimiter = "" if text == delimiter else delimiter or text
        elif not token["marker"]:
            self._code_delimiter = delimiter if len(delimiter) >= 3 else ""  # Only a fence goes on.
        elif not delimiter:
            self._is_after_marker = True
            links = "".join(map(self._cite_passage, self._parse_numbers(text)))
            # After "!" a link would be an image, and after a backslash it would be text.
            needs_space = text[0] == " " or self._last_character in ("!", "\\")
            return links and " " * needs_space + links
        return text

    def _parse_numbers(self, marker: str) -> dict[int, None]:
        return {
            number: None
            for first, last in _NUMBER_OR_RANGE.findall(marker.partition("†")[0])
            for number in range(int(first), int(last or first) + 1)
            if number in self._passages
        }

    def _cite_passage(self, number: int) -> str:
        self.cited_numbers[number] = None
        url = self._passages[number].url
        return f"[[{number}]]({url})" if url else f"[{number}]"
