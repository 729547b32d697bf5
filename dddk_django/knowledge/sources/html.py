"""Extracts the main content of an HTML page as Markdown."""

from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from lxml import etree  # type: ignore[import-untyped]
from markdownify import MarkdownConverter

_MAIN_SELECTORS = (
    "main, [role=main]",
    "article:has(h1)",  # Any other article may be a teaser.
    "#content, #main, #main-content, .main-content",
    "body",
)
# These also hold the values that differ in each response, such as a CSRF token or a nonce.
_NON_TEXT_TAGS = ("script", "style", "link", "meta", "input", "img", "dddk-widget")
_NON_CONTENT = (
    f"{', '.join(_NON_TEXT_TAGS)}, noscript, template, svg, iframe, dialog, select, textarea, nav,"
    " [role=navigation], [role=search], [role=dialog], [data-dddk-skip], [data-nosnippet],"
    " .breadcrumb, .breadcrumbs, .headerlink"
)
_HIDDEN = "[hidden]:not([hidden=until-found]), [aria-hidden=true]"
# Inside the main content these elements belong to the article, such as its title or a note.
_PAGE_LANDMARKS = (
    "header, footer, aside, [role=banner], [role=contentinfo], [role=complementary], #header,"
    " #footer, #sidebar, #nav, #menu, .header, .footer, .sidebar, .navbar, .navbar-nav, .nav, .menu"
)
_converter = MarkdownConverter(
    heading_style="atx", bullets="-", escape_asterisks=False, escape_underscores=False
)


class ExtractedPage(NamedTuple):
    title: str
    text: str
    language: str


def _convert_element(element: Any) -> str:
    for label in element.select("summary, button"):  # The converter would join it to the next word.
        label.insert_after(" ")
    return str(_converter.convert_soup(element)).strip()


def _remove_elements(root: Tag, selector: str) -> None:
    for element in root.select(selector):
        element.extract()


def _remove_hidden_elements(root: Tag) -> None:
    """A hidden panel that a control expands, as in an accordion or tabs, is content."""
    controls = root.select("[aria-controls]")
    controlled_ids = {*str(element["aria-controls"]).split() for element in controls}
    for element in root.select(_HIDDEN):
        if element.get("id") not in controlled_ids:
            element.extract()


def _get_text(element: Tag | None) -> str:
    return " ".join(element.get_text().split()) if element else ""


def convert_html_fragment(html: str) -> str:
    soup = BeautifulSoup(html, "lxml")
    _remove_elements(soup, _NON_CONTENT)
    _remove_hidden_elements(soup)
    return _convert_element(soup)


def compute_page_digest(html: str) -> str:
    """Return a hash that changes if the result of `extract_page` does, in much less time."""
    if (tree := etree.HTML(html.encode(), etree.HTMLParser(encoding="utf-8"))) is None:
        return ""
    etree.strip_elements(tree, *_NON_TEXT_TAGS, with_tail=False)
    return sha256(etree.tostring(tree)).hexdigest()


def extract_page(html: str, url: str = "") -> ExtractedPage:
    """Relative links are resolved against `url`, because a reply is shown on other pages."""
    soup = BeautifulSoup(html, "lxml")
    language = str(soup.html.get("lang", "")) if soup.html else ""
    _remove_elements(soup, _NON_CONTENT)
    matches = (soup.select(selector) for selector in _MAIN_SELECTORS)
    if not (main := next((elements[0] for elements in matches if len(elements) == 1), None)):
        return ExtractedPage(_get_text(soup.title), "", language)
    if main.name == "body":
        _remove_elements(main, _PAGE_LANDMARKS)
    elif main.name != "article":
        _remove_elements(main, ":scope > aside, .sidebar, [role=complementary]")
    _remove_hidden_elements(main)
    for link in main.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    heading = main.find("h1")
    title = _get_text(heading.extract() if heading else None) or _get_text(soup.title)
    return ExtractedPage(title, _convert_element(main), language)
