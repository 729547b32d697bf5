"""Runs each case on each model, several at a time."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dddk_django.agents.task import TaskAgent
from dddk_django.concurrency.executors import Executors
from dddk_django.dry_run import active_dry_run
from dddk_django.errors import DddkError, InvalidAnswer
from dddk_django.evaluation import assertions
from dddk_django.evaluation.conversation import DryConversation
from dddk_django.evaluation.judge import request_verdict
from dddk_django.evaluation.loading import LoadedCase
from dddk_django.evaluation.observation import Observation, index_calls, observe_turns
from dddk_django.evaluation.schema import CaseStep
from dddk_django.models import Intent, IntentEvent, Turn


@dataclass(slots=True, eq=False)
class Trial:
    """One execution of `case`. If `llm` is None, the agent uses its own model."""

    case: LoadedCase
    llm: str | None
    repeat_number: int
    is_finished: bool = False
    failures: list[str] = field(default_factory=list)
    error: str = ""
    """Why the case could not be completed, such as a timeout of the model."""
    step_seconds: list[float] = field(default_factory=list)
    usages: list[dict[str, Any]] = field(default_factory=list)
    judge_usages: list[dict[str, Any]] = field(default_factory=list)
    transcript: list[dict[str, Any]] = field(default_factory=list)

    @property
    def has_passed(self) -> bool:
        return self.is_finished and not (self.failures or self.error)


class TrialRunner:
    def __init__(self, trial: Trial, judge_llm: str, executors: Executors) -> None:
        self._trial, self._conversation = trial, DryConversation(trial.case, trial.llm, executors)
        timeout = trial.case.agent.llm_timeout
        self._judge = TaskAgent(system_prompt="", llm=judge_llm, llm_timeout=timeout)

    async def run_steps(self) -> None:
        """Await this in its own task. It stops at the first step that fails."""
        trial, conversation, prefix = self._trial, self._conversation, ""
        active_dry_run.set(conversation.dry_run)
        try:
            await conversation.identify_visitor()
            for number, step in enumerate(trial.case.definition.steps, 1):
                prefix = f"step {number}: "
                if failures := await self._run_step(step):
                    trial.failures = [prefix + failure for failure in failures]
                    break
        except Exception as error:
            kind = "" if isinstance(error, DddkError) else f"{type(error).__name__}: "
            trial.error = f"{prefix}{kind}{error}"
        events = conversation.dry_run.intents
        trial.usages = [event.payload for event in events if event.kind == Intent.LLM_CALL]
        trial.is_finished = True

    async def _run_step(self, step: CaseStep) -> list[str]:
        trial, conversation = self._trial, self._conversation
        turns, events = conversation.change.turns, conversation.dry_run.intents
        turn_count, event_count, start_time = len(turns), len(events), time.monotonic()
        try:
            await conversation.play_step(step)
        except InvalidAnswer as error:
            reply = assertions.quote_text(trial.transcript[-1]["agent"] if trial.transcript else "")
            return [f"cannot {step.describe_action()}. {error} The last reply was {reply}"]
        trial.step_seconds.append(time.monotonic() - start_time)
        observed = observe_turns(turns[turn_count:], index_calls(turns))
        trial.transcript.append(
            {
                "visitor": step.describe_action(),
                "tool_calls": [f"{call.name}({call.arguments})" for call in observed.calls],
                "tool_results": [t.text for t in turns[turn_count:] if t.kind == Turn.Kind.TOOL],
                "agent": observed.text,
            }
        )
        failures = list(self._check_step(step, observed, events[event_count:]))
        if (rubric := step.expect.rubric) and not failures:
            on_usage = trial.judge_usages.append
            try:
                verdict = await request_verdict(self._judge, rubric, trial.transcript, on_usage)
            except DddkError as error:
                raise DddkError(f"The judge {self._judge.llm!r} failed. {error}") from error
            if not verdict.passed:
                reason = assertions.quote_text(verdict.reason)
                failures.append(f"rubric: expected {rubric!r}, and the judge said {reason}")
        return failures

    def _check_step(
        self, step: CaseStep, observed: Observation, events: Sequence[IntentEvent]
    ) -> Iterator[str]:
        expect, sandbox = step.expect, self._conversation.sandbox
        has_gap = any(event.kind == Intent.KNOWLEDGE_GAP for event in events)
        yield from assertions.check_tools(expect, observed, sandbox.valid_arguments)
        yield from assertions.check_options(expect, observed)
        yield from assertions.check_sources(expect, observed)
        yield from assertions.check_text(expect, observed)
        yield from assertions.check_outcome(expect, observed, has_gap)
        for event in events:
            if event.kind == Intent.TOOL_FAILED and event.answer in ("exception", "timeout"):
                yield f"the tool {event.question} failed ({event.answer}). See the log."
        steps = self._trial.case.definition.steps
        expected_names = {call.tool for other in steps for call in other.expect.tools or ()}
        for name in sorted(sandbox.unrecorded_names - expected_names - observed.started_names):
            yield f"{name} was called, but neither `tools` nor `results` has such a call"
        sandbox.unrecorded_names.clear()


async def run_trials(
    trials: Sequence[Trial], judge_llm: str, concurrency: int, executors: Executors
) -> AsyncGenerator[Trial]:
    """Yield each trial when it has finished. Closing the generator cancels the others."""
    semaphore = asyncio.Semaphore(concurrency)

    async def run_trial(trial: Trial) -> Trial:
        async with semaphore:
            await TrialRunner(trial, judge_llm, executors).run_steps()
        return trial

    tasks = [asyncio.create_task(run_trial(trial)) for trial in trials]
    try:
        async for task in asyncio.as_completed(tasks):
            yield task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
