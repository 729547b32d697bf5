"""Summarizes finished trials for the terminal."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from math import ceil
from typing import Any

from tabulate import tabulate

from dddk_django.evaluation.runner import Trial


def group_trials[K](trials: Iterable[Trial], get_key: Callable[[Trial], K]) -> dict[K, list[Trial]]:
    groups: dict[K, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(get_key(trial), []).append(trial)
    return groups


def get_alias(trial: Trial) -> str:
    llm = trial.llm or trial.case.agent.llm
    return llm if isinstance(llm, str) else llm.model


def _format_rate(outcomes: Sequence[bool]) -> str:
    """Round down, so that only a complete success is 100%."""
    percentage = f" ({sum(outcomes) * 100 // len(outcomes)}%)" if outcomes else ""
    return f"{sum(outcomes)}/{len(outcomes)}{percentage}"


def _format_cost(usages: Sequence[dict[str, Any]]) -> str:
    costs = [Decimal(usage["cost"]) for usage in usages if usage["cost"] is not None]
    if not costs:
        return "no PRICES" if usages else "-"
    is_exact = len(costs) == len(usages) and not any(usage.get("estimated") for usage in usages)
    return f"{'' if is_exact else '~'}{sum(costs):.6f}"


def _format_percentile(values: Sequence[float], fraction: float) -> str:
    return f"{sorted(values)[ceil(len(values) * fraction) - 1]:.2f} s" if values else "-"


def compute_metrics(trials: Sequence[Trial]) -> dict[str, str]:
    """Return the figures of one alias. After an interruption, only finished trials count."""
    finished = [trial for trial in trials if trial.is_finished]
    case_outcomes = [
        all(trial.has_passed for trial in repeats)
        for repeats in group_trials(finished, lambda trial: trial.case).values()
    ]
    usages = [*trial.usages for trial in finished]
    seconds = [*trial.step_seconds for trial in finished]
    return {
        "Model": ", ".join(dict.fromkeys(usage["model"] for usage in usages)) or "-",
        "Pass rate": _format_rate([trial.has_passed for trial in finished]),
        "Passed every repeat": _format_rate(case_outcomes),
        "Errors": str(sum(bool(trial.error) for trial in finished)),
        "Model calls": str(len(usages)),
        "Input tokens": str(sum(usage["input_tokens"] for usage in usages)),
        "Output tokens": str(sum(usage["output_tokens"] for usage in usages)),
        "Cost": _format_cost(usages),
        "Judge's cost": _format_cost([*trial.judge_usages for trial in finished]),
        "Step latency, median": _format_percentile(seconds, 0.5),
        "Step latency, p95": _format_percentile(seconds, 0.95),
    }


def find_differences(trials: Sequence[Trial]) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the name of each case whose pass rate depends on the alias, with the rates."""
    finished = (trial for trial in trials if trial.is_finished)
    for case, case_trials in group_trials(finished, lambda trial: trial.case).items():
        groups = group_trials(case_trials, get_alias)
        outcomes = {alias: [trial.has_passed for trial in group] for alias, group in groups.items()}
        if len({sum(values) / len(values) for values in outcomes.values()}) > 1:
            rates = {alias: _format_rate(values) for alias, values in outcomes.items()}
            yield case.definition.name, rates


def _describe_failures(trials: Sequence[Trial]) -> Iterator[str]:
    finished = (trial for trial in trials if trial.is_finished)
    for (case, alias), repeats in group_trials(finished, lambda t: (t.case, get_alias(t))).items():
        if failed := [trial for trial in repeats if not trial.has_passed]:
            status = "FAIL" if any(trial.failures for trial in failed) else "ERROR"
            count = f"{len(failed)} of {len(repeats)}"
            lines = [f"{status} {case.path}: {case.definition.name} [{alias}, {count}]"]
            messages = Counter([*(trial.failures or [trial.error]) for trial in failed])
            lines += [f"  {text}" + (f" (x{n})" if n > 1 else "") for text, n in messages.items()]
            yield "\n".join(lines)


def render_report(trials: Sequence[Trial]) -> str:
    metrics = {alias: compute_metrics(g) for alias, g in group_trials(trials, get_alias).items()}
    tables = {"Differences": list(find_differences(trials))}
    tables["Summary"] = [
        (name, {alias: values[name] for alias, values in metrics.items()})
        for name in next(iter(metrics.values()))
    ]
    sections = list(_describe_failures(trials))
    for title, table in tables.items():
        if rows := [[name, *(cells.get(alias, "-") for alias in metrics)] for name, cells in table]:
            sections.append(tabulate(rows, [title, *metrics], disable_numparse=True))
    return escape_controls("\n\n".join(sections))


def escape_controls(text: str) -> str:
    """A model's text may have terminal escapes, or characters that XML forbids."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
