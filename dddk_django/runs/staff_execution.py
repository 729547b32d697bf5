"""Runs a call that staff have approved, once, as the session's owner."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.urls import get_script_prefix, set_script_prefix
from django.utils import timezone, translation

from dddk_django.concurrency import executors
from dddk_django.concurrency.thread_pools import ExecutorJob
from dddk_django.conversations.questions import Question
from dddk_django.errors import AccessRevoked, InvalidAnswer
from dddk_django.host.middleware import RequestIntercepted, get_current_request
from dddk_django.host.owner import call_as_owner
from dddk_django.models import AgentSession, Notice, StaffApproval, Turn, Wait
from dddk_django.models.turn_data import StaffApprovalWaitData
from dddk_django.runs import tool_calls
from dddk_django.runs.interfaces import Caller, ChatAgent
from dddk_django.runs.staff_calls import restore_call
from dddk_django.runs.staff_outcomes import Status, StatusConflict, record_outcome, update_status
from dddk_django.sites.resolution import Site, activate_site
from dddk_django.sites.tenants import uses_tenants
from dddk_django.tools import ToolResult, serialize_error
from dddk_django.tools.awaitables import resolve_awaitable

logger = logging.getLogger("dddk_django")
NO_RESULT = ToolResult("Done.")
type RequestScope = Callable[[Callable[[], Any]], Any]
type Outcome = tuple[ToolResult, Question | None]


@contextmanager
def _activate_locale(wait: Wait) -> Iterator[None]:
    data = wait.get_data(StaffApprovalWaitData)
    language, time_zone = data.language or settings.LANGUAGE_CODE, data.time_zone or None
    with translation.override(language), timezone.override(time_zone):
        yield


def submit_owner_job[T](function: Callable[[], T], session: AgentSession) -> Future[T]:
    """Call `function` on a thread that has none of the approver's thread locals.

    Another thread could not read a `TestCase`'s rows, or select a tenant without a host name.
    """
    if executors.get_atomic_connections() or (uses_tenants() and not session.host):
        (job := ExecutorJob(Future(), function)).run_function()
        return job.future
    script_prefix = get_script_prefix()

    def call_function() -> T:
        set_script_prefix(script_prefix)
        return function()

    host = executors.get_server_executors().host if session.host else None
    pool = executors.Executors(host=host or executors.get_python_host_executor())
    labelled_host = pool.label_host_jobs(job_type="staff_approval").host
    assert labelled_host is not None
    return labelled_host.submit(call_function)


def call_for_wait[T](
    function: Callable[[Any], T],
    wait: Wait,
    session: AgentSession,
    scope: RequestScope | None = None,
) -> T:
    """Pass `function` the request of `scope`, else one built for the owner, else None."""
    if scope is None and session.host:
        scope = partial(call_as_owner, session=session)

    def call_function() -> T:
        with _activate_locale(wait), activate_site(Site(session.site, session.host)):
            return function(get_current_request() if scope else None)

    with _activate_locale(wait):
        return scope(call_function) if scope else call_function()


def _invoke_call(approval: StaffApproval, wait: Wait, session: Any, request: Any) -> Outcome:
    try:
        call, ctx = restore_call(wait, session, request)
        if call.permission not in (None, approval.permission):
            raise InvalidAnswer(f"The call now needs the permission {call.permission}.")
        with tool_calls.isolate_database_errors():
            value = resolve_awaitable(call.invoke())
    except Exception as error:
        return serialize_error(error, wait.tool), None
    try:
        outcome = tool_calls.build_outcome(value, ctx)
    except Exception:  # The tool has taken effect, so nobody may be told that it failed.
        logger.exception("Could not convert the result of the tool %s.", wait.tool)
        return NO_RESULT, None
    if isinstance(outcome, ToolResult):
        return outcome, None
    if isinstance(outcome, tool_calls.ShownSurface):
        return outcome.result, outcome.question
    if isinstance(outcome, Question) and outcome.type == "surface":
        return NO_RESULT, outcome
    return NO_RESULT, None


def execute_claimed_call(approval: StaffApproval, scope: RequestScope | None = None) -> Turn | None:
    """Run the call of `approval`, which the caller has set to RUNNING. Return the new notice."""
    wait, expected = approval.load_wait(), (Status.RUNNING, Status.UNKNOWN)
    session, surface = AgentSession.objects.get_current_row(approval.session_id), None
    try:
        invoke = partial(_invoke_call, approval, wait, session)
        result, surface = call_for_wait(invoke, wait, session, scope)
        status = Status.SUCCEEDED if result.ok else Status.FAILED
    except AccessRevoked as error:  # Raised on entering the request, so the tool has not started.
        status, result = Status.DEFERRED, ToolResult(str(error))
        if not isinstance(error, RequestIntercepted):
            logger.warning("Staff approval %s was deferred: %s", approval.pk, error)
        if approval.outcome:  # The visitor was told when it was first deferred.
            update_status(approval, expected, status)
            return None
    try:
        return record_outcome(approval, expected, status, result, surface)
    except StatusConflict, AgentSession.DoesNotExist, Wait.DoesNotExist:
        logger.warning("Staff approval %s was deleted while its tool ran.", approval.pk)
        return None


def retry_deferred_call(approval: StaffApproval, scope: RequestScope | None = None) -> None:
    with suppress(StatusConflict):
        update_status(approval, [Status.DEFERRED], Status.RUNNING)
        execute_claimed_call(approval, scope)


def _may_need_staff(caller: Caller) -> bool:
    """Return False if none of the agent's tools can request a staff approval."""
    if not isinstance(caller.agent, ChatAgent):
        return False
    tools = caller.get_static_tools()
    return tools is None or any(
        tool.staff_approval or tool.delegates_to_agent for tool in tools.values()
    )


def retry_calls_for_visitor(
    session: AgentSession, caller: Caller, turns: Sequence[Turn], scope: RequestScope
) -> None:
    """Run deferred calls in the visitor's own request, unless the latest `turns` show none."""
    notices = (turn.data for turn in turns if turn.kind == Turn.Kind.NOTICE)
    codes = (data.get("code") for data in notices if isinstance(data, dict))
    has_older_turns = len(turns) < session.last_turn
    if Notice.APPROVAL_DEFERRED in codes or (has_older_turns and _may_need_staff(caller)):
        for approval in session.staff_approvals.filter(status=Status.DEFERRED):
            submit_owner_job(partial(retry_deferred_call, approval, scope), session)
