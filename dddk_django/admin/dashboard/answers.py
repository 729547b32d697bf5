"""The dashboard section on questions shown and options picked."""

from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from dddk_django.admin.dashboard.charts import ChartSeries, scale_length
from dddk_django.admin.dashboard.report import DashboardBar, DashboardReport, build_bar_list
from dddk_django.admin.formatting import format_duration, format_number, format_rate
from dddk_django.analytics import drilldown
from dddk_django.analytics.increments import ANSWERS
from dddk_django.analytics.labels import get_answer_label, get_option_labels
from dddk_django.analytics.queries import Ranking, RollupSums
from dddk_django.models import Intent
from dddk_django.models.rollups import OUTCOME, TopicPath

MAX_QUESTIONS, MAX_EXPANDED_QUESTIONS, MAX_OPTIONS = 6, 48, 6
OUTCOME_MEASURES = ("picked", "dismissed", "unanswered")


def build_section(report: DashboardReport, *, is_expanded: bool) -> dict[str, Any]:
    def build_bar(name: str, tone: str = "main") -> DashboardBar:
        return report.build_bar(drilldown.NAMED_DRILLDOWNS[name].label, (OUTCOME, name), tone)

    via_bars = [build_bar(f"picked-{via}") for via in ("gesture", "text")]
    via_bars += [build_bar(f"dismissed-{via}", "warm") for via in ("gesture", "text")]
    latency_bars = [build_bar(f"time-{n}") for n in range(len(drilldown.LATENCY_BUCKET_LABELS))]
    limit = MAX_EXPANDED_QUESTIONS if is_expanded else MAX_QUESTIONS
    ranking = report.query.get_ranking(ANSWERS, limit + 1)
    options = report.query.get_rankings([(*ANSWERS, text) for text in ranking][:limit], MAX_OPTIONS)
    option_paths = [(*path, value) for path in options for value in options[path]]
    labels = get_option_labels(option_paths, report.query.scope.sites)
    series = report.series[ANSWERS]
    ended = [sums.events - sums.picked - sums.dismissed for sums in series]  # Expired or closed.
    picked, dismissed = [s.picked for s in series], [s.dismissed for s in series]
    chart_series = (
        ChartSeries(pgettext("question", "Picked"), "main", picked, figure="picked"),
        ChartSeries(pgettext("question", "Dismissed"), "warm", dismissed, figure="dismissed"),
        ChartSeries(_("Ended unanswered"), "quiet", ended, figure="ended"),
    )
    return {
        "tiles": _build_tiles(report),
        "chart": report.build_chart(_("Answers over time"), ANSWERS, *chart_series),
        "via_list": build_bar_list(_("Gesture or text"), via_bars),
        "latency_list": build_bar_list(_("Time to answer"), latency_bars),
        "questions": [_build_card(report, p, ranking[p[-1]], options[p], labels) for p in options],
        "can_expand": len(ranking) > limit and not is_expanded,
    }


def _build_tiles(report: DashboardReport) -> list[Any]:
    sums, trend = report.totals[ANSWERS], report.format_trend(ANSWERS)
    caption = report.render_caption(_("Questions shown: %(count)s"), sums.shown, "shown")
    latency = format_duration(sums.mean_latency_ms)
    return [
        report.build_count_tile(pgettext("to a question", "Answers"), caption, ANSWERS, trend),
        *(
            report.build_rate_tile(
                str(drilldown.NAMED_DRILLDOWNS[name].label),
                (getattr(sums, name), name),
                (sums.shown, "shown"),
            )
            for name in OUTCOME_MEASURES
        ),
        report.build_tile(_("Time to answer"), latency, _("On average"), "timed"),
    ]


def _build_card(
    report: DashboardReport, path: TopicPath, sums: RollupSums, options: Ranking, labels: Any
) -> dict[str, Any]:
    """Return the context of the question at `path`. `labels` maps option paths to labels."""
    maximum = max((max(o.shown, o.events) for o in options.values()), default=0)

    def build_option(option_path: TopicPath, option: RollupSums) -> dict[str, Any]:
        # An answer that is not an option, such as a form submission, is always available.
        shown, shown_path = (option.shown, option_path) if option.shown else (sums.shown, path)
        return {
            "label": labels.get(option_path) or get_answer_label(Intent.ANSWERED, option_path[-1]),
            "value": option_path[-1] if option_path in labels else "",
            "url": report.build_url(option_path),
            "shown_url": report.build_url(shown_path, "shown"),
            "picked": format_number(option.events),
            "shown": format_number(shown),
            "rate": format_rate(option.events, shown),
            "picked_width": scale_length(option.events, maximum),
            "shown_width": scale_length(option.shown, maximum),
        }

    return {
        "text": path[-1],
        "url": report.build_url(path),
        "shown_url": report.build_url(path, "shown"),
        "shown": format_number(sums.shown),
        "answers": format_number(sums.events),
        "outcomes": [
            (
                drilldown.NAMED_DRILLDOWNS[name].label,
                report.render_count(getattr(sums, name), path, name),
                format_rate(getattr(sums, name), sums.shown),
            )
            for name in OUTCOME_MEASURES
        ],
        "latency": format_duration(sums.mean_latency_ms),
        "latency_url": report.build_url(path, "timed"),
        "options": [build_option((*path, value), option) for value, option in options.items()],
    }
