"""The list of cases behind the dashboard's time to first staff reply."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.text import Truncator
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from dddk_django.admin.base import TAKEOVER_PERMISSION
from dddk_django.admin.changelist import AppendOnlyAdmin
from dddk_django.admin.drilldown_filter import DrilldownFilter
from dddk_django.admin.formatting import format_duration, format_timestamp
from dddk_django.analytics.cases import ReplyTimes, get_replied_cases, get_reply_times
from dddk_django.models.admin_pages import FirstReply

FIGURE = "first-reply"


class FirstReplyFilter(DrilldownFilter):
    default_parameters = frozendict(figure=FIGURE)
    label = _("Time to first staff reply")

    @cached_property
    def _times(self) -> ReplyTimes:
        return get_reply_times(self.scope)

    def get_total(self) -> int:
        return self._times.case_count

    def describe_sums(self) -> dict[str, str]:
        return {gettext("Median"): format_duration(self._times.median_ms)}

    def iterate_ids(self) -> Iterator[int]:
        cases = get_replied_cases(self.scope).order_by("-opened_at", "-pk")
        return iter(cases.values_list("pk", flat=True))

    def choices(self, changelist: Any) -> Iterator[Any]:
        return iter(())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(pk__in=get_replied_cases(self.scope).values("pk"))


@admin.register(FirstReply)
class FirstReplyAdmin(AppendOnlyAdmin):
    list_display = [
        "render_timestamp",
        "render_reply_time",
        "render_reason",
        "render_conversation_link",
    ]
    list_display_links = actions = None
    list_filter = [FirstReplyFilter]
    ordering = ["-opened_at"]
    site_field = "session__site"

    def has_module_permission(self, request: HttpRequest) -> bool:
        return False  # Only the dashboard links to it.

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        codenames = ("dddk_django.view_intentevent", "dddk_django.view_agentsession")
        return any(map(request.user.has_perm, (*codenames, TAKEOVER_PERMISSION)))

    def get_urls(self) -> list[URLPattern]:
        return self.get_list_urls()

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        return queryset, False

    @admin.display(description=pgettext_lazy("date and time", "time"))
    def render_timestamp(self, case: FirstReply) -> str:
        return format_timestamp(case.opened_at)

    @admin.display(description=_("Time to first staff reply"))
    def render_reply_time(self, case: Any) -> str:
        return format_duration((case.first_reply_at - case.opened_at) / timedelta(milliseconds=1))

    @admin.display(description=_("Asked for a person"))
    def render_reason(self, case: FirstReply) -> str:
        return Truncator(case.reason[:200]).chars(90)

    @admin.display(description=_("conversation"))
    def render_conversation_link(self, case: FirstReply) -> str | None:
        return self.render_session_link(case.session_id)
