"""The dashboard's table of each option's totals over all wordings of all questions."""

from typing import Any

from dddk_django.admin.dashboard.charts import scale_length
from dddk_django.admin.dashboard.report import DashboardReport
from dddk_django.admin.formatting import format_rate
from dddk_django.analytics.labels import get_option_names
from dddk_django.models.rollups import OPTIONS

MAX_OPTIONS, MAX_EXPANDED_OPTIONS = 8, 500


def build_section(report: DashboardReport, *, is_expanded: bool) -> dict[str, Any]:
    limit = MAX_EXPANDED_OPTIONS if is_expanded else MAX_OPTIONS
    ranking = report.query.get_ranking(OPTIONS, limit + 1)
    totals = {(*OPTIONS, text): ranking[text] for text in list(ranking)[:limit]}
    names = get_option_names(totals.keys(), report.query.scope.sites)
    rows = [
        {
            "label": names[path].label,
            "value": "" if names[path].value == names[path].label else names[path].value,
            "shown": report.render_count(sums.shown, path, "shown"),
            "picked": report.render_count(sums.events, path),
            "rate": format_rate(sums.events, sums.shown),
            "width": scale_length(sums.events, sums.shown),
        }
        for path, sums in totals.items()
    ]
    return {"rows": rows, "can_expand": len(ranking) > limit and not is_expanded}
