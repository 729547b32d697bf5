"""Ends the runs of terminated processes and the waits that have expired."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from django.utils import timezone

from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.models import AgentSession, Notice
from dddk_django.runs.termination import end_run, expire_overdue_session


def expire_sessions(sessions: Iterable[AgentSession]) -> int:
    expired_count = 0
    for session in sessions:
        with suppress(AgentSession.DoesNotExist):
            expired_count += bool(write_session(session, expire_overdue_session)[0].turns)
    return expired_count


def expire_overdue_sessions() -> int:
    """Expire every overdue session. This is optional: a session is also expired on its next use."""
    return expire_sessions(AgentSession.objects.filter(deadline__lte=timezone.now()))


def interrupt_runs(sessions: Iterable[AgentSession]) -> None:
    """End the runs that hold the leases of `sessions`, without waiting for the leases to expire."""

    def interrupt_run(lease: str, change: SessionChange) -> None:
        if lease and change.session.lease == lease:
            end_run(change, Notice.INTERRUPTED)

    for session in sessions:
        with suppress(AgentSession.DoesNotExist):
            write_session(session, partial(interrupt_run, session.lease))
