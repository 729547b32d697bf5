"""The state that the parts of one run share, and the run's commits."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dddk_django.concurrency.cancellation import CancellationToken
from dddk_django.concurrency.executors import Executors
from dddk_django.context import AgentContext
from dddk_django.conversations.log import SessionChange
from dddk_django.models import AgentSession, Wait
from dddk_django.quotas import get_quota_owner
from dddk_django.runs.chunks import Chunk
from dddk_django.runs.interfaces import PlannedStep, RunState
from dddk_django.runs.lease import Lease
from dddk_django.runs.progress import RunProgress
from dddk_django.runs.triggers import LeasedRun
from dddk_django.runs.unstored import UnstoredLease
from dddk_django.runs.write_buffer import WriteBuffer


class RunScope:
    def __init__(
        self,
        leased_run: LeasedRun,
        executors: Executors,
        cancellation_token: CancellationToken,
        on_chunk: Callable[[Chunk], None] | None,
    ) -> None:
        session, self.caller = leased_run.session, leased_run.caller
        self.cancellation_token = cancellation_token
        executors = self.caller.bind_executors(executors, lambda: self.session)
        self.executors = executors.label_host_jobs(owner=get_quota_owner(session))
        self.progress = RunProgress(session, on_chunk)
        self.lease = (
            UnstoredLease(leased_run.unstored_change, executors)
            if leased_run.unstored_change
            else Lease(session, executors, cancellation_token, self.progress.set_topic)
        )
        self.write_buffer = WriteBuffer(leased_run.turns)
        self.staff_wait: Wait | None = None
        """The run's first request for staff approval, which ends it after the current step."""

    @property
    def session(self) -> AgentSession:
        return self.lease.session

    def build_context(self, state: RunState, call_id: str = "") -> AgentContext:
        caller = replace(self.caller, agent=state.invocation.agent)
        return caller.build_context(self.session, call_id)

    def append_step(self, step: PlannedStep, **data: Any) -> None:
        if step.text and not self.progress.text:  # The text was not streamed.
            self.progress.append_text(step.text)
        links = self.progress.link_policy.find_allowed_links(step.text)
        self.write_buffer.append_reply(step, **data, links=links or None)

    async def commit_changes[T](self, final_write: Callable[[SessionChange], T]) -> T:
        """Commit the buffered writes and `final_write` in one transaction."""

        def apply_writes(change: SessionChange) -> T:
            for write in self.write_buffer.pending_writes:
                write(change)
            return final_write(change)

        self.progress.withdraw_draft()
        result = await self.lease.commit_change(apply_writes)
        self.write_buffer.clear_writes()
        self.progress.reset_draft(self.session)
        return result

    async def flush_writes(self) -> None:
        if self.write_buffer.pending_writes:
            await self.commit_changes(lambda change: None)
