"""The dashboard section on unanswered questions and cited pages."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import NoReverseMatch, reverse

from dddk_django.admin.dashboard.report import DashboardReport
from dddk_django.admin.drilldown_filter import GAP_PREFIX
from dddk_django.admin.site_access import get_site_choices
from dddk_django.analytics.increments import CITATIONS, RATING_MEASURES, parse_page_key
from dddk_django.conf import get_config
lazy from dddk_django.knowledge import gaps

ROW_COUNT = 10


def build_section(request: HttpRequest, report: DashboardReport) -> dict[str, Any] | None:
    if not get_config().knowledge:
        return None
    try:
        add_url = reverse("admin:dddk_django_knowledgeanswer_add")
    except NoReverseMatch:  # The host's admin site does not list the model.
        add_url = ""
    scope = report.query.scope
    # Without several sites, the one host name that visitors used must not limit an answer.
    has_sites = scope.allowed_sites is not None or len(get_site_choices(request)) > 1
    rows = []
    for group in gaps.find_gap_groups(scope.event_filter)[:ROW_COUNT]:
        parameters = {"question": group.question[:255], "knowledge_base": group.knowledge_base}
        query = urlencode(parameters | ({"site": group.site} if has_sites else {}))
        count = report.render_count(group.count, f"{GAP_PREFIX}{group.event_ids[0]}")
        rows.append((group, count, f"{add_url}?{query}"))
    pages = []
    for text, sums in report.query.get_ranking(CITATIONS, ROW_COUNT).items():
        measures = ("events", *RATING_MEASURES.values())
        counts = [report.render_count(getattr(sums, m), (*CITATIONS, text), m) for m in measures]
        pages.append((*parse_page_key(text), counts))
    return {
        "gaps": rows,
        "pages": pages,
        "has_sites": has_sites,
        "can_add": add_url and request.user.has_perm("dddk_django.add_knowledgeanswer"),
        "can_try": add_url and request.user.has_perm("dddk_django.view_knowledgeanswer"),
    }
