"""The rollup sums that the dashboard's sections share, and their tiles, bars and links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from dddk_django.admin.dashboard import charts
from dddk_django.admin.formatting import format_number, format_percent, format_rate
from dddk_django.analytics.drilldown import NAMED_DRILLDOWNS, get_drilldown_name
from dddk_django.analytics.increments import ANSWERS, CONVERSATIONS, DOWNVOTES, LLM_CALLS, UPVOTES
from dddk_django.analytics.queries import RollupQuery
from dddk_django.analytics.scope import ONE_DAY, ReportScope
from dddk_django.models.intents import INTENT_LABELS
from dddk_django.models.rollups import AGENT, KIND, OUTCOME, TopicPath

SAMPLE_AGENT = "sample-data"  # The dashboard marks events with this alias as synthetic.

type Target = str | TopicPath  # The name of a drill-down, or a topic.


@dataclass(frozen=True)
class DashboardTile:
    label: str
    value: str
    caption: str
    url: str
    trend: str = ""


@dataclass
class DashboardBar:
    label: object
    count: int
    url: str
    tone: str = "main"
    detail: str = ""


class DashboardReport:
    def __init__(self, scope: ReportScope, list_urls: Mapping[str, str]) -> None:
        """`list_urls` has the event list's URL under "", and the URLs of other lists by figure."""
        self.query, self._axis = RollupQuery(scope), charts.TimeAxis(scope)
        self._list_urls = list_urls
        paths: list[TopicPath] = [*((KIND, kind) for kind in INTENT_LABELS), (AGENT, SAMPLE_AGENT)]
        paths += [d.path for d in NAMED_DRILLDOWNS.values() if d.path[0] == OUTCOME]
        self.totals = self.query.get_totals(paths) | self.query.get_totals([UPVOTES, DOWNVOTES])
        self.has_sample_data = self.totals[AGENT, SAMPLE_AGENT].events > 0
        chart_paths = [ANSWERS, CONVERSATIONS, LLM_CALLS]
        self.series = self.query.get_series(chart_paths, self._axis.intervals)
        previous = scope.replace_period(scope.day_count, scope.start - ONE_DAY)
        self._previous_totals = RollupQuery(previous).get_totals(chart_paths)

    def build_url(
        self, target: Target, measure: str = "events", scope: ReportScope | None = None
    ) -> str:
        """Return the URL of the list whose total is the `measure` of `target`."""
        name = target if isinstance(target, str) else get_drilldown_name(target, measure)
        list_url = self._list_urls.get(name, self._list_urls[""])
        return f"{list_url}?figure={name}&{(scope or self.query.scope).query_string}"

    def render_count(self, count: int, target: Target, measure: str = "events") -> SafeString:
        url = self.build_url(target, measure)
        return format_html('<a class="dddk-number" href="{}">{}</a>', url, format_number(count))

    def render_caption(self, text: str, count: int, target: Target) -> SafeString:
        """Replace `%(count)s` in `text` with a link."""
        return mark_safe(escape(text) % {"count": self.render_count(count, target)})

    def build_tile(
        self, label: str, value: str, caption: str, target: Target, trend: str = ""
    ) -> DashboardTile:
        return DashboardTile(label, value, caption, self.build_url(target), trend)

    def build_count_tile(self, label: str, caption: str, path: TopicPath, trend: str = "") -> Any:
        return self.build_tile(label, format_number(self.totals[path].events), caption, path, trend)

    def build_rate_tile(
        self, label: str, part: tuple[int, Target], total: tuple[int, Target]
    ) -> DashboardTile:
        links = {"count": self.render_count(*part), "total": self.render_count(*total)}
        caption = mark_safe(escape(_("%(count)s of %(total)s")) % links)
        return self.build_tile(label, format_rate(part[0], total[0]), caption, part[1])

    def build_bar(self, label: object, path: TopicPath, tone: str = "main") -> DashboardBar:
        return DashboardBar(label, self.totals[path].events, self.build_url(path), tone)

    def build_chart(self, title: str, path: TopicPath, *series: charts.ChartSeries) -> Any:
        default_name = get_drilldown_name(path)

        def build_interval_url(name: str, interval: ReportScope) -> str:
            return self.build_url(name or default_name, scope=interval)

        return charts.build_column_chart(title, self._axis, series, build_interval_url)

    def format_trend(self, path: TopicPath, measure: str = "events") -> str:
        """Return the change in `measure` since the preceding period of the same length."""
        current = getattr(self.totals[path], measure)
        previous = getattr(self._previous_totals[path], measure)
        # A tenfold increase means that the agent was barely in use before, which is not a trend.
        if current == previous or current >= 10 * previous:
            return ""
        arrow = "↑" if current > previous else "↓"
        return f"{arrow} {format_percent(abs(current - previous), previous)}"


def build_bar_list(title: str, bars: Sequence[DashboardBar], total: int = 0) -> dict[str, Any]:
    """Return a bar chart's context. Shares are of `total`, which defaults to the sum of `bars`."""
    counts = [bar.count for bar in bars]
    total, maximum = total or sum(counts), max(counts, default=0)
    rows = [
        (bar, format_number(n), format_percent(n, total), charts.scale_length(n, maximum))
        for bar, n in zip(bars, counts, strict=True)
    ]
    return {"title": title, "rows": rows if maximum else []}
