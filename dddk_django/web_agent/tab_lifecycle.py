"""Ends or extends the wait of a task, according to what has happened in its tab."""

from dataclasses import replace

from django.utils.translation import gettext as _

from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.questions import CLOSED_ANSWER, VIA_GESTURE, Answer
from dddk_django.models import AgentSession, Notice
from dddk_django.models.turn_data import ApprovalWaitData, PageWaitData, TurnData, WaitData
from dddk_django.runs.termination import append_notice, cancel_open_wait
from dddk_django.runs.waits.base import AcceptedAnswer
from dddk_django.tools import ToolResult
from dddk_django.web_agent.page_wait import FAILURE_MESSAGES, describe_delivery

NATIVE_QUESTION_SECONDS = 600
_REASON_TEXTS = frozendict(
    closed="The tab was closed",
    elsewhere="The tab went to another site, where you cannot follow",
    lapsed="The page changed",
    sent="The visitor sent the form themselves",
)
WITHDRAWN_APPROVAL = AcceptedAnswer(
    CLOSED_ANSWER, ToolResult.from_failure("lapsed", FAILURE_MESSAGES["lapsed"])
)
"""Replaces the answer to an approval whose page was reloaded, so that the task resumes."""


def is_page_approval(data: TurnData) -> bool:
    effect = data.effect if isinstance(data, ApprovalWaitData) else None
    return effect is not None and "call" in effect.detail


def _find_open_action(change: SessionChange, tab: str, turn_number: int) -> PageWaitData | None:
    if change.session.waiting_on != turn_number:
        return None
    wait = change.get_turn(turn_number).typed_data
    return wait if isinstance(wait, PageWaitData) and wait.tab == tab else None


def extend_action_timeout(session: AgentSession, tab: str, turn_number: int) -> None:
    """Give the visitor time to answer a native dialog, which blocks the action `turn_number`."""

    def set_deadline(change: SessionChange) -> None:
        if _find_open_action(change, tab, turn_number):
            change.session.set_deadline(NATIVE_QUESTION_SECONDS)

    write_session(session, set_deadline)


def stop_approved_action(session: AgentSession, tab: str, turn_number: int, is_sent: bool) -> bool:
    """Stop the page action `turn_number` of `tab`. Return False if it is not open and approved."""

    def cancel_wait(change: SessionChange) -> bool:
        wait = _find_open_action(change, tab, turn_number)
        if wait is None or not (summary := describe_delivery(wait, is_sent)):
            return False
        consequence = "after this was sent. Do not repeat it" if is_sent else "before this was sent"
        result = ToolResult.from_failure("interrupted", f"The task was stopped {consequence}.")
        answer = Answer(cancelled=True, via=VIA_GESTURE, summary=summary)
        cancel_open_wait(change, answer, Notice.STOPPED, result)
        return True

    return write_session(session, cancel_wait)[1]


def abandon_task(session: AgentSession, tab: str, reason: str) -> None:
    """End the open wait and its task if they depend on the page that `tab` has lost."""

    def cancel_wait(change: SessionChange) -> None:
        if not session.waiting_on or change.session.waiting_on != session.waiting_on:
            return
        wait = change.get_turn(session.waiting_on).get_data(WaitData)
        if wait.tab != tab:
            return
        if is_page_action := isinstance(wait, PageWaitData):
            consequence = "This may or may not have been done, so check before repeating it."
        elif is_page_approval(wait):
            consequence = "The approval has lapsed, and you sent nothing."
        elif reason == "closed":
            consequence = "The visitor did not answer."
        else:  # The visitor may have navigated away to look up the answer.
            return
        # A notice offers a retry, which would send the visitor's own submission a second time.
        is_sent = not is_page_action and reason == "sent"
        answer = replace(CLOSED_ANSWER, label=_("Sent") if is_sent else "")
        result = ToolResult.from_failure("interrupted", f"{_REASON_TEXTS[reason]}. {consequence}")
        cancel_open_wait(change, answer, Notice.INTERRUPTED, result)
        if not (is_page_action or is_sent):  # The run counts as complete, so it has no notice yet.
            append_notice(change, Notice.INTERRUPTED)

    write_session(session, cancel_wait)
