"""Sets each block's text direction from all of its words, not only from the first."""

import re

_RTL_LETTER = re.compile("[\u0590-\u08ff\ufb1d-\ufdcf\ufdf0-\ufefc]")
_LETTER = re.compile(r"[^\W\d_]")
_BLOCK_TAG = re.compile(r"<(p|li|h\d|t[hd])\b|</?(?:p|li|h\d|t[hd]|[ou]l|pre|blockquote|div|hr)\b")
_IGNORED_HTML = re.compile(r"<code>[^<]*</code>|<[^>]*>|&\w+;|https?://[^\s<]+")
# Right-to-left text quotes Latin names more often than the reverse, so it needs no majority.
_MIN_RTL_WORD_RATIO = 0.4


def set_block_directions(html: list[str]) -> None:
    """Add `dir` to each start tag in `html` whose block has right-to-left letters."""
    if (text := "".join(html)).isascii() or not _RTL_LETTER.search(text):
        return
    start_index = None
    for index, fragment in enumerate(html):
        if not (tag := _BLOCK_TAG.match(fragment)):
            continue
        if start_index is not None and (direction := _detect_direction(html[start_index:index])):
            html[start_index] = f'{html[start_index][:-1]} dir="{direction}">'
        start_index = index if tag[1] else None


def _detect_direction(html: list[str]) -> str | None:
    words = list(filter(_LETTER.search, _IGNORED_HTML.sub(" ", "".join(html)).split()))
    if not (rtl_count := sum(1 for word in words if _RTL_LETTER.search(word))):
        return None
    return "rtl" if rtl_count > len(words) * _MIN_RTL_WORD_RATIO else "ltr"
