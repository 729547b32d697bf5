from argparse import ArgumentParser, ArgumentTypeError
from contextlib import closing, suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from dddk_django.concurrency import executors
from dddk_django.concurrency.sync_bridge import iterate_sync
from dddk_django.conf import get_config
from dddk_django.evaluation.junit import write_junit_report
from dddk_django.evaluation.loading import CaseError, LoadedCase, load_cases
from dddk_django.evaluation.report import render_report
from dddk_django.evaluation.runner import Trial, run_trials
from dddk_django.management.progress import create_progress_bar

INTERRUPTED_EXIT_CODE = 130


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a positive integer, not {text!r}")
    return int(text)


class Command(BaseCommand):
    help = (
        "Runs evaluation cases against real models. Only read_only tools run, and nothing is"
        " stored. Exits with 1 if a case fails."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("paths", nargs="+", metavar="PATH", help="A YAML file, or a directory of them.")
        add("--llm", action="append", metavar="ALIAS", help="Replaces the agent's. Repeatable.")
        add("--repeat", type=parse_count, default=1, metavar="N", help="Runs of each case.")
        add("--concurrency", type=parse_count, default=4, metavar="N", help="The default is 4.")
        add("--judge", metavar="ALIAS", help='Grades rubrics. The default is "judge" or "default".')
        add("--timeout", type=parse_count, metavar="SECONDS", help="Replaces llm_timeout.")
        add("--junit", metavar="FILE", help="Also writes the results as JUnit XML.")
        add("-k", dest="keyword", default="", help="Runs only the cases with this in their name.")

    def handle(self, **options: Any) -> None:
        cases = self._select_cases(options["paths"], options["keyword"], options["timeout"])
        aliases, configured = list(dict.fromkeys(options["llm"] or ())), get_config().llm
        judge = options["judge"] or ("judge" if "judge" in configured else "default")
        has_rubric = any(step.expect.rubric for case in cases for step in case.definition.steps)
        for alias in [*aliases, judge] if has_rubric or options["judge"] else aliases:
            if alias not in configured:
                names = ", ".join(configured) or "none"
                raise CommandError(f'DDDK["LLM"] has no alias {alias!r}. It has: {names}.')
        if junit_path := options["junit"] and Path(options["junit"]):
            try:  # Fail before any model is paid.
                junit_path.parent.mkdir(parents=True, exist_ok=True)
                junit_path.write_bytes(b"")
            except OSError as error:
                raise CommandError(f"--junit: {error}") from None
        trials = [
            Trial(case, alias, number)
            for number in range(1, options["repeat"] + 1)
            for case in cases
            for alias in aliases or [None]
        ]
        self._run_with_progress(trials, judge, options["concurrency"], options["verbosity"])
        self.stdout.write(render_report(trials))
        if junit_path:
            write_junit_report(trials, junit_path)
        if (finished_count := sum(trial.is_finished for trial in trials)) < len(trials):
            message = f"Interrupted after {finished_count} of {len(trials)} runs."
            raise CommandError(message, returncode=INTERRUPTED_EXIT_CODE)
        if failure_count := sum(not trial.has_passed for trial in trials):
            raise CommandError(f"{failure_count} of {len(trials)} runs did not pass.")

    def _select_cases(
        self, paths: list[str], keyword: str, timeout: int | None
    ) -> list[LoadedCase]:
        try:
            cases = load_cases([Path(path) for path in paths])
        except CaseError as error:
            raise CommandError(error) from None
        cases = [case for case in cases if keyword.casefold() in case.definition.name.casefold()]
        if not cases:
            raise CommandError(f"No case has {keyword!r} in its name.")
        cases = [replace(case, agent=copy(case.agent)) for case in cases]
        for case in cases:
            case.agent.llm_timeout = timeout or case.agent.llm_timeout
        return cases

    def _run_with_progress(
        self, trials: list[Trial], judge: str, concurrency: int, verbosity: int
    ) -> None:
        # Other threads cannot read the rows of an open transaction, such as a `TestCase`'s.
        is_atomic = executors.get_atomic_connections()
        pools = executors.Executors() if is_atomic else executors.get_server_executors()
        results = iterate_sync(run_trials(trials, judge, concurrency, pools))
        failure_count = 0
        bar = create_progress_bar(self.stderr, verbosity, total=len(trials), unit="run")
        with suppress(KeyboardInterrupt), bar, closing(results):
            for trial in results:
                failure_count += not trial.has_passed
                bar.set_postfix(failed=failure_count, refresh=False)
                bar.update()
