"""The pages of a `django.contrib.sitemaps` sitemap as documents."""

from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model, QuerySet
from django.utils import translation

from dddk_django.context import AgentContext
from dddk_django.errors import DddkError
from dddk_django.knowledge.documents import Document
from dddk_django.knowledge.sources.base import Source, SourceEntry, UnreadableDocument
from dddk_django.knowledge.sources.querysets import filter_rows, find_row_ids
from dddk_django.sites.resolution import format_site_name
lazy from dddk_django.knowledge.sources import anonymous_requests
lazy from dddk_django.knowledge.sources.html import compute_page_digest, extract_page

MAX_REDIRECTS = 3


class _RenderedPage(NamedTuple):
    html: str
    content_language: str


def _get_attribute(sitemap: Any, name: str, item: Any) -> Any:
    value = getattr(sitemap, name, None)
    return value(item) if callable(value) else value


class SitemapSource(Source):
    def __init__(self, sitemap: Any, *, host: str = "", site: Any = "") -> None:
        """Pages are requested from `host`. With `site`, only that site retrieves them."""
        if isinstance(sitemap, dict) or not hasattr(sitemap, "location"):
            raise ImproperlyConfigured(
                f"SitemapSource takes one Sitemap class or instance, not {sitemap!r}."
            )
        self._sitemap, self._host, self._site = sitemap, host, site
        self.name = (sitemap if isinstance(sitemap, type) else type(sitemap)).__name__

    def _get_sitemap(self) -> Any:
        return self._sitemap() if isinstance(self._sitemap, type) else self._sitemap

    def get_model(self, *, can_call_host: bool) -> type[Model] | None:
        items = self._get_sitemap().items() if can_call_host else None
        return items.model if isinstance(items, QuerySet) else None

    def list_entries(self, item_ids: Collection[str] | None = None) -> Iterator[SourceEntry]:
        sitemap, site = self._get_sitemap(), format_site_name(self._site)
        host = self._host or anonymous_requests.get_default_host(site)
        if is_queryset := isinstance(items := sitemap.items(), QuerySet):
            items = filter_rows(items, item_ids)
        for item in items:
            item_id = str(item.pk) if is_queryset else self._get_location(sitemap, item)
            # A date cannot tell two edits of one day apart, and a save may not change `lastmod`.
            lastmod = _get_attribute(sitemap, "lastmod", item)
            is_versioned = isinstance(lastmod, datetime) and item_ids is None
            version = (str(lastmod), host, site) if is_versioned else None
            languages = sitemap.get_languages_for_item(item) if sitemap.i18n else [None]
            paths = {self._get_location(sitemap, item, code): code for code in reversed(languages)}
            for path, language in paths.items():
                render = cache(partial(self._render_page, path, host, language))
                load = partial(self._extract_document, render, path, language)
                page_version = version or partial(self._compute_version, render, language)
                yield SourceEntry(path, page_version, load, item_id)

    def _get_location(self, sitemap: Any, item: Any, language: str | None = None) -> str:
        with translation.override(language or settings.LANGUAGE_CODE):
            return str(_get_attribute(sitemap, "location", item))

    def _compute_version(self, render: Callable[[], _RenderedPage], language: str | None) -> object:
        html, content_language = render()
        return compute_page_digest(html), language, content_language, format_site_name(self._site)

    def _extract_document(
        self, render: Callable[[], _RenderedPage], path: str, language: str | None
    ) -> Document:
        html, content_language = render()
        page = extract_page(html, path)
        language = language or page.language or content_language
        return Document(path, page.title or path, page.text, path, language, self._site)

    def _render_page(self, path: str, host: str, language: str | None) -> _RenderedPage:
        url = path
        for _ in range(MAX_REDIRECTS + 1):
            request = anonymous_requests.build_request(
                url, host, language or settings.LANGUAGE_CODE
            )
            response: Any = anonymous_requests.get_response(request)
            target = urlsplit(urljoin(url, response.get("Location", "")))
            # Only a redirect that adds a slash or a language prefix leads to the same page.
            is_same_page = target.path.rstrip("/").endswith(urlsplit(path).path.rstrip("/") or "/")
            if not (300 <= response.status_code < 400 and is_same_page):
                break
            url, host = target._replace(scheme="", netloc="").geturl(), target.netloc or host
        if (status := response.status_code) != 200:
            error_class = DddkError if status >= 500 else UnreadableDocument
            raise error_class(f"An anonymous visitor of {host} gets HTTP {status}.")
        if "html" not in response.get("Content-Type", ""):
            raise UnreadableDocument(f"Its type is {response.get('Content-Type')}, not HTML.")
        html = b"".join(response).decode(response.charset, "replace")
        return _RenderedPage(html, response.get("Content-Language", ""))

    def find_visible_ids(self, ctx: AgentContext, item_ids: Collection[str] | None) -> set[str]:
        sitemap = self._get_sitemap()
        if isinstance(items := sitemap.items(), QuerySet):
            return find_row_ids(items, item_ids)
        return {self._get_location(sitemap, item) for item in items}
