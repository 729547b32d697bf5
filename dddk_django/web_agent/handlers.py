"""Handlers for the frames with which a tab reports on a task, stops it or requests a card."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from dddk_django.concurrency.executors import get_server_executors
from dddk_django.connections.client_context import require_session_id
from dddk_django.connections.connection import Connection, HandlerTable
from dddk_django.connections.frames import ClientFrame, Token, TurnNumber
from dddk_django.errors import InvalidAnswer
from dddk_django.models import AgentSession, Turn
from dddk_django.pieces import render_approval
from dddk_django.quotas import get_quota_owner
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.session_control import request_stop
from dddk_django.runs.supervisor import launch_run
from dddk_django.runs.triggers import submit_answer, validate_answer
from dddk_django.runs.waits.base import UserResponse
from dddk_django.web_agent.approval_card import PendingRequest, TruncatedText, build_card
from dddk_django.web_agent.page_wait import PageActionResult, PageSnapshot
from dddk_django.web_agent.tab_lifecycle import (
    WITHDRAWN_APPROVAL,
    abandon_task,
    extend_action_timeout,
    is_page_approval,
    stop_approved_action,
)
from dddk_django.widget.turn_rendering import render_partial

RUN_POLL_SECONDS = 0.25


class PageFrame(ClientFrame):
    type: Literal["page"]
    session: int
    turn: TurnNumber
    report: PageActionResult
    page: Token
    title: str
    text: str


class LeftFrame(ClientFrame):
    """Reports that the tab closed or left the site, or that the approval `turn` is obsolete."""

    type: Literal["left"]
    session: int
    why: Literal["closed", "elsewhere", "lapsed", "reloaded", "sent"]
    turn: TurnNumber | None = None


class StopTaskFrame(ClientFrame):
    """A `stop` frame that also says whether the action `turn` has sent its approved request."""

    type: Literal["stop_task"]
    turn: TurnNumber | None = None
    sent: bool | None = None


class PageQuestionFrame(ClientFrame):
    """Reports that the action `turn` has opened a native `confirm()` or `prompt()`."""

    type: Literal["page_question"]
    turn: TurnNumber


class LateApprovalFrame(ClientFrame):
    """Requests the card for a request that was held after its action had ended."""

    type: Literal["late_approval"]
    target: TruncatedText
    request: PendingRequest


async def _answer_wait(
    session: AgentSession, caller: Caller, number: int, response: UserResponse
) -> None:
    """Answer the wait in turn `number`. A cancelled `response` withdraws an approval."""
    executors = caller.bind_executors(get_server_executors(), lambda: session)
    executors = executors.label_host_jobs(owner=get_quota_owner(session))
    with suppress(InvalidAnswer):  # The wait was answered, was stopped or has expired.
        answer = await executors.run_host_code(validate_answer, session, caller, number, response)
        if response.cancelled:
            answer = replace(answer, accepted=WITHDRAWN_APPROVAL)
        launch_run(await executors.run_query(submit_answer, session, answer))


async def handle_page(frame: PageFrame, connection: Connection) -> None:
    def check_frame(session: AgentSession, caller: Caller) -> tuple[AgentSession, Caller] | None:
        require_session_id(session, frame.session)
        waits = session.turns.filter(number=frame.turn, data__type="page", data__tab=caller.tab)
        if session.waiting_on != frame.turn or not waits.exists():
            return None  # The frame is a duplicate, is late, or comes from another tab.
        page = PageSnapshot(frame.page, caller.page_url, frame.title, frame.text)
        return session, replace(caller, page=page)

    if result := await connection.query_session(frame, check_frame):
        await _answer_wait(*result, frame.turn, UserResponse(frame.report, via=""))


async def handle_left(frame: LeftFrame, connection: Connection) -> None:
    """Abandon the task once no run is active, because a run may finish without its tab."""
    executors = get_server_executors()
    session, caller = await connection.query_session(frame, lambda *arguments: arguments)
    require_session_id(session, frame.session)
    if frame.why == "reloaded":
        turns = session.turns.filter(number=frame.turn or 0, data__tab=caller.tab)
        if (wait := await executors.run_query(turns.first)) and is_page_approval(wait.typed_data):
            await _answer_wait(session, caller, wait.number, UserResponse(cancelled=True))
        return
    later_turns = session.turns.filter(number__gt=session.last_turn)

    def try_abandon_task() -> bool:
        current = AgentSession.objects.filter(pk=session.pk).first()
        has_new_input = later_turns.filter(kind__in=(Turn.Kind.USER, Turn.Kind.ANSWER)).exists()
        if current is None or has_new_input or frame.turn not in (None, current.waiting_on):
            return True
        abandon_task(current, caller.tab, frame.why)
        return not current.lease or current.is_overdue

    while not await executors.run_query(try_abandon_task):
        await asyncio.sleep(RUN_POLL_SECONDS)


async def handle_stop_task(frame: StopTaskFrame, connection: Connection) -> None:
    def stop_task(session: AgentSession, caller: Caller) -> None:
        turn_number, is_sent = frame.turn, frame.sent
        if (
            turn_number is None
            or is_sent is None
            or not stop_approved_action(session, caller.tab, turn_number, is_sent)
        ):
            request_stop(session)

    await connection.query_session(frame, stop_task)


async def handle_page_question(frame: PageQuestionFrame, connection: Connection) -> None:
    await connection.query_session(
        frame, lambda session, caller: extend_action_timeout(session, caller.tab, frame.turn)
    )


async def handle_late_approval(frame: LateApprovalFrame, connection: Connection) -> None:
    """Render the card. It is not stored, because no run waits for its answer."""

    def render_card(_session: AgentSession, _caller: Caller) -> str:
        question, rows = build_card(frame.target, frame.request)
        html = render_approval(question, rows)
        return render_partial("surface", question=question, html=html, approval=True)

    html = await connection.query_session(frame, render_card)
    await connection.send_frame({"late_approval": html, "to": frame.request.to})


HANDLERS: HandlerTable = frozendict(
    {
        PageFrame: handle_page,
        LeftFrame: handle_left,
        StopTaskFrame: handle_stop_task,
        PageQuestionFrame: handle_page_question,
        LateApprovalFrame: handle_late_approval,
    }
)
