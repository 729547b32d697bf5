"""Renders a streaming reply. Its text is sent ten times a second, so it uses no template."""

from bisect import bisect
from dataclasses import dataclass

from dddk_django.pieces.markdown import MarkdownStream
from dddk_django.pieces.markdown_source import find_incomplete_link
from dddk_django.pubsub.events import Draft, ToolActivity
from dddk_django.widget.session_update import ServerFrame
from dddk_django.widget.turn_rendering import render_activities, render_swap

# Separates a frame's `html` into swaps, complete blocks and the incomplete block, or tail. The last
# two may have unbalanced tags, so the browser joins them to its previous text before parsing.
SEGMENT_SEPARATOR = "<!--dddk-->"
MAX_RESENT_LENGTH = 400  # Of a longer tail, such as a long paragraph, only the change is sent.


@dataclass(slots=True)
class DraftRenderer:
    _key: tuple[str, int] | None = None
    _markdown: MarkdownStream | None = None
    _text_length: int = 0
    _tail: str = ""
    _subtitle: str = ""
    _activities: tuple[ToolActivity, ...] = ()

    def render_draft(self, draft: Draft | None, frame: ServerFrame) -> str:
        """Return the end of the frame's `html`, and add the draft's other keys to `frame`."""
        key = (draft.lease, draft.after_turn) if draft else None
        if key != self._key:
            if self._markdown:
                frame["wipe"] = True
            self._key, self._markdown, self._text_length, self._tail = key, None, 0, ""
        subtitle, activities = (draft.subtitle, draft.activities) if draft else ("", ())
        if subtitle != self._subtitle:
            frame["subtitle"] = self._subtitle = subtitle
        html = ""
        if activities != self._activities:
            self._activities = activities
            html = render_swap("innerHTML", "steps", render_activities(*activities))
        # A link is withheld until it is complete, so its syntax is never shown.
        if draft and (length := find_incomplete_link(draft.text)) > self._text_length:
            html += self._render_new_text(draft.text[:length], draft.links, frame)
        return html

    def _render_new_text(self, text: str, links: tuple[str, ...], frame: ServerFrame) -> str:
        self._markdown = self._markdown or MarkdownStream()
        complete_blocks, tail = self._markdown.update(text, links)
        previous_tail, self._tail, self._text_length = self._tail, tail, len(text)
        if self._markdown.has_unclosed_block:
            frame["unclosed"] = True
        if not complete_blocks and len(previous_tail) > MAX_RESENT_LENGTH:
            prefix = _find_common_prefix(previous_tail, tail)
            frame["keep"] = len(prefix.encode("utf-16-le")) // 2  # JavaScript counts code units.
            tail = tail.removeprefix(prefix)
        return f"{SEGMENT_SEPARATOR}{complete_blocks}{SEGMENT_SEPARATOR}{tail}"


def _find_common_prefix(old: str, new: str) -> str:
    return old[: bisect(range(len(old)), False, key=lambda end: not new.startswith(old[: end + 1]))]
