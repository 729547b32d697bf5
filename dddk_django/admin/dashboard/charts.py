"""SVG chart geometry. Lengths are percentages, so a chart fits any width without a script."""

from collections.abc import Callable, Sequence
from html import escape
from math import ceil, floor, log10
from typing import Any, NamedTuple

from django.utils.formats import date_format
from django.utils.safestring import mark_safe

from dddk_django.admin import formatting
from dddk_django.analytics.scope import MAX_WEEKLY_DAYS, ReportScope

GRID_LINE_COUNT, DATE_LABEL_COUNT = 4, 6


def scale_length(part: float, total: float) -> str:
    """Return a percentage as a string, because a template would localize a float."""
    return f"{min(100 * part / total, 100) if total else 0:.2f}%"


class ChartSeries(NamedTuple):
    label: str
    tone: str
    values: Sequence[float]
    is_cost: bool = False
    figure: str = ""  # The name of its drill-down, if the chart has several series.


class TimeAxis:
    def __init__(self, scope: ReportScope) -> None:
        self.intervals = intervals = scope.split_into_intervals()
        self.names = [formatting.format_period(interval) for interval in intervals]
        count, step = len(intervals), ceil(len(intervals) / DATE_LABEL_COUNT)
        format = "MONTH_DAY_FORMAT" if scope.day_count <= MAX_WEEKLY_DAYS else "YEAR_MONTH_FORMAT"
        self.ticks = [
            (scale_length(index + 0.5, count), date_format(intervals[index].start, format))
            for index in range(step // 2, count, step)
        ]


def build_column_chart(
    title: str, axis: TimeAxis, series: Sequence[ChartSeries], build_url: Callable[..., str]
) -> dict[str, Any]:
    """Return the context of a chart with one stacked column for each interval of `axis`."""
    stacks, is_cost = list(zip(*(item.values for item in series), strict=True)), series[0].is_cost
    maximum, count = max(map(sum, stacks)), len(stacks)
    format_value = formatting.format_cost if is_cost else formatting.format_number
    step = _round_grid_step(maximum / GRID_LINE_COUNT, resolution=1e-6 if is_cost else 1)
    tooltip_formats = [escape(formatting.format_label_value(item.label, "{}")) for item in series]
    # The markup is built here, because template loops over hundreds of columns are slow.
    columns, table_rows = [], []
    for index, stack in enumerate(stacks):
        name, url = escape(axis.names[index]), escape(build_url("", axis.intervals[index]))
        values = [escape(format_value(value)) for value in stack]
        tooltip = "\n".join([name, *map(str.format, tooltip_formats, values, strict=True)])
        shapes = _render_column(series, index, count, step * GRID_LINE_COUNT)
        columns.append(f'<a href="{url}" tabindex="-1"><title>{tooltip}</title>{shapes}</a>')
        urls = (escape(build_url(item.figure, axis.intervals[index])) for item in series)
        cells = "".join(map('<td><a href="{}">{}</a></td>'.format, urls, values, strict=True))
        table_rows.append(f'<tr><th scope="row">{name}</th>{cells}</tr>')
    precision = len(f"{step:.8f}".rstrip("0").partition(".")[2])
    labels = [formatting.format_number(n * step, precision) for n in range(GRID_LINE_COUNT + 1)]
    return {
        "title": title,
        "series": series,
        "is_empty": not maximum,
        "columns": mark_safe("".join(columns)),
        "table_rows": mark_safe("".join(table_rows)),
        "x_ticks": axis.ticks,
        "y_ticks": [(scale_length(n, GRID_LINE_COUNT), y) for n, y in enumerate(labels[::-1])],
    }


def _render_column(series: Sequence[ChartSeries], index: int, count: int, y_max: float) -> str:
    """Return a full-height hit area, then the segments of column `index` from the bottom up."""
    svg = f'<rect x="{scale_length(index, count)}" width="{scale_length(1, count)}" height="100%"/>'
    horizontal = f'x="{scale_length(index + 0.15, count)}" width="{scale_length(0.7, count)}"'
    y = y_max
    for item in series:
        if value := item.values[index]:
            y -= value
            vertical = f'y="{scale_length(y, y_max)}" height="{scale_length(value, y_max)}"'
            svg += f'<rect class="dddk-{item.tone}" {horizontal} {vertical} rx="1.5"/>'
    return svg


def _round_grid_step(minimum: float, resolution: float) -> float:
    minimum = max(minimum, resolution)
    unit = 10.0 ** floor(log10(minimum))
    steps = (1, 2, 3, 4, 5, 6, 8, 10) if unit == resolution else (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
    return next(step * unit for step in steps if step * unit >= minimum)
