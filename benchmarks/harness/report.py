"""Aggregate repeated runs and print them as Markdown tables."""

import statistics
from collections.abc import Iterable, Mapping, Sequence


def get_medians(repeats: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {key: statistics.median(metrics[key] for metrics in repeats) for key in repeats[0]}


def _format_cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 3 else f"{value:.2f}"


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(map(_format_cell, row))} |")
    print(flush=True)
