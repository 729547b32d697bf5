"""Keeps the log consistent when a run or a wait ends early."""

from collections.abc import Sequence
from dataclasses import replace

from django.utils.translation import gettext as _

from dddk_django.conversations.deferred_forms import defer_form, reopen_form
from dddk_django.conversations.log import SessionChange
from dddk_django.conversations.questions import (
    CLOSED_ANSWER,
    EXPIRED,
    Answer,
    append_answer,
    get_form_key,
)
from dddk_django.models import Intent, Notice, Turn
from dddk_django.models.turn_data import StartedData, WaitData
from dddk_django.runs.history.loading import load_current_exchange
from dddk_django.runs.history.steps import Kind, TurnRecord, get_current_steps, get_current_turns
from dddk_django.runs.waits import get_wait_type
from dddk_django.tools import ToolResult

NOT_RUN = ToolResult.from_failure("skipped", "Not run: the conversation moved on first.")
OUTCOME_UNKNOWN = ToolResult.from_failure(
    "interrupted",
    "The outcome is unknown: this was interrupted, and may or may not have taken effect."
    " Check before trying it again.",
)
FORM_DEFERRED = ToolResult(
    '{"value":null,"cancelled":true,"note":"The visitor did something else first. The form is'
    ' still open with their entries, and they can submit it later. Do not show it again."}'
)


def build_result_data(call_id: str, name: str, result: ToolResult) -> dict[str, object]:
    return {"call": call_id, "name": name, "ok": result.ok}


def find_form_answer(turns: Sequence[TurnRecord], call_id: str) -> int | None:
    """Return the number of the ANSWER turn whose form handler runs as the call `call_id`."""
    for turn in reversed(turns):
        if any(call.id == call_id for call in turn.calls):
            break
        if isinstance(data := turn.typed_data, StartedData) and data.call_id == call_id:
            return data.form_answer_turn
    return None


def append_form_outcome(answer_number: int, result: ToolResult, change: SessionChange) -> None:
    """Show the `result` of a form's handler. The last turn of `change` is its TOOL turn."""
    if result.ok:
        change.turns[-1].data |= {"label": _("Submitted")}
    else:
        reopen_form(change, answer_number, result)


def fail_pending_calls(change: SessionChange, unstarted_result: ToolResult = NOT_RUN) -> None:
    """Append a result for each pending call, because providers reject a call without one."""
    turns = get_current_turns(load_current_exchange(change))
    steps = get_current_steps(turns)
    # A delegating call counts as started, because its delegate may have done part of the task.
    started_ids = {step.data.parent_call_id for step in steps}
    for turn in turns:
        if isinstance(turn.typed_data, StartedData):
            started_ids.add(turn.typed_data.call_id)
    for step in reversed(steps):
        for call in step.pending_calls:
            result = OUTCOME_UNKNOWN if call.id in started_ids else unstarted_result
            data = build_result_data(call.id, call.name, result)
            change.append_turn(Kind.TOOL, result.text, data)
            if answer_number := find_form_answer(turns, call.id):
                append_form_outcome(answer_number, result, change)


def release_lease(change: SessionChange) -> None:
    change.session.lease, change.session.stopping, change.session.deadline = "", False, None


def append_notice(change: SessionChange, notice: Notice, text: str = "", **data: str) -> None:
    change.append_turn(Kind.NOTICE, text, {"code": notice.value, **data})


def end_run(
    change: SessionChange, reason: str, *, unstarted_result: ToolResult = OUTCOME_UNKNOWN
) -> None:
    """Revoke the lease, so its holder cannot write. Append `reason` if it is a `Notice` member."""
    if reason == Notice.STOPPED and change.session.lease and not change.session.stopping:
        reason = Notice.INTERRUPTED  # Not requested by the visitor: a shutdown, for example.
    fail_pending_calls(change, unstarted_result)
    release_lease(change)
    change.record_intent(Intent.RUN_STOPPED, answer=str(reason))
    if isinstance(reason, Notice):
        append_notice(change, reason)


def append_wait_result(
    change: SessionChange, wait: Turn, result: ToolResult, once: str | None = None
) -> None:
    if (wait_data := wait.get_data(WaitData)).call_id:
        data = build_result_data(wait_data.call_id, wait_data.tool_name, result)
        change.append_turn(Kind.TOOL, result.text, data, once=once, agent=wait.agent)


def is_waiting_on_browser(change: SessionChange) -> bool:
    """Return True if the session has an open wait that the browser answers automatically."""
    number = change.session.waiting_on
    return number is not None and not get_wait_type(change.get_turn(number)).is_answered_by_user


def is_waiting_in_task(change: SessionChange) -> bool:
    """Return True if the session has an open wait of a task that operates a browser tab."""
    number = change.session.waiting_on
    return number is not None and bool(change.get_turn(number).get_data(WaitData).tab)


def cancel_open_wait(
    change: SessionChange, answer: Answer, reason: str = "stopped", result: ToolResult | None = None
) -> None:
    """End the open wait and its run without a model call. `reason` is passed to `end_run`."""
    if change.session.waiting_on is None:
        return
    wait = change.get_turn(change.session.waiting_on)
    wait_type = get_wait_type(wait)
    answer = replace(answer, summary=answer.summary or wait_type.describe_cancellation())
    append_answer(change, wait, answer)
    append_wait_result(change, wait, result or wait_type.build_cancelled_result(answer))
    if wait_type.is_answered_by_user:
        fail_pending_calls(change)
    else:
        end_run(change, reason, unstarted_result=NOT_RUN)


def supersede_open_wait(change: SessionChange, answer: Answer, reason: str = "stopped") -> None:
    """Defer the open wait if it is a form, or else pass the arguments to `cancel_open_wait`."""
    if change.session.waiting_on is None:
        return
    wait = change.get_turn(change.session.waiting_on)
    if not get_form_key(wait.get_data(WaitData)):
        return cancel_open_wait(change, answer, reason)
    defer_form(change, wait)
    append_wait_result(change, wait, FORM_DEFERRED)
    fail_pending_calls(change)


def expire_overdue_session(change: SessionChange) -> None:
    if change.session.is_overdue and change.session.lease:
        end_run(change, Notice.INTERRUPTED)
    elif change.session.is_overdue:
        cancel_open_wait(change, Answer(cancelled=True, end_reason=EXPIRED), Notice.INTERRUPTED)


def dequeue_messages(change: SessionChange) -> None:
    """Repeat each queued message as a USER turn, which the model reads."""
    for turn in map(change.get_turn, change.session.queued):
        files = {key: value for key, value in turn.data.items() if key == "attachments"}
        change.append_turn(Kind.USER, turn.text, {"queued": turn.number} | files, agent=turn.agent)
    change.session.queued = []


def cancel_agent_activity(change: SessionChange, reason: str, *, keep_form: bool = False) -> None:
    """End the active run or the open wait, and empty the message queue into the log."""
    if change.session.lease:
        end_run(change, reason)
    end_wait = supersede_open_wait if keep_form else cancel_open_wait
    end_wait(change, CLOSED_ANSWER, reason)
    dequeue_messages(change)
