"""The dashboard's views."""

from typing import Any
from urllib.parse import urlencode

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseBase
from django.urls import URLPattern, path, re_path
from django.utils import timezone
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.views.decorators.cache import cache_control

from dddk_django.admin import filters, first_replies, reviews
from dddk_django.admin.base import PageAdmin
from dddk_django.admin.dashboard import activity, answers, knowledge, options, support, usage
from dddk_django.admin.dashboard.export import stream_events
from dddk_django.admin.dashboard.report import SAMPLE_AGENT, DashboardReport
from dddk_django.admin.formatting import format_period
from dddk_django.admin.site_access import get_site_choices
from dddk_django.analytics.aggregation import aggregate_new_events
from dddk_django.analytics.scope import ReportScope
from dddk_django.models import AgentSession
from dddk_django.models.admin_pages import Dashboard, FirstReply, ReplyReview
from dddk_django.widget.assets import HTMX_PATH

AGGREGATION_TIMEOUT_SECONDS = 20  # Below the usual request timeout of a web server.
_LIST_FIGURES: dict[Any, tuple[str, ...]] = {
    AgentSession: ("conversations", "without-staff"),
    ReplyReview: reviews.FIGURES,
    FirstReply: (first_replies.FIGURE,),
}
_TARGET_TEMPLATES = frozendict({"dddk-report": "report.html", "dddk-dashboard": "page.html#body"})


@admin.register(Dashboard)
class DashboardAdmin(PageAdmin):
    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("dddk_django.view_intentevent")

    def get_urls(self) -> list[URLPattern]:
        export_view = self.require_view_permission(self.export_view)
        return [
            *super().get_urls(),
            re_path(r"^export\.(?P<format>csv|jsonl)$", export_view, name="dddk_django_export"),
            path("htmx.js", serve_htmx, name="dddk_django_htmx"),
        ]

    def page_view(self, request: HttpRequest) -> HttpResponse:
        form = filters.ScopeForm(request, request.GET)
        is_valid, scope = form.is_valid(), form.scope
        context: dict[str, Any] = {
            "title": capfirst(self.opts.verbose_name),
            "errors": form.get_error_messages(),
            "scope": scope,
            "date_bounds": [filters.MIN_DATE.isoformat(), filters.MAX_DATE.isoformat()],
            "period": format_period(scope),
            "time_zone": timezone.get_current_timezone_name(),
            "presets": _build_presets(scope),
        }
        if is_valid and aggregate_new_events(AGGREGATION_TIMEOUT_SECONDS):
            report = DashboardReport(scope, self._get_list_urls(request))
            context["options"] = options.build_section(report, is_expanded="options" in request.GET)
            context["support"] = support.build_section(report)
            context["answers"] = answers.build_section(report, is_expanded="more" in request.GET)
            context["activity"] = activity.build_section(report)
            context["knowledge"] = knowledge.build_section(request, report)
            context["usage"] = usage.build_section(report)
            context["sample_agent"] = SAMPLE_AGENT if report.has_sample_data else ""
        context["agents"] = sorted({*filters.get_agent_aliases(request), scope.agent} - {""})
        context["sites"] = sorted({*get_site_choices(request), scope.site} - {""})
        name = _TARGET_TEMPLATES.get(request.headers.get("HX-Target", ""), "page.html")
        return self.render_page(request, f"dashboard/{name}", context)

    def _get_list_urls(self, request: HttpRequest) -> dict[str, str]:
        """Return the list of each figure. Without access to it, the figure opens its events."""
        urls = {"": self.reverse_url("intentevent_changelist")}
        for model, figures in _LIST_FIGURES.items():
            site = self.admin_site
            if site.is_registered(model) and site.get_model_admin(model).has_view_permission(
                request
            ):
                url = self.reverse_url(f"{model._meta.model_name}_changelist")
                urls |= dict.fromkeys(figures, url)
        return urls

    def export_view(self, request: HttpRequest, format: str) -> HttpResponseBase:
        if (form := filters.ScopeForm(request, request.GET)).is_valid():
            return stream_events(request, form.scope, format)
        errors = "\n".join(form.get_error_messages())
        return HttpResponseBadRequest(errors, content_type="text/plain; charset=utf-8")


@cache_control(max_age=86_400)
def serve_htmx(request: HttpRequest) -> HttpResponse:
    """Serve htmx, which `collectstatic` omits if the host does not list django_htmx as an app."""
    return HttpResponse(HTMX_PATH.read_bytes(), content_type="text/javascript; charset=utf-8")


def _build_presets(scope: ReportScope) -> list[tuple[str, str, bool]]:
    """Return the label, the query string and the selected state of each preset period."""
    labels = {1: _("Today"), 7: _("7 days"), 30: _("30 days"), 90: _("90 days"), 365: _("365 days")}
    return [
        (label, urlencode({"days": n, **scope.source_parameters}), scope == scope.replace_period(n))
        for n, label in labels.items()
    ]
