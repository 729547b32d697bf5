"""Runs the tool calls of a step: consecutive read-only calls concurrently, and others in order."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from dddk_django.concurrency.cancellation import CancellationToken, RunCancelled
from dddk_django.concurrency.executors import Executors, get_python_host_executor
from dddk_django.concurrency.scheduler import MAX_THREADS_PER_OWNER
from dddk_django.conversations.questions import Question
from dddk_django.conversations.surfaces import append_surface
from dddk_django.llm import ToolCall
from dddk_django.quotas import get_quota_owner
from dddk_django.runs import tool_calls
from dddk_django.runs.access import GuardedCall
from dddk_django.runs.history.steps import AWAITING_STAFF
from dddk_django.runs.interfaces import AgentInvocation, DelegationRequest, RunState
from dddk_django.runs.model_call import get_elapsed_ms
from dddk_django.runs.scope import RunScope
from dddk_django.runs.staff_calls import register_unlisted_agent
from dddk_django.runs.staff_requests import StaffRequest, append_staff_request
from dddk_django.runs.termination import NOT_RUN, OUTCOME_UNKNOWN
from dddk_django.runs.tool_calls import CallOutcome, HostCallable, WaivedApproval
from dddk_django.tools import ToolResult, serialize_result
from dddk_django.tracing import GenAiSpan, start_span

logger = logging.getLogger("dddk_django")
NOT_STARTED = ToolResult.from_failure("timeout", "Not run: the server is busy. Try again later.")
# An owner has this many tool threads. A further call would spend its timeout in the queue.
MAX_CONCURRENT_CALLS = MAX_THREADS_PER_OWNER


class RunSuspended(Exception):
    """Unwinds the loop to store `question` as a wait, with `wait_fields` added to its data."""

    def __init__(self, question: Question, **wait_fields: Any) -> None:
        self.question, self.wait_fields = question, wait_fields


class ToolStepRunner:
    def __init__(
        self,
        scope: RunScope,
        approved_calls: dict[str | None, HostCallable],
        run_agent: Callable[[AgentInvocation], Awaitable[str]],
    ) -> None:
        self._scope, self._approved_calls, self._run_agent = scope, approved_calls, run_agent
        self.last_result: ToolResult | None = None

    async def run_next_calls(self, state: RunState, calls: Sequence[ToolCall]) -> None:
        """Run the first of `calls`, with those after it that can run concurrently."""

        def is_concurrent(call: ToolCall) -> bool:
            tool = state.invocation.tools.get(call.name)
            return bool(tool and tool.read_only and not (tool.confirm or tool.staff_approval))

        concurrent_calls = [] if self._approved_calls else list(takewhile(is_concurrent, calls))
        if len(concurrent_calls) > 1:
            await self._run_concurrent_calls(state, concurrent_calls)
        else:
            await self._run_single_call(state, calls[0])

    async def _run_single_call(
        self, state: RunState, call: ToolCall, waiver: WaivedApproval | None = None
    ) -> None:
        scope, tool = self._scope, state.invocation.tools.get(call.name)
        # An approved call is logged as started and cannot run again, so Stop waits for its result.
        token = CancellationToken() if self._approved_calls else scope.cancellation_token
        function = waiver.function if waiver else self._approved_calls.pop(call.id, None)
        label = None
        if tool and tool.shows_progress and (function or not tool.confirm):
            label = tool.label
            if not tool.read_only:  # The call must be stored even if the process dies during it.
                await scope.flush_writes()
        token.raise_if_cancelled()
        start_time = time.monotonic()
        if not waiver:
            scope.progress.start_tool(call.name)
        if not (tool and tool.staff_approval):  # The tool may not run now.
            scope.progress.show_label(label, show_subtitle=state.invocation.agent.enable_subtitle)
        if function := function or (tool_calls.prepare_tool_call(tool, call) if tool else None):
            outcome = await self._execute_call(state, call, function, token, scope.executors)
        else:
            outcome = tool_calls.build_unknown_tool_result(call.name, state.invocation.tools)
        if isinstance(outcome, WaivedApproval):
            return await self._run_single_call(state, call, outcome)
        await self._record_outcome(state, call, outcome, label, start_time)

    async def _run_concurrent_calls(self, state: RunState, calls: Sequence[ToolCall]) -> None:
        scope, executors = self._scope, self._scope.executors
        if executors.host is None and executors.lease_renewal:
            # A sync caller outside a transaction: other threads read the same data as its own.
            executors = replace(executors, host=get_python_host_executor())
        semaphore = asyncio.Semaphore(MAX_CONCURRENT_CALLS)
        # The other outcomes suspend the run, so they are recorded after all the results.
        deferred_outcomes: dict[str, Callable[[], Awaitable[None]]] = {}

        async def run_call(call: ToolCall) -> None:
            tool = state.invocation.tools[call.name]
            label = tool.label if tool.shows_progress else None
            scope.progress.start_tool(call.name)
            scope.progress.show_label(label, show_subtitle=state.invocation.agent.enable_subtitle)
            async with semaphore:
                function, start_time = tool_calls.prepare_tool_call(tool, call), time.monotonic()
                token = CancellationToken()
                outcome = await self._execute_call(state, call, function, token, executors)
            assert not isinstance(outcome, WaivedApproval)
            record = partial(self._record_outcome, state, call, outcome, label, start_time)
            if isinstance(outcome, Question | DelegationRequest):
                deferred_outcomes[call.id] = record
            else:
                await record()

        try:
            async with scope.cancellation_token.limit_time(None), asyncio.TaskGroup() as group:
                for call in calls:
                    group.create_task(run_call(call))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        for call in calls:
            if record_outcome := deferred_outcomes.get(call.id):
                await record_outcome()

    async def _execute_call(
        self,
        state: RunState,
        call: ToolCall,
        function: HostCallable,
        token: CancellationToken,
        executors: Executors,
    ) -> CallOutcome | WaivedApproval:
        with start_span("execute_tool", call.name, (RunCancelled,)) as span:
            outcome = await self._execute_guarded_call(state, call, function, token, executors)
            if span:
                _record_call(span, call, outcome)
            return outcome

    async def _execute_guarded_call(
        self,
        state: RunState,
        call: ToolCall,
        function: HostCallable,
        token: CancellationToken,
        executors: Executors,
    ) -> CallOutcome | WaivedApproval:
        scope = self._scope
        tool = state.invocation.tools.get(call.name)
        # Counted separately, so that an owner whose tools hang can still run a system prompt.
        owner = (owner := get_quota_owner(scope.session)) and f"{owner}/tools"
        executors = executors.label_host_jobs(job_type=f"tool:{call.name}", owner=owner)
        ctx = scope.build_context(state, self._build_idempotency_key(state, call))
        guarded_call = GuardedCall(function, tool, scope.caller, executors)
        try:
            async with token.limit_time(tool_calls.get_tool_timeout(tool, executors)):
                outcome = await tool_calls.execute_tool_call(call, guarded_call, ctx)
        except TimeoutError:
            if guarded_call.prevent_start():
                logger.error("The tool %s got no thread within TOOL_SECONDS.", call.name)
                return NOT_STARTED
            logger.error("The tool %s timed out (TOOL_SECONDS).", call.name)
            return tool_calls.TIMED_OUT
        except RunCancelled:
            result = NOT_RUN if guarded_call.prevent_start() else OUTCOME_UNKNOWN
            scope.write_buffer.append_result(call, result)
            raise
        if guarded_call.revocation:
            scope.write_buffer.append_result(call, NOT_RUN)
            raise guarded_call.revocation
        scope.caller = guarded_call.caller
        return outcome

    def _build_idempotency_key(self, state: RunState, call: ToolCall) -> str:
        return f"{self._scope.session.pk}:{state.steps[-1].data.nonce}:{call.id}"

    async def _store_staff_request(
        self, state: RunState, call: ToolCall, request: StaffRequest
    ) -> None:
        """Give `call` its result now, so that the conversation can continue while it waits."""
        scope, key = self._scope, self._build_idempotency_key(state, call)
        fields = {"call": call.id, "key": key, "present": scope.caller.present}
        fields["through"] = state.invocation.delegation_path
        if not scope.caller.alias:
            register_unlisted_agent(key, scope.caller.agent)
        scope.progress.end_tool(call.name, None, True)
        scope.write_buffer.append_result(call, ToolResult(AWAITING_STAFF))
        wait = await scope.commit_changes(partial(append_staff_request, request, fields))
        scope.staff_wait = scope.staff_wait or wait

    async def _record_outcome(
        self,
        state: RunState,
        call: ToolCall,
        outcome: CallOutcome,
        label: str | None,
        start_time: float,
    ) -> None:
        write_buffer = self._scope.write_buffer
        if isinstance(outcome, StaffRequest):
            return await self._store_staff_request(state, call, outcome)
        if isinstance(outcome, Question):
            outcome = state.invocation.agent.protocol.prepare_question(state, call, outcome)
        if isinstance(outcome, Question):
            raise RunSuspended(outcome, call=call.id, tool=call.name)
        if isinstance(outcome, DelegationRequest):
            outcome = await self._run_delegate(state, call, outcome)
        self.last_result = result = outcome if isinstance(outcome, ToolResult) else outcome.result
        if grounding := state.invocation.agent.grounding:
            result = grounding.finish_result(write_buffer.turns, call, result)
        self._scope.progress.end_tool(call.name, label, result.ok)
        write_buffer.append_result(call, result, ms=get_elapsed_ms(start_time), label=label)
        if isinstance(outcome, tool_calls.ShownSurface):
            write_surface = partial(append_surface, question=outcome.question, call=call.id)
            write_buffer.pending_writes.append(write_surface)
            write_buffer.has_page_update = True

    async def _run_delegate(
        self, state: RunState, call: ToolCall, request: DelegationRequest
    ) -> ToolResult:
        caller = replace(self._scope.caller, agent=request.agent)
        tools = await self._scope.executors.run_host_code(caller.get_tools, self._scope.session)
        try:
            path = (*state.invocation.delegation_path, call.name)
            invocation = AgentInvocation(request.agent, tools, call.id, request.task, path)
            return serialize_result(await self._run_agent(invocation))
        except RunSuspended as suspension:
            suspension.wait_fields.setdefault("through", []).insert(0, call.name)
            raise


def _record_call(span: GenAiSpan, call: ToolCall, outcome: CallOutcome | WaivedApproval) -> None:
    span.set_attributes(
        {
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call.id,
        }
    )
    span.set_content("gen_ai.tool.call.arguments", lambda: call.arguments)
    if isinstance(outcome, ToolResult):
        span.set_content("gen_ai.tool.call.result", lambda: outcome.text)
        if not outcome.ok:
            span.set_error(outcome.failure_code)
