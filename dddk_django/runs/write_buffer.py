"""Holds a run's writes until its next commit, so that the run needs few transactions."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from django.db import Error
from django.utils.crypto import get_random_string

from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.questions import Question, append_question
from dddk_django.llm import ToolCall
from dddk_django.models import AgentSession, Intent, Notice, Wait
from dddk_django.models.turn_data import CompactionData
from dddk_django.runs import termination
from dddk_django.runs.history.steps import Kind, StepGrouper, TurnRecord, get_current_turns
from dddk_django.runs.history.window import get_compaction
from dddk_django.runs.interfaces import PlannedStep, RunState
from dddk_django.runs.model_call import get_elapsed_ms, record_usage
from dddk_django.runs.waits import get_wait_type
from dddk_django.tools import ToolResult


def _record_reply_intent(change: SessionChange, payload: Any = None, **fields: Any) -> None:
    change.record_intent(payload={"turn": change.session.last_turn, **(payload or {})}, **fields)


class WriteBuffer:
    def __init__(self, turns: list[TurnRecord]) -> None:
        self.turns, self._start_time = turns, time.monotonic()
        self.compaction = get_compaction(turns)
        self._grouper = StepGrouper(get_current_turns(turns))
        self.steps = self._grouper.steps
        """The steps since the last prompt, which this buffer extends."""
        self._call_ids = {call.id for turn in turns for call in turn.calls}
        self.clear_writes()

    def clear_writes(self) -> None:
        self.pending_writes: list[Callable[[SessionChange], object]] = []
        self._usage_writes: list[Callable[[SessionChange], object]] = []
        self.uncharged_token_count = self._turn_count = 0
        self.has_page_update = False
        """True if the browser needs a buffered surface or effect, which no draft can carry."""

    def has_only_read_only_step(self, state: RunState) -> bool:
        """Return True if the buffer is one reply without text, and its `read_only` calls' results.

        A draft shows all of that, and a crash that loses it loses no effect.
        """
        if self.has_page_update or not state.steps or state.invocation.parent_call_id:
            return False
        step, tools = state.steps[-1], state.invocation.tools
        return (
            0 < len(step.calls) == self._turn_count - 1
            and step.turn is self.turns[-self._turn_count]
            and not step.turn.text
            and all(call.name in tools and tools[call.name].read_only for call in step.calls)
        )

    def _append_turn(self, kind: str, text: str, data: dict[str, Any], **optional: Any) -> None:
        data = data | {key: value for key, value in optional.items() if value is not None}
        self.turns.append(record := TurnRecord(kind, text, data))
        self._grouper.add_turn(record)
        self._turn_count += 1

        def write_turn(change: SessionChange) -> None:
            record.number = change.append_turn(kind, text, data).number

        self.pending_writes.append(write_turn)

    def append_compaction(self, compaction: CompactionData) -> None:
        self._append_turn(Kind.COMPACTION, "", compaction.model_dump(exclude_defaults=True))
        self.compaction = get_compaction(self.turns)

    def append_reply(self, step: PlannedStep, **data: Any) -> None:
        """Replace duplicate call ids, because some servers restart their numbering every reply."""
        used_ids, calls = self._call_ids, []
        for call in step.calls:
            if not call.id or call.id in used_ids:
                call = replace(call, id=get_random_string(9))
            used_ids.add(call.id)
            calls.append({key: value for key, value in asdict(call).items() if value != {}})
        data |= {"calls": calls, "nonce": secrets.token_hex(6)} if calls else {}
        self._append_turn(Kind.ASSISTANT, step.text, step.data, **data)
        self.pending_writes += [partial(_record_reply_intent, **fields) for fields in step.intents]

    def append_result(
        self, call: ToolCall, result: ToolResult, *, ms: int | None = None, label: str | None = None
    ) -> None:
        data = termination.build_result_data(call.id, call.name, result)
        optional = {"ms": ms, "label": label or None, "effect": result.effect or None}
        self._append_turn(Kind.TOOL, result.text, data, **optional)
        self.has_page_update |= bool(result.effect)
        if answer_number := termination.find_form_answer(self.turns, call.id):
            self.pending_writes.append(
                partial(termination.append_form_outcome, answer_number, result)
            )
        if result.failure_code not in ("", "skipped", "interrupted"):
            fields: dict[str, Any] = {"question": call.name[:64], "answer": result.failure_code}
            write = partial(SessionChange.record_intent, kind=Intent.TOOL_FAILED, **fields)
            self.pending_writes.append(write)

    def buffer_usage(self, usage: dict[str, Any]) -> None:
        write_usage = partial(record_usage, usage)
        self.pending_writes.append(write_usage)
        self._usage_writes.append(write_usage)
        self.uncharged_token_count += usage["input_tokens"] + usage["output_tokens"]

    def flush_usage(self, session: AgentSession) -> None:
        """Store only the buffered usage, which is billed even if the run has lost its lease."""
        if writes := self._usage_writes:
            with suppress(AgentSession.DoesNotExist, Error):
                write_session(session, lambda change: [write(change) for write in writes])

    def complete_run(self, change: SessionChange, *, is_waiting: bool = False) -> None:
        termination.release_lease(change)
        latency_ms, payload = get_elapsed_ms(self._start_time), {"waiting": is_waiting}
        change.record_intent(Intent.RUN_COMPLETED, latency_ms=latency_ms, payload=payload)

    def suspend_run(
        self, question: Question, wait_fields: dict[str, Any], change: SessionChange
    ) -> Wait | None:
        """Release the lease. Store the wait unless the visitor sent Stop or another message."""
        session = change.session
        if session.stopping:
            termination.end_run(change, Notice.STOPPED, unstarted_result=termination.NOT_RUN)
            return None
        if session.queued:
            termination.fail_pending_calls(change)
            self.complete_run(change)
            return None
        wait = append_question(change, Kind.WAIT, question, **wait_fields)
        if get_wait_type(wait).is_answered_by_user:
            self.complete_run(change, is_waiting=True)
        else:
            termination.release_lease(change)
        session.waiting_on = wait.number
        session.set_deadline(question.timeout_seconds)
        assert isinstance(wait, Wait)
        return wait
