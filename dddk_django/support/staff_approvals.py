"""A member of staff approves or declines a tool call."""

import logging
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import PermissionDenied
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from dddk_django.agents.execution import RunNotStarted, get_answer
from dddk_django.agents.python_api import require_no_transaction
from dddk_django.conf import get_config
from dddk_django.errors import AccessRevoked, DddkError, InvalidAnswer
from dddk_django.host.middleware import RequestIntercepted
from dddk_django.host.owner import load_user
from dddk_django.models import AgentSession, StaffApproval, Turn, Wait
from dddk_django.models.turn_data import StaffApprovalWaitData
from dddk_django.runs import staff_execution
from dddk_django.runs.staff_calls import restore_call
from dddk_django.runs.staff_follow_up import start_follow_up
from dddk_django.runs.staff_outcomes import (
    Status,
    StatusConflict,
    expire_running_approvals,
    record_outcome,
    update_status,
)
from dddk_django.sites.resolution import is_in_other_tenant
from dddk_django.sites.tenants import has_tenant_users
from dddk_django.tools import ToolResult

logger = logging.getLogger("dddk_django")
MAX_REASON_LENGTH = 1_000


def _build_conflict_error() -> InvalidAnswer:
    return InvalidAnswer(_("This request has already been decided, or was deleted."))


def _authorize_decision(wait: Wait, user: Any) -> tuple[StaffApproval, dict[str, Any]]:
    """Return the undecided approval of `wait`, and the values that record `user` as approver."""
    if wait.type != "staff_approval":
        raise DddkError(f"Staff cannot answer a wait of type {wait.type!r}. Use agent.resume().")
    approvals = StaffApproval.objects.filter(session=wait.session_id, turn_number=wait.number)
    if (approval := approvals.select_related("session").first()) is None:
        raise _build_conflict_error()
    if not isinstance(user, get_user_model()):
        raise PermissionDenied(f"staff_user must be a member of staff, not {user!r}.")
    try:
        user = load_user(user.pk)  # `user` caches its permissions.
    except AccessRevoked as error:
        raise PermissionDenied(f"{user} was deleted or deactivated.") from error
    if not (getattr(user, "is_staff", False) and user.has_perm(approval.permission)):
        raise PermissionDenied(f"{user} is not a member of staff with {approval.permission}.")
    # Without a host name, the tool runs in the caller's tenant.
    needs_own_tenant = has_tenant_users() or not approval.session.host
    if needs_own_tenant and is_in_other_tenant(approval.session.site):
        raise PermissionDenied("The request belongs to another tenant.")
    if user.pk == approval.session.user_id:
        raise PermissionDenied(f"{user} made this request, so somebody else must decide it.")
    if approval.status not in StaffApproval.DECIDABLE_STATUSES:
        raise _build_conflict_error()
    values = {"approver_id": str(user.pk), "approver_name": str(user.get_username())[:255]}
    return approval, values | {"decided_at": timezone.now()}


def _get_current_permission(wait: Wait, session: AgentSession) -> str | None:
    """Check that the call can run, so that an approval is not used up by one that cannot."""

    def get_permission(request: Any) -> str | None:
        return restore_call(wait, session, request)[0].permission

    check = partial(staff_execution.call_for_wait, get_permission, wait, session)
    future = staff_execution.submit_owner_job(check, session)
    try:
        return future.result(get_config().limits.tool_seconds)
    except RequestIntercepted:
        return None
    except AccessRevoked:
        raise InvalidAnswer(_("The customer's account is no longer active.")) from None
    except InvalidAnswer:
        raise
    except Exception as error:
        future.cancel()
        logger.exception("Could not check the call of the tool %s.", wait.tool)
        raise InvalidAnswer(_("The call could not be checked. See the server's log.")) from error


def approve_call(wait: Wait, user: Any) -> Future[Turn | None]:
    """Record the approval and start the tool. The future has the notice of its outcome."""
    approval, values = _authorize_decision(wait, user)
    require_no_transaction()
    permission = _get_current_permission(wait, approval.session)
    if permission not in (None, approval.permission):
        approvals = StaffApproval.objects.filter(pk=approval.pk, status=approval.status)
        approvals.update(permission=permission, status=Status.WAITING)
        approval, values = _authorize_decision(wait, user)
    try:
        update_status(approval, StaffApproval.DECIDABLE_STATUSES, Status.RUNNING, **values)
    except StatusConflict:
        raise _build_conflict_error() from None
    execute = partial(staff_execution.execute_claimed_call, approval)
    return staff_execution.submit_owner_job(execute, approval.session)


def decline_call(wait: Wait, user: Any, reason: str = "") -> Turn:
    """Record the refusal, and return its notice. The visitor sees `reason`."""
    approval, values = _authorize_decision(wait, user)
    if len(reason := str(reason or "").strip()) > MAX_REASON_LENGTH:
        message = _("A reason can have at most %(most)d characters.")
        raise InvalidAnswer(message % {"most": MAX_REASON_LENGTH})
    expected = StaffApproval.DECIDABLE_STATUSES
    try:
        return record_outcome(approval, expected, Status.DECLINED, ToolResult(reason), **values)
    except StatusConflict, AgentSession.DoesNotExist, Wait.DoesNotExist:
        raise _build_conflict_error() from None


def _get_reply(wait: Wait, notice: Turn | None) -> str:
    """Return the agent's reply to the outcome or, if it gives none, the notice's text."""
    if notice is None:
        return ""
    try:
        if reply := get_answer(partial(start_follow_up, wait, notice)):
            return str(reply)
    except RunNotStarted:
        pass
    except Exception as error:  # The outcome is stored, so the caller must not see a failure.
        logger.warning("The agent did not reply in session %s: %r", wait.session_id, error)
    with translation.override(wait.get_data(StaffApprovalWaitData).language or None):
        return notice.notice


def approve_wait(wait: Wait, user: Any) -> str:
    return _get_reply(wait, approve_call(wait, user).result())


def decline_wait(wait: Wait, user: Any, reason: str) -> str:
    return _get_reply(wait, decline_call(wait, user, reason))


def maintain_approvals() -> None:
    """Report interrupted calls, and retry those whose request the middleware rejected."""
    expire_running_approvals(StaffApproval.objects.all())
    for approval in StaffApproval.objects.filter(status=Status.DEFERRED).select_related("session"):
        retry = partial(staff_execution.retry_deferred_call, approval)
        with suppress(TimeoutError):
            future = staff_execution.submit_owner_job(retry, approval.session)
            future.result(get_config().limits.tool_seconds)
