"""Resumes a delegated task that was stopped or interrupted, when the visitor retries it."""

import secrets
from collections.abc import Sequence

from django.utils.crypto import get_random_string

from dddk_django.conversations.log import SessionChange
from dddk_django.llm import ToolCall
from dddk_django.models.turn_data import WaitData
from dddk_django.runs.history.steps import Kind, ModelStep, TurnRecord, group_into_steps, is_prompt
from dddk_django.runs.termination import NOT_RUN, OUTCOME_UNKNOWN


def _find_interrupted_delegation(turns: Sequence[TurnRecord]) -> tuple[ToolCall, ModelStep] | None:
    """Return the delegating call that the latest reply of the top-level agent did not finish."""
    delegated_ids, delegating_names = set[str | None](), set[str]()
    for item in reversed(group_into_steps(turns)):
        if not isinstance(item, ModelStep):
            if is_prompt(item):
                return None
            if isinstance(item.typed_data, WaitData):
                delegating_names.update(item.typed_data.delegation_path[:1])
        elif item.data.parent_call_id:
            delegated_ids.add(item.data.parent_call_id)
        else:
            unfinished_calls = (
                (call, item)
                for call in item.calls
                if item.get_result_text(call) in (OUTCOME_UNKNOWN.text, NOT_RUN.text)
                and (call.id in delegated_ids or call.name in delegating_names)
            )
            return next(unfinished_calls, None)
    return None


def repeat_interrupted_delegation(change: SessionChange, turns: Sequence[TurnRecord]) -> None:
    """Append the call again. A model that reads its failed result would apologize instead."""
    if interrupted := _find_interrupted_delegation(turns):
        call, step = interrupted
        resumed_ids = [*step.data.resumed_call_ids, call.id]
        new_call = {"id": get_random_string(9), "name": call.name, "arguments": call.arguments}
        data = {"calls": [new_call], "nonce": secrets.token_hex(6), "resumes": resumed_ids}
        change.append_turn(Kind.ASSISTANT, data=data, agent=change.session.agent)
