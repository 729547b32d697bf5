"""Writes trials as JUnit XML: a suite for each alias, and a test for each repeat of a case."""

import json
from collections.abc import Sequence
from pathlib import Path

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from dddk_django.evaluation import report
from dddk_django.evaluation.report import escape_controls
from dddk_django.evaluation.runner import Trial


def _build_test(trial: Trial, alias: str, has_repeats: bool) -> TestCase:
    name = trial.case.definition.name + (f" [{trial.repeat_number}]" if has_repeats else "")
    class_name = f"{alias}.{trial.case.path.with_suffix('').as_posix()}"
    test = TestCase(escape_controls(name), escape_controls(class_name), sum(trial.step_seconds))
    if not trial.is_finished:
        test.result = [Skipped("The evaluation was interrupted.")]
    elif not trial.has_passed:
        message = escape_controls("\n".join(trial.failures) or trial.error)
        result = (Failure if trial.failures else Error)(message.partition("\n")[0])
        result.text = message
        test.result = [result]
    test.system_out = escape_controls(json.dumps(trial.transcript, ensure_ascii=False, indent=2))
    return test


def write_junit_report(trials: Sequence[Trial], path: Path) -> None:
    document, has_repeats = JUnitXml("dddk_eval"), any(t.repeat_number > 1 for t in trials)
    differences = list(report.find_differences(trials))
    for alias, group in report.group_trials(trials, report.get_alias).items():
        suite = TestSuite(alias)
        for name, value in report.compute_metrics(group).items():
            suite.add_property(name, value)
        for name, rates in differences:
            suite.add_property(escape_controls(f"Difference: {name}"), rates.get(alias, "-"))
        suite.add_testcases([_build_test(trial, alias, has_repeats) for trial in group])
        document.add_testsuite(suite)
    document.update_statistics()  # type: ignore[no-untyped-call]
    document.write(str(path))
