"""Splits a long paragraph that is still streaming, so that its start is not parsed again."""

import re
from typing import NamedTuple

from dddk_django.pieces.markdown_events import RangedEvent, unpack_variant

PLACEHOLDER = "\ufdd1"
"""A noncharacter, which the parser treats as a letter. It replaces the text that was sent."""
# The end stays open, because a later delimiter may close a span that began in it.
OPEN_BYTES = 600
_CONTAINER_TAGS = ("Paragraph", "Item", "Heading")
_INLINE_TAGS = ("Emphasis", "Strong", "Strikethrough", "Link", "Image")
_INLINE_EVENTS = ("Text", "Code", "InlineHtml", "SoftBreak", "HardBreak")
# A space between words, or a point between two letters, as in an unspaced script.
_BOUNDARY = re.compile(r"(?<=[^\s\\]) (?=\S)|^ (?=\S)")
_LETTER_BOUNDARY = re.compile(r"(?<=\w)(?=\w)")


class ParagraphSplit(NamedTuple):
    marked_source: str
    """The source with `PLACEHOLDER` inserted at the split."""
    remaining_source: str
    """The source with `PLACEHOLDER` in place of the paragraph's text before the split."""


def _find_last_inline_run(events: list[RangedEvent]) -> tuple[int, list[range]]:
    """Return the offset of the last block's inline content, and its text outside any span."""
    start, ranges, tags = -1, list[range](), [""]
    for event, position in events:
        name, payload = unpack_variant(event)
        tag = unpack_variant(payload)[0] if name in ("Start", "End") else ""
        if name == "End":
            tags.pop()
            continue
        if name not in _INLINE_EVENTS and tag not in _INLINE_TAGS:
            start, ranges = -1, []
        elif tags[-1] in _CONTAINER_TAGS:
            start = position["start"] if start < 0 else start
            if name == "Text":
                ranges.append(range(position["start"], position["end"]))
        if tag:
            tags.append(tag)
    return start, ranges


def split_paragraph(source: str, events: list[RangedEvent]) -> ParagraphSplit | None:
    encoded = source.encode()
    start, ranges = _find_last_inline_run(events)
    limit = len(encoded) - OPEN_BYTES
    for text_range in reversed(ranges):
        first, last = max(text_range.start, limit - OPEN_BYTES), min(text_range.stop, limit)
        while first < last and encoded[first] & 0xC0 == 0x80:  # Inside a UTF-8 sequence.
            first += 1
        text = encoded[first:last].decode(errors="ignore") if first < last else ""
        offsets = [match.start() for match in _BOUNDARY.finditer(text + "x" * (last < limit))]
        if not offsets and len(text) > OPEN_BYTES // 4:
            offsets = [match.start() for match in _LETTER_BOUNDARY.finditer(text)]
        if offsets and (cut := first + len(text[: offsets[-1]].encode())) > start + OPEN_BYTES:
            head, rest = encoded[:start].decode(), encoded[cut:].decode()
            return ParagraphSplit(
                encoded[:cut].decode() + PLACEHOLDER + rest, head + PLACEHOLDER + rest
            )
    return None
