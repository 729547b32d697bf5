"""The agent loop: calls the model and runs its tool calls until it answers or creates a wait."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from django.utils import translation

from dddk_django.concurrency.cancellation import CancellationToken, RunCancelled
from dddk_django.concurrency.executors import Executors
from dddk_django.errors import AccessRevoked, InvalidOutput, TokenBudgetExceeded
from dddk_django.models import AgentSession, Notice, Wait
from dddk_django.quotas import get_budget_notice, get_quota_owner
from dddk_django.runs import interfaces
from dddk_django.runs.agent_registry import get_agent_alias
from dddk_django.runs.chunks import Chunk
from dddk_django.runs.history.steps import AWAITING_STAFF, is_follow_up
from dddk_django.runs.interfaces import AgentInvocation, RunState
from dddk_django.runs.lease import LeaseLost
from dddk_django.runs.model_steps import ModelStepRunner
from dddk_django.runs.request_builder import add_read_tool
from dddk_django.runs.scope import RunScope
from dddk_django.runs.summaries import summarize_if_due
from dddk_django.runs.termination import NOT_RUN, end_run
from dddk_django.runs.tool_steps import RunSuspended, ToolStepRunner
from dddk_django.runs.triggers import LeasedRun
from dddk_django.tools import ToolResult
from dddk_django.tracing import start_span

VISITOR_ABSENT = "Not run: only tell the visitor the outcome."


@dataclass(frozen=True, slots=True)
class RunResult:
    """The answer, wait or error that ended a run. All three are None if it was stopped."""

    text: str | None = None
    wait: Wait | None = None
    error: Exception | None = None
    output: Any = None
    """The instance of `output_type`, or `text` if there is none."""


class Run:
    def __init__(
        self,
        leased_run: LeasedRun,
        executors: Executors,
        cancellation_token: CancellationToken,
        on_chunk: Callable[[Chunk], None] | None = None,
    ) -> None:
        self._scope = scope = RunScope(leased_run, executors, cancellation_token, on_chunk)
        self.cancellation_token, self.progress = cancellation_token, scope.progress
        self._tools = leased_run.tools
        self._is_follow_up = is_follow_up(leased_run.turns)
        self._model_runner = ModelStepRunner(scope)
        self._approved_calls = dict(leased_run.approved_calls)
        self._output: Any = None
        self._has_requested_correction = False

    @property
    def session(self) -> AgentSession:
        return self._scope.session

    async def run_to_completion(self) -> RunResult:
        """Await this in its own task. If the final commit fails, lease expiry ends the run."""
        scope = self._scope
        translation.activate(scope.caller.agent.locale or scope.caller.locale)
        try:
            async with scope.lease:
                result = await self._run_and_commit()
        except LeaseLost:
            await scope.executors.run_query(scope.write_buffer.flush_usage, self.session)
            return RunResult()
        finally:
            self.progress.withdraw_draft()
        is_idle = result.text is not None or (result.wait and result.wait.type != "page")
        if is_idle and self._model_runner.has_called_model and self.session.pk is not None:
            await summarize_if_due(scope, self._model_runner.hard_limit)
        return result

    async def _run_and_commit(self) -> RunResult:
        scope = self._scope
        try:
            if (tools := self._tools) is None:
                tools = await scope.executors.run_host_code(scope.caller.get_tools, self.session)
            try:
                text = await self._run_agent(AgentInvocation(scope.caller.get_chat_agent(), tools))
            except RunSuspended as suspension:
                fields = suspension.wait_fields | {"tools": list(tools)}
                suspend = partial(scope.write_buffer.suspend_run, suspension.question, fields)
                return RunResult(wait=await scope.commit_changes(suspend))
            await scope.commit_changes(scope.write_buffer.complete_run)
            if scope.staff_wait:
                return RunResult(wait=scope.staff_wait)
            return RunResult(text, output=self._output)
        except LeaseLost:
            raise
        except Exception as error:
            notice: str = self._get_failure_notice(error)
            if self._is_follow_up:  # An error notice would make the visitor doubt the outcome.
                notice = str(notice)
            await scope.commit_changes(partial(end_run, reason=notice, unstarted_result=NOT_RUN))
            return RunResult(error=None if isinstance(error, RunCancelled) else error)

    def _get_failure_notice(self, error: Exception) -> Notice:
        match error:
            case RunCancelled():
                return Notice.STOPPED
            case AccessRevoked():
                return Notice.INTERRUPTED
            case TokenBudgetExceeded():
                return get_budget_notice(get_quota_owner(self.session))
        return Notice.FAILED

    async def _run_agent(self, invocation: AgentInvocation) -> str:
        name = get_agent_alias(invocation.agent) or type(invocation.agent).__name__
        with start_span("invoke_agent", name, (RunSuspended, RunCancelled)) as span:
            if span:
                span.set_attributes({"gen_ai.agent.name": name})
                span.set_conversation(self.session.pk)
            return await self._run_steps(invocation)

    async def _accept_answer(self, state: RunState, text: str) -> bool:
        """Return True if `text` is valid for `output_type`. Else ask once for a correction."""
        if not (parser := state.caller.output_parser) or state.invocation.parent_call_id:
            self._output = text
            return True
        try:
            self._output = await self._scope.executors.run_host_code(parser.parse_answer, text)
        except InvalidOutput as error:
            if self._has_requested_correction:
                raise
            self._has_requested_correction = True
            await self._model_runner.run_step(state, f"[Note: {error} Send the corrected JSON.]")
            return False
        return True

    async def _run_steps(self, invocation: AgentInvocation) -> str:
        """Return the answer. Each step derives from the log, so any process can resume the run."""
        protocol, parent_call_id = invocation.agent.protocol, invocation.parent_call_id
        scope, write_buffer = self._scope, self._scope.write_buffer
        tool_runner = ToolStepRunner(scope, self._approved_calls, self._run_agent)
        while True:
            invocation = add_read_tool(invocation, write_buffer.compaction)
            steps = [
                step for step in write_buffer.steps if step.data.parent_call_id == parent_call_id
            ]
            state = RunState(
                invocation, scope.caller, write_buffer.turns, steps, self._is_follow_up
            )
            if steps and (calls := steps[-1].pending_calls):
                reason = VISITOR_ABSENT if self._is_follow_up else None
                if reason := reason or protocol.get_skip_reason(steps[-1]):
                    write_buffer.append_result(calls[0], ToolResult.from_failure("skipped", reason))
                else:
                    await tool_runner.run_next_calls(state, calls)
            elif scope.staff_wait:
                return AWAITING_STAFF
            elif steps and steps[-1].data.command_title is not None:
                finalize, result = interfaces.step_finalizers["command"], tool_runner.last_result
                executors = replace(scope.executors, scope=None)  # The command may have signed out.
                write = await executors.run_host_code(finalize, steps[-1], result)
                write_buffer.pending_writes.append(write)
                return ""
            elif step := protocol.plan_next_step(state):
                await scope.flush_writes()
                scope.append_step(step, under=parent_call_id)
            elif (text := protocol.get_final_answer(state)) is not None:
                if await self._accept_answer(state, text):
                    return text
            elif question := protocol.get_prerequisite(state):
                raise RunSuspended(question)
            else:
                await self._model_runner.run_step(state)
