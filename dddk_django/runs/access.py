"""Checks a caller's access again, because a run can outlast a logout or a permission."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django.core.exceptions import PermissionDenied

from dddk_django.concurrency.executors import Executors
from dddk_django.concurrency.thread_handoff import close_connections_after_middleware
from dddk_django.context import AgentContext
from dddk_django.errors import AccessRevoked
from dddk_django.host.owner import is_inactive, load_user
from dddk_django.models import AgentSession
from dddk_django.runs.interfaces import Agent, Caller
from dddk_django.tools import Tool


def refresh_caller(caller: Caller, session: AgentSession) -> Caller:
    """Return `caller` with the current row of the session's user, or raise `AccessRevoked`.

    Call this inside the caller's request, whose middleware may select the users' database.
    """
    user = caller.user
    if caller.credentials:
        user = caller.credentials.get_current_user()
    elif session.user_id is not None:
        user = load_user(session.user_id, may_be_inactive=is_inactive(user))
    _require_agent_access(caller.agent, user)
    return replace(caller, user=user)


def _require_agent_access(agent: Agent, user: Any) -> None:
    if not agent.is_accessible_to(user):
        raise AccessRevoked(f"{user} lost access to the agent during the run.")


class GuardedCall:
    """Calls `function` on the tool's thread, after an access check that follows any queueing."""

    def __init__(
        self,
        function: Callable[[AgentContext], Any],
        tool: Tool | None,
        caller: Caller,
        executors: Executors,
    ) -> None:
        self._function, self._tool, self._scope = function, tool, executors.scope
        self.caller = caller
        self.executors = replace(executors, scope=self._scope and self._call_in_scope)
        """Run the call with these, which record a request that the middleware rejects."""
        self.revocation: AccessRevoked | None = None
        self._start_lock = threading.Lock()  # Acquired once: to start, or to prevent the start.

    def __call__(self, ctx: AgentContext) -> Any:
        try:
            self._check_access(ctx)
        except AccessRevoked as error:
            self.revocation = error
            raise PermissionDenied from error
        close_connections_after_middleware(pooled_only=True)
        if not self._start_lock.acquire(blocking=False):
            return None
        return self._function(self.update_context(ctx))

    def update_context(self, ctx: AgentContext) -> AgentContext:
        """Return `ctx` with the user and the request of this call."""
        return replace(ctx, user=self.caller.user, request=self.caller.get_request())

    def prevent_start(self) -> bool:
        """Return True if `function` has not started. It then never starts."""
        return self._start_lock.acquire(blocking=False)

    def _call_in_scope[T](self, function: Callable[[], T], /) -> T:
        assert self._scope is not None
        try:
            return self._scope(function)
        except AccessRevoked as error:
            if not self._start_lock.locked():  # Otherwise the tool itself raised it.
                self.revocation = error
            raise

    def _check_access(self, ctx: AgentContext) -> None:
        assert ctx.agent_session is not None
        self.caller = refresh_caller(self.caller, ctx.agent_session)
        _require_agent_access(ctx.agent, self.caller.user)  # It differs for a delegate.
        if self._tool is None or not self._tool.is_accessible_to(self.caller.user):
            raise PermissionDenied
