"""Renders untrusted Markdown as safe HTML, all at once or incrementally."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from html import unescape
from itertools import pairwise
from sys import maxsize
from typing import Any, NamedTuple

from django.utils.safestring import SafeString

from dddk_django.pieces.markdown_events import (
    RangedEvent,
    parse_events,
    render_events,
    unpack_variant,
)
from dddk_django.pieces.markdown_paragraphs import PLACEHOLDER, split_paragraph
from dddk_django.pieces.markdown_source import has_oversized_tables, normalize_source
from dddk_django.pieces.url_validation import AllowedLinks, is_external_url

# An open block is rendered again for each update until its source exceeds this size.
_MAX_UNSPLIT_BYTES = 500
# An unsplittable block with more events is throttled, so that it does not block the event loop.
_MAX_UNTHROTTLED_EVENTS = 1_000
# Only padded table rows expand this much. Their stream stops, and the complete text replaces it.
_MAX_HTML_RATIO = 30
_MIN_CACHED_LENGTH = 2_000
_MAX_PARAGRAPH_LENGTH = 2_000
_POSSIBLE_EXTERNAL_LINK = re.compile(r"//|[<&\\]|:(?:(?<=(?i:mailto):)|(?<=(?i:tel):))")
_LINK_TAG = re.compile(r'<a href="([^"]*)"')


def render_markdown(text: str, allowed_links: AllowedLinks = None) -> SafeString:
    """Render CommonMark with tables and strikethrough, for an element of class `prose`."""
    return SafeString(_render_source(normalize_source(text), allowed_links)[0])


def find_external_links(text: str) -> list[str]:
    """Return the off-site URLs that `render_markdown` would link if it allowed all."""
    if not _POSSIBLE_EXTERNAL_LINK.search(text):
        return []
    urls = map(unescape, _LINK_TAG.findall(render_markdown(text)))
    return list(dict.fromkeys(filter(is_external_url, urls)))


def _render_source(source: str, allowed_links: AllowedLinks) -> tuple[str, int]:
    """Return the HTML and event count. A long `source` is rendered once for all open tabs."""
    render = _render_cached if len(source) >= _MIN_CACHED_LENGTH else _render_uncached
    return render(source, None if allowed_links is None else frozenset(allowed_links))


def _render_uncached(source: str, allowed_links: AllowedLinks) -> tuple[str, int]:
    events = parse_events(source)
    return "".join(render_events(events, allowed_links)), len(events)


_render_cached = lru_cache(maxsize=8)(_render_uncached)


@dataclass(slots=True)
class MarkdownStream:
    """Renders a growing text without parsing its complete blocks again.

    `update` returns `(final_html, tail_html)`. All `final_html` values so far, followed by the
    latest `tail_html`, equal `render_markdown(text)`. In a long paragraph, list, table or code
    fence, `final_html` is unbalanced and `tail_html` has the end tags, so the client must
    concatenate them before parsing.

    Use `render_markdown` for the complete text. The start of a long paragraph becomes final
    although a much later delimiter could still change it, and a long block that cannot be split is
    rendered again only after it grows by 1/16.
    """

    _text_length: int = 0
    _next_render_length: int = 0
    _final_length: int = 0
    # The Markdown that is not final, preceded by the lines that reopen an unclosed block.
    _source: str = ""
    _sent_length: int = 0  # The length of those lines' HTML, which was already returned.
    _tail_html: str = ""
    _allowed_links: tuple[str, ...] | None = None

    @property
    def has_unclosed_block(self) -> bool:
        """Whether the `final_html` returned so far ends inside a block."""
        return self._sent_length > 0 or PLACEHOLDER in self._source

    def update(self, text: str, allowed_links: AllowedLinks = None) -> tuple[str, str]:
        """Return the newly final HTML and the tail HTML of `text`, the whole text so far."""
        if len(text) < self._next_render_length:
            return "", self._tail_html
        appended, self._text_length = text[self._text_length :], len(text)
        self._source = normalize_source(self._source + appended.replace(PLACEHOLDER, ""))
        self._allowed_links = None if allowed_links is None else tuple(allowed_links)
        is_oversized = self.has_unclosed_block and has_oversized_tables(self._source)
        if is_oversized or self._final_length > _MAX_HTML_RATIO * len(text) + 10_000:
            self._next_render_length = maxsize
            return "", self._tail_html
        final_html = self._render_complete_blocks() if "\n" in appended else ""
        if len(self._source) > _MAX_PARAGRAPH_LENGTH:
            final_html += self._render_paragraph_start()
        self._final_length += len(final_html)
        html, event_count = _render_source(self._source, allowed_links)
        self._tail_html = SafeString(self._remove_sent_html(html))
        if event_count > _MAX_UNTHROTTLED_EVENTS or len(self._source) > _MAX_PARAGRAPH_LENGTH:
            self._next_render_length = len(text) + len(self._source) // 16
        return SafeString(final_html), self._tail_html

    def _remove_sent_html(self, html: str) -> str:
        if PLACEHOLDER not in self._source:
            return html[self._sent_length :]
        # Not a stored length, because the paragraph's start tag may gain a `dir` attribute.
        index = html.rfind(PLACEHOLDER)
        return html[max(index + 1, self._sent_length) :] if index >= 0 else ""

    def _render_paragraph_start(self) -> str:
        if not (split := split_paragraph(self._source, parse_events(self._source))):
            return ""
        marked_html, _ = _render_source(split.marked_source, self._allowed_links)
        sent_html, _, rest = marked_html.rpartition(PLACEHOLDER)
        reopened, _ = _render_source(split.remaining_source, self._allowed_links)
        if not reopened.endswith(PLACEHOLDER + rest):
            return ""
        final_html = self._remove_sent_html(sent_html)
        self._source, self._sent_length = split.remaining_source, 0
        return final_html

    def _render_complete_blocks(self) -> str:
        # A partial line is ambiguous: "#" may become "#1", and "-" may become "-5".
        lines, _, partial_line = self._source.rpartition("\n")
        if not (events := parse_events(f"{lines}\n")):
            return ""
        split = max(_find_split_points(f"{lines}\n".encode(), events, self.has_unclosed_block))
        html = render_events(events, self._allowed_links) if split.event_count else []
        final_html = self._remove_sent_html("".join(html[: split.event_count]))
        if not final_html or PLACEHOLDER in partial_line:
            return ""
        source, sent_length = split.remaining_source.decode(), 0
        if split.is_inside_block:
            reopened = render_markdown(source, self._allowed_links)
            remaining = "".join(html[split.event_count :])
            if not reopened.endswith(remaining):  # Uneven indentation changed the items' nesting.
                return ""
            sent_length = len(reopened) - len(remaining)
        self._source, self._sent_length = source + partial_line, sent_length
        return final_html


class _SplitPoint(NamedTuple):
    event_count: int  # The number of leading events that no later text can change.
    remaining_source: bytes
    is_inside_block: bool = False  # If so, `remaining_source` starts by reopening the block.


def _find_split_points(
    source: bytes, events: list[RangedEvent], is_unclosed: bool
) -> Iterator[_SplitPoint]:
    """Yield each line boundary at which `source` can be split without changing its HTML."""

    def get_line_offset(index: int) -> int:
        return source.rfind(b"\n", 0, events[index][1]["start"]) + 1

    def get_tag(index: int) -> tuple[str, Any]:
        name, payload = unpack_variant(events[index][0])
        return unpack_variant(payload) if name == "Start" else (name, None)

    levels = _get_last_branch(events)
    block_index = levels[0][-1]
    start, (block_tag, detail) = get_line_offset(block_index), get_tag(block_index)
    yield _SplitPoint(block_index, source[start:])
    if source.endswith(b"\n\n") and block_tag not in ("List", "CodeBlock", "HtmlBlock"):
        yield _SplitPoint(len(events), b"")
    if len(source) - start <= _MAX_UNSPLIT_BYTES and not (is_unclosed and block_index == 0):
        return
    for depth, (siblings, children) in enumerate(pairwise(levels)):
        parent_tag, last_child = get_tag(siblings[-1])[0], children[-1]
        last_source = source[get_line_offset(last_child) :]
        if depth == 0 and parent_tag == "List":
            yield _SplitPoint(last_child, last_source, is_inside_block=True)
        elif depth == 0 and parent_tag == "CodeBlock":
            if detail != "Indented" and events[last_child][1]["end"] == len(source):
                opening_fence = source[start : source.index(b"\n", start) + 1]
                yield _SplitPoint(last_child + 1, opening_fence, is_inside_block=True)
        elif parent_tag in ("Table", "List") and len(children) > 2:
            # The header or first item reopens the block. The children in between are dropped.
            header = source[start : get_line_offset(children[1])]
            yield _SplitPoint(last_child, header + last_source, is_inside_block=True)


def _get_last_branch(events: list[RangedEvent]) -> list[list[int]]:
    """Return event indexes by depth: of all blocks, of the last block's children, and so on."""
    levels: list[list[int]] = []
    depth = 0
    for index, (event, _) in enumerate(events):
        if "End" in event:
            depth -= 1
            continue
        del levels[depth + 1 :]
        if len(levels) == depth:
            levels.append([])
        levels[depth].append(index)
        depth += "Start" in event
    return levels
