"""The dashboard section on sessions, run outcomes, feedback and other events."""

from typing import Any

from django.utils.html import escape
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from dddk_django.admin.dashboard.charts import ChartSeries
from dddk_django.admin.dashboard.report import DashboardBar, DashboardReport, build_bar_list
from dddk_django.admin.formatting import format_label_value
from dddk_django.analytics.increments import (
    CONVERSATIONS,
    DOWNVOTES,
    KINDS_GROUPED_BY_ANSWER,
    UPVOTES,
)
from dddk_django.analytics.labels import get_answer_label
from dddk_django.models.intents import INTENT_LABELS, Intent
from dddk_django.models.rollups import KIND, OUTCOME, TopicPath

MAX_BARS = 6
COMPLETED, STOPPED = (KIND, Intent.RUN_COMPLETED), (KIND, Intent.RUN_STOPPED)
FAILURES, FEEDBACK = (KIND, Intent.TOOL_FAILED), (KIND, Intent.FEEDBACK)
COMMANDS, APPROVALS = (KIND, Intent.PALETTE), (KIND, Intent.CONFIRMED)


def build_section(report: DashboardReport) -> dict[str, Any]:
    counts = {path: sums.events for path, sums in report.totals.items()}
    runs = [report.build_bar(pgettext("reply", "Completed"), COMPLETED, "good")]
    runs += _build_top_bars(report, STOPPED, "warm")
    votes = [report.build_bar(_("Helpful"), UPVOTES, "good")]
    votes += [report.build_bar(_("Not helpful"), DOWNVOTES, "bad")]
    kinds = report.query.get_ranking((KIND,), len(INTENT_LABELS) + 2 * MAX_BARS)
    custom_events = [
        DashboardBar(kind, sums.events, report.build_url((KIND, kind)))
        for kind, sums in kinds.items()
        if kind not in INTENT_LABELS
    ]
    commands = _build_top_bars(report, COMMANDS)
    optional_lists = [  # Only sites that use the palette or `track` have these.
        build_bar_list(_("Top palette commands"), commands, counts[COMMANDS]),
        build_bar_list(_("Your own events"), custom_events),
    ]
    session_counts = [sums.events for sums in report.series[CONVERSATIONS]]
    series = ChartSeries(_("Conversations"), "main", session_counts)
    return {
        "tiles": _build_tiles(report, counts),
        "chart": report.build_chart(_("Conversations over time"), CONVERSATIONS, series),
        "bar_lists": [
            build_bar_list(_("How replies ended"), runs),
            build_bar_list(_("Feedback"), votes),
            build_bar_list(_("Tool failures"), _build_failure_bars(report), counts[FAILURES]),
            build_bar_list(_("Approvals"), _build_top_bars(report, APPROVALS)),
            *(bar_list for bar_list in optional_lists if bar_list["rows"]),
        ],
    }


def _build_tiles(report: DashboardReport, counts: dict[TopicPath, int]) -> list[Any]:
    def build_rate_tile(label: str, *paths: TopicPath) -> Any:
        return report.build_rate_tile(label, *((counts[path], path) for path in paths))

    caption, trend = _("Started in this period"), report.format_trend(CONVERSATIONS)
    return [
        report.build_count_tile(_("Conversations"), caption, CONVERSATIONS, trend),
        build_rate_tile(_("Replies completed"), COMPLETED, (OUTCOME, "replies")),
        build_rate_tile(_("Rated helpful"), UPVOTES, FEEDBACK),
        report.build_count_tile(_("Tool failures"), _("Calls that gave no result"), FAILURES),
    ]


def _build_top_bars(report: DashboardReport, path: TopicPath, tone: str = "main") -> list[Any]:
    ranking = report.query.get_ranking(path, MAX_BARS) if report.totals[path].events else {}
    bars = []
    for text, sums in ranking.items():
        label = get_answer_label(path[1], text) if path[1] in KINDS_GROUPED_BY_ANSWER else text
        bars.append(DashboardBar(label, sums.events, report.build_url((*path, text)), tone))
    return bars


def _build_failure_bars(report: DashboardReport) -> list[DashboardBar]:
    bars = _build_top_bars(report, FAILURES, "bad")
    causes = report.query.get_rankings([(*FAILURES, bar.label) for bar in bars], 3)
    for bar in bars:
        details = (
            format_label_value(
                escape(get_answer_label(Intent.TOOL_FAILED, cause)),
                report.render_count(sums.events, (*FAILURES, bar.label, cause)),
            )
            for cause, sums in causes[*FAILURES, bar.label].items()
        )
        bar.detail = mark_safe(" · ".join(details))
    return bars
