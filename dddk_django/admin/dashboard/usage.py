"""The dashboard section on model latency, tokens and cost."""

from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from dddk_django.admin import formatting
from dddk_django.admin.dashboard.charts import ChartSeries, scale_length
from dddk_django.admin.dashboard.report import DashboardReport
from dddk_django.admin.formatting import (
    abbreviate_number,
    format_duration,
    format_number,
    format_spend,
)
from dddk_django.analytics.increments import CONVERSATIONS, LLM_CALLS
from dddk_django.conf import get_config
from dddk_django.models.rollups import OUTCOME
from dddk_django.quotas import get_anonymous_tokens_today

MAX_MODELS = 8


def build_section(report: DashboardReport) -> dict[str, Any]:
    models = []
    for name, sums in report.query.get_ranking(LLM_CALLS, MAX_MODELS).items():
        counts = map(format_number, (sums.events, sums.input_tokens, sums.output_tokens))
        hit_rate = formatting.format_hit_rate(sums)
        cells = [*counts, hit_rate, format_duration(sums.mean_latency_ms), format_spend(sums)]
        models.append((name, report.build_url((*LLM_CALLS, name)), cells))
    used, limit = get_anonymous_tokens_today(), get_config().limits.anonymous_tokens_per_day
    return {
        "tiles": _build_tiles(report),
        "chart": _build_chart(report),
        "models": models,
        "budget": {
            "used": format_number(used),
            "limit": format_number(limit),
            "share": formatting.format_percent(used, limit),
            "width": scale_length(used, limit),
            "tone": "bad" if used >= limit else "warm" if used >= 0.8 * limit else "good",
        },
    }


def _build_tiles(report: DashboardReport) -> list[Any]:
    sums, trend = report.totals[LLM_CALLS], report.format_trend(LLM_CALLS, "nanocost")
    prices = _("At the prices you set")
    if unpriced_count := report.totals[OUTCOME, "llm-unpriced"].events:
        text = _("Calls with no price set: %(count)s")
        prices = report.render_caption(text, unpriced_count, "llm-unpriced")
    failure_count = report.totals[OUTCOME, "llm-failed"].events
    failures = report.render_caption(_("Failed calls: %(count)s"), failure_count, "llm-failed")
    output = _("Output tokens: %(count)s") % {"count": abbreviate_number(sums.output_tokens)}
    tokens = abbreviate_number(sums.input_tokens + sums.output_tokens)
    session_cost = format_spend(sums, report.totals[CONVERSATIONS].events)
    latency = format_duration(sums.mean_latency_ms)
    hit_rate = formatting.format_hit_rate(sums)
    return [
        report.build_tile(pgettext("noun", "Spend"), format_spend(sums), prices, LLM_CALLS, trend),
        report.build_tile(_("Per conversation"), session_cost, _("On average"), CONVERSATIONS),
        report.build_tile(_("Cache hit rate"), hit_rate, _("Of input tokens"), LLM_CALLS),
        report.build_count_tile(_("Model calls"), failures, LLM_CALLS),
        report.build_tile(_("Tokens"), tokens, output, LLM_CALLS),
        report.build_tile(_("Time to first token"), latency, _("On average"), LLM_CALLS),
    ]


def _build_chart(report: DashboardReport) -> Any:
    if report.totals[LLM_CALLS].nanocost:
        costs = [sums.nanocost / 1e9 for sums in report.series[LLM_CALLS]]
        series = ChartSeries(pgettext("noun", "Spend"), "good", costs, is_cost=True)
        return report.build_chart(_("Spend over time"), LLM_CALLS, series)
    tokens = [sums.input_tokens + sums.output_tokens for sums in report.series[LLM_CALLS]]
    series = ChartSeries(_("Tokens"), "good", tokens)
    return report.build_chart(_("Tokens over time"), LLM_CALLS, series)
