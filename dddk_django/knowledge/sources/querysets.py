"""The rows of a queryset as documents."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import Manager, Model, QuerySet
from django.utils import translation

from dddk_django.context import AgentContext
from dddk_django.knowledge.documents import Document
from dddk_django.knowledge.sources.base import (
    Source,
    SourceEntry,
    get_context_site,
    get_document_version,
)
from dddk_django.sites.resolution import format_site_name
lazy from dddk_django.knowledge.sources.anonymous_requests import call_as_anonymous
lazy from dddk_django.knowledge.sources.html import convert_html_fragment

type Accessor = str | Callable[[Any], Any]
"""The name of a field, property or method, which may follow relations, or a function of a row."""

_HTML_BLOCK = re.compile(r"</(?:p|div|li|h\d|table)>", re.IGNORECASE)
_PATH_SEPARATOR = re.compile(r"\.|(?<=[^_])__(?=[^_])")
_CHUNK_SIZE = 500


def filter_rows(queryset: QuerySet[Any], item_ids: Collection[str] | None) -> QuerySet[Any]:
    """Return an unevaluated copy of `queryset`, limited to the primary keys in `item_ids`."""
    if item_ids is None:
        return queryset.all()
    if queryset.query.is_sliced or queryset.query.combinator:  # Neither can be filtered.
        item_ids = {str(row.pk) for row in queryset.all()}.intersection(item_ids)
        queryset = queryset.model._base_manager.using(queryset.db)
    return queryset.filter(pk__in=item_ids)


def find_row_ids(queryset: QuerySet[Any], item_ids: Collection[str] | None) -> set[str]:
    return set(map(str, filter_rows(queryset, item_ids).values_list("pk", flat=True)))


def _read_value(row: Model, accessor: Accessor | None) -> Any:
    if not isinstance(accessor, str):
        return accessor(row) if accessor else None
    value: Any = row
    for name in _PATH_SEPARATOR.split(accessor):
        value = None if value is None else getattr(value, name)
    return value() if callable(value) else value


class ModelSource(Source):
    def __init__(
        self,
        queryset: QuerySet[Any] | Manager[Any] | Callable[[AgentContext], QuerySet[Any]],
        *,
        title: Accessor,
        text: Accessor | Sequence[Accessor],
        url: Accessor | None = None,
        language: Accessor | None = None,
        site: Accessor | None = None,
        indexed: QuerySet[Any] | None = None,
    ) -> None:
        """`indexed` is the rows to index if `queryset` is a function. The default is all rows."""
        if isinstance(queryset, QuerySet | Manager):
            indexed = rows = queryset.all()
            self._get_queryset: Callable[[AgentContext], QuerySet[Any]] = lambda ctx: rows
            self.name = rows.model._meta.label
        elif callable(queryset) and not isinstance(queryset, type):
            self._get_queryset, self.name = queryset, getattr(queryset, "__name__", "queryset")
        else:
            raise ImproperlyConfigured(
                f"ModelSource takes a queryset or a function of the context, not {queryset!r}."
            )
        self._indexed, self._title, self._url = indexed, title, url
        self._texts = [text] if isinstance(text, str) or callable(text) else list(text)
        self._language, self._site = language, site

    def _get_indexed_rows(self) -> QuerySet[Any]:
        if self._indexed is None:
            try:
                model = call_as_anonymous(lambda ctx: self._get_queryset(ctx).model)
            except Exception as error:
                raise ImproperlyConfigured(
                    f"The queryset function {self.name} failed for an anonymous visitor, so its"
                    f" model is unknown. Pass indexed=, the rows to index. ({error!r})"
                ) from error
            self._indexed = model._base_manager.all()
        return self._indexed

    def get_model(self, *, can_call_host: bool) -> type[Model] | None:
        is_known = can_call_host or self._indexed is not None
        return self._get_indexed_rows().model if is_known else None

    def list_entries(self, item_ids: Collection[str] | None = None) -> Iterator[SourceEntry]:
        queryset = filter_rows(self._get_indexed_rows(), item_ids)
        for row in _iterate_rows(queryset):
            try:
                document = self._read_row(row)
            except Exception as error:  # One row must not stop the others.
                yield SourceEntry(row.pk, None, partial(_raise_error, error), str(row.pk))
            else:
                load = partial(_convert_text, document)
                yield SourceEntry(row.pk, get_document_version(document), load, str(row.pk))

    def _read_row(self, row: Model) -> Document:
        url = self._url or ("get_absolute_url" if hasattr(row, "get_absolute_url") else None)
        language = _read_value(row, self._language) or ""
        # The indexer has activated LANGUAGE_CODE, and each activation takes several microseconds.
        with translation.override(language) if language else nullcontext():
            texts = (str(_read_value(row, accessor) or "") for accessor in self._texts)
            return Document(
                id=row.pk,
                title=str(_read_value(row, self._title) or ""),
                text="\n\n".join(filter(None, texts)),
                url=str(_read_value(row, url) or ""),
                language=language,
                site=_read_value(row, self._site),
            )

    def find_problems(self) -> Iterator[str]:
        model = self.get_model(can_call_host=False)
        annotations = self._indexed.query.annotations if self._indexed is not None else ()
        for accessor in (self._title, *self._texts, self._url, self._language, self._site):
            name = _PATH_SEPARATOR.split(accessor)[0] if isinstance(accessor, str) else None
            if model and name and not hasattr(model, name) and name not in annotations:
                yield f"{model._meta.label} has no field, property or method {name!r}."

    def find_visible_ids(self, ctx: AgentContext, item_ids: Collection[str] | None) -> set[str]:
        if self._site is None:
            return find_row_ids(self._get_queryset(ctx), item_ids)
        rows, sites = filter_rows(self._get_queryset(ctx), item_ids), ("", get_context_site(ctx))
        return {
            str(row.pk) for row in rows if format_site_name(_read_value(row, self._site)) in sites
        }


def _iterate_rows(queryset: QuerySet[Any]) -> Iterator[Any]:
    """Read in separate queries: on SQLite an open cursor would block every other writer."""
    if queryset.query.is_sliced or queryset.query.combinator:
        yield from queryset
        return
    page = queryset = queryset.order_by("pk")
    while rows := list(page[:_CHUNK_SIZE]):
        yield from rows
        page = queryset.filter(pk__gt=rows[-1].pk)


def _raise_error(error: Exception) -> Document:
    raise error


def _convert_text(document: Document) -> Document:
    if not _HTML_BLOCK.search(document.text):
        return document
    return replace(document, text=convert_html_fragment(document.text))
