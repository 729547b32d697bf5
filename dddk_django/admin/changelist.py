"""Change lists for millions of rows: no counts, no joins, and ordering only by an index."""

from itertools import islice
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ORDER_VAR, PAGE_VAR, SEARCH_VAR, ChangeList
from django.db.models import Q
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dddk_django.admin.base import ReadOnlyAdmin
from dddk_django.admin.drilldown_filter import DrilldownFilter
from dddk_django.admin.formatting import format_label_value, format_number
from dddk_django.analytics.aggregation import aggregate_new_events
from dddk_django.search.lexicon import index_complete_blocks
from dddk_django.search.query import SearchTerm, parse_search_terms

MAX_PAGE_NUMBER = 1_000_000
INDEXING_TIMEOUT_SECONDS = 1  # For each search.
AGGREGATION_TIMEOUT_SECONDS = 5


class UncountedChangeList(ChangeList):
    model_admin: AppendOnlyAdmin

    def get_ordering(self, request: HttpRequest, queryset: Any) -> Any:
        self.params.pop(ORDER_VAR, None)
        return super().get_ordering(request, queryset)

    def get_results(self, request: HttpRequest) -> None:
        page, size = self.page_num, self.list_per_page
        if not 1 <= page <= MAX_PAGE_NUMBER:
            raise IncorrectLookupParameters
        rows = self._load_rows((page - 1) * size, page * size + 1)  # One more detects a next page.
        self.result_list = rows[:size]
        self.model_admin.prepare_rows(self.result_list)
        self.total = spec.get_total() if (spec := self._get_sole_drilldown()) else None
        self.result_count = self.full_result_count = self.total or len(self.result_list)
        self.show_full_result_count = self.can_show_all = self.multi_page = False
        self.show_admin_actions = bool(rows)
        self.newer_url = page > 1 and self.get_query_string({PAGE_VAR: page - 1})
        self.older_url = len(rows) > size and self.get_query_string({PAGE_VAR: page + 1})

    @property
    def drilldown_filter(self) -> DrilldownFilter | None:
        return next((spec for spec in self.filter_specs if isinstance(spec, DrilldownFilter)), None)

    def describe_totals(self) -> list[str]:
        """Return the dashboard's figures for this list, unless another filter narrows it."""
        if self.total is None or not (spec := self.drilldown_filter):
            return []
        totals = {_("Total"): format_number(self.total), **spec.describe_sums()}
        return [format_label_value(*item) for item in totals.items()]

    def _get_sole_drilldown(self) -> DrilldownFilter | None:
        names = {name for name, value in self.params.items() if value}
        spec = self.drilldown_filter
        return spec if spec and names <= set(spec.used_parameters) else None

    def _load_rows(self, start: int, end: int) -> list[Any]:
        if not (spec := self._get_sole_drilldown()):
            return self.model_admin.load_rows(self.queryset, self.query, start, end)
        ids = list(islice(spec.iterate_ids(), start, end))
        rows = self.root_queryset.in_bulk(ids)
        return [rows[pk] for pk in ids if pk in rows]


class AppendOnlyAdmin(ReadOnlyAdmin):
    """A searchable list of rows that are deleted only with their owner."""

    change_list_template = "dddk_django/admin/change_list.html"
    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    sortable_by = ()
    list_select_related = ()  # With the default joins, SQLite sorts the whole table.
    uses_search_index = searches_events = True
    always_aggregates = False

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return UncountedChangeList

    def get_urls(self) -> list[URLPattern]:
        urls = super().get_urls()
        for url in urls:
            if str(url.name).endswith("_changelist"):  # A search writes to the index.
                url.callback = self.disable_atomic_requests(url.callback)
        return urls

    def get_list_urls(self) -> list[URLPattern]:
        """Return the URL of the list alone, for rows that have no page of their own."""
        return [url for url in AppendOnlyAdmin.get_urls(self) if str(url.pattern) == ""]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        context: dict[str, Any] = {"title": capfirst(self.opts.verbose_name_plural)}
        is_event_search = self.searches_events and request.GET.get(SEARCH_VAR)
        reads_rollups = self.always_aggregates or is_event_search or "figure" in request.GET
        if reads_rollups and self.has_view_permission(request):
            context["has_backlog"] = not aggregate_new_events(AGGREGATION_TIMEOUT_SECONDS)
        return super().changelist_view(request, context | (extra_context or {}))

    def load_rows(self, queryset: Any, query: str, start: int, end: int) -> list[Any]:
        """Return a slice of `queryset`, which already matches the search string `query`."""
        return list(queryset[start:end])

    def prepare_rows(self, rows: list[Any]) -> None:
        """Load what the columns of one page need."""

    def render_session_link(self, pk: int | None, fragment: str = "") -> str | None:
        if pk is None:
            return None
        url = self.reverse_url("agentsession_change", pk)
        return format_html('<a href="{}{}">#{}</a>', url, fragment, pk)

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        if not search_term.strip():
            return queryset, False
        if self.uses_search_index:
            index_complete_blocks(INDEXING_TIMEOUT_SECONDS)
        return queryset.filter(*map(self.build_term_filter, parse_search_terms(search_term))), False

    def build_term_filter(self, term: SearchTerm) -> Q:
        index_filter = term.build_index_filter() if self.uses_search_index else None
        return (index_filter or Q()) & term.build_text_filter(*self.search_fields)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Allow only a cascade, which the admin of another model (such as the user) checks."""
        view = request.resolver_match.func if request.resolver_match else None
        return obj is not None and getattr(view, "model_admin", self) is not self
