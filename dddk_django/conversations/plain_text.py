"""Converts the HTML that the package renders to plain text."""

import re
from html import escape, unescape

from django.utils.html import strip_tags

lazy from dddk_django.pieces.markdown import render_markdown
lazy from dddk_django.pieces.url_validation import AllowedLinks

_LINE_END = re.compile(r"</(?:p|div|h\d|li|tr|dd|button|legend|caption|pre)>|<br\b[^>]*>")
_CELL_END = re.compile(r"</t[dh]>")
_LINK = re.compile(r'<a (?:[^>]*? )?href="([^"]*)"[^>]*>(.*?)</a>')
_LIST_TAG = re.compile(r'<(/?[ou]l|li)\b(?: start="(\d+)")?[^>]*>')


def resolve_url(url: str, origin: str) -> str:
    return origin + url if url.startswith("/") and not url.startswith("//") else url


def _append_link_urls(html: str, origin: str) -> str:
    def format_link(match: re.Match[str]) -> str:
        url, text = resolve_url(unescape(match[1]), origin), unescape(strip_tags(match[2])).strip()
        is_shown = text in (url, url.partition(":")[2])
        return match[2] if is_shown else f"{match[2]} ({escape(url)})"

    return _LINK.sub(format_link, html)


def _insert_list_markers(html: str) -> str:
    next_numbers: list[int | None] = []  # For each open list. An unordered one has None.

    def replace_tag(match: re.Match[str]) -> str:
        if match[1] in ("ol", "ul"):
            next_numbers.append(int(match[2] or 1) if match[1] == "ol" else None)
        elif match[1] != "li":
            next_numbers.pop()
        elif (number := next_numbers[-1]) is None:
            return "- "
        else:
            next_numbers[-1] = number + 1
            return f"{number}. "
        return "<br>"

    return _LIST_TAG.sub(replace_tag, html)


def convert_html(html: str, origin: str | None = None) -> str:
    """With `origin`, the scheme and host of relative links, each link is followed by its URL."""
    html = " ".join(html.replace("</dt>", ":</dt>").split())
    html = html if origin is None else _append_link_urls(html, origin)
    lines = unescape(strip_tags(_CELL_END.sub(" ", _LINE_END.sub("\n", html)))).splitlines()
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def convert_markdown(
    text: str, origin: str | None = None, allowed_links: AllowedLinks = None
) -> str:
    """Return a reply as plain text. One with a code block is returned unchanged."""
    if "```" in text:
        return text
    html = re.sub("</?del>", "~~", render_markdown(text, allowed_links))
    return convert_html(_insert_list_markers(html), origin)
