"""Parses Markdown into events and renders each event as HTML.

The parser's own renderer passes raw HTML, images and unsafe links through. This one emits a
fixed set of tags, so its output needs no sanitizing.
"""

import re
from html import escape
from typing import Any

from pyromark import Markdown, Options

from dddk_django.pieces.markdown_source import has_oversized_tables, restore_text
from dddk_django.pieces.text_direction import set_block_directions
from dddk_django.pieces.url_validation import AllowedLinks, build_link_attributes

type RangedEvent = tuple[Any, Any]  # An event and its range of UTF-8 bytes in the source.

MAX_DEPTH = 24
_PARSER = Markdown(options=Options.ENABLE_TABLES | Options.ENABLE_STRIKETHROUGH)
_TABLELESS_PARSER = Markdown(options=Options.ENABLE_STRIKETHROUGH)
_LINE_BREAK_TAG = re.compile(r"<br\s*/?>", re.IGNORECASE)
_BARE_URL = re.compile(r"(https?://(?:[!#-&*-;=?-~]|\([!#-&*-;=?-~]*\))+(?<![.,:;!?*_~\]]))")
_ALIGNMENT_ATTRIBUTES = frozendict(Center=' class="center"', Right=' class="end"')
_VOID_EVENT_HTML = frozendict(SoftBreak="\n", HardBreak="<br>", Rule="<hr>")
_HTML_TAGS = frozendict(
    Paragraph=("<p>", "</p>"),
    HtmlBlock=("<p>", "</p>"),
    BlockQuote=("<blockquote>", "</blockquote>"),
    CodeBlock=('<pre tabindex="0"><code>', "</code></pre>"),
    Item=("<li>", "</li>"),
    Emphasis=("<em>", "</em>"),
    Strong=("<strong>", "</strong>"),
    Strikethrough=("<del>", "</del>"),
    Table=('<div class="scroll" tabindex="0"><table>', "</tbody></table></div>"),
    TableHead=("<thead><tr>", "</tr></thead><tbody>"),
    TableRow=("<tr>", "</tr>"),
)
_NO_TAGS = ("", "")


def parse_events(source: str) -> list[RangedEvent]:
    """Return the events of `source`, whose tables are text if they would have too many cells."""
    parser = _TABLELESS_PARSER if has_oversized_tables(source) else _PARSER
    return list(parser.events_with_range(source, merge_text=True))


def unpack_variant(variant: Any) -> tuple[str, Any]:
    """Return the name and payload of an event or a tag."""
    if type(variant) is str:
        return variant, None
    (name,) = variant
    return name, variant[name]


def render_events(events: list[RangedEvent], allowed_links: AllowedLinks = None) -> list[str]:
    """Return one HTML string for each event."""
    html: list[str] = []
    ancestors: list[str] = [""]
    end_tags: list[str] = []
    alignments: tuple[str, ...] = ()
    cell_index, previous = 0, None
    for event, _ in events:
        name, payload = unpack_variant(event)
        if name == "Start":
            tag, detail = unpack_variant(payload)
            start_tag, end_tag = _get_html_tags(tag, detail, allowed_links)
            if tag == "Table":
                alignments, cell_index = detail, 0
            elif tag == "TableCell":
                element = "th" if ancestors[-1] == "TableHead" else "td"
                attribute = _ALIGNMENT_ATTRIBUTES.get(alignments[cell_index % len(alignments)], "")
                start_tag, end_tag = f"<{element}{attribute}>", f"</{element}>"
                cell_index += 1
            elif tag == "Paragraph" and ancestors[-1] == "Item" and previous != {"End": tag}:
                # Render every list as tight, or a later blank line would change earlier items.
                start_tag, end_tag = _NO_TAGS
            if len(ancestors) > MAX_DEPTH:
                start_tag, end_tag = _NO_TAGS
            html.append(start_tag)
            ancestors.append(tag)
            end_tags.append(end_tag)
        elif name == "End":
            ancestors.pop()
            html.append(end_tags.pop())
        elif payload is None:
            html.append(_VOID_EVENT_HTML[name])
        else:
            text = restore_text(payload)
            if name == "Code":
                html.append(f"<code>{escape(text, quote=False)}</code>")
            elif name == "InlineHtml" and "Table" in ancestors and _LINE_BREAK_TAG.fullmatch(text):
                html.append("<br>")  # A table cell has no other way to break a line.
            elif name == "Text" and "://" in text and not {"Link", "CodeBlock"} & {*ancestors[-8:]}:
                html.append(_link_bare_urls(text, allowed_links))
            else:
                html.append(escape(text, quote=False))
        previous = event
    set_block_directions(html)
    return html


def _get_html_tags(tag: str, detail: Any, allowed_links: AllowedLinks) -> tuple[str, str]:
    if tag == "Heading":
        element = detail["level"].lower()
        return f"<{element}>", f"</{element}>"
    if tag == "List":
        if detail is None:
            return "<ul>", "</ul>"
        return "<ol>" if detail == 1 else f'<ol start="{detail}">', "</ol>"
    if tag == "Link":
        scheme = "mailto:" if detail["link_type"] == "Email" else ""
        url = scheme + restore_text(detail["dest_url"])
        if attributes := build_link_attributes(url, allowed_links):
            return f"<a {attributes}>", "</a>"
        if detail["link_type"] == "Inline" and build_link_attributes(url):
            return "", f" ({escape(url, quote=False)})"  # The reader still gets the address.
    return _HTML_TAGS.get(tag, _NO_TAGS)  # An image is reduced to its alt text.


def _link_bare_urls(text: str, allowed_links: AllowedLinks) -> str:
    html = []
    for index, segment in enumerate(_BARE_URL.split(text)):
        attributes = index % 2 and build_link_attributes(segment, allowed_links)
        escaped = escape(segment, quote=False)
        html.append(f"<a {attributes}>{escaped}</a>" if attributes else escaped)
    return "".join(html)
