"""Lets the agent put the outcome of a staff approval into words. The notice does not need it."""

from contextlib import suppress
from functools import partial

from dddk_django.conversations.log import SessionChange
from dddk_django.errors import AccessRevoked, Refused
from dddk_django.models import AgentSession, Notice, Turn, Wait
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.staff_calls import build_owner_caller
from dddk_django.runs.triggers import LeasedRun, acquire_lease, store_trigger


def start_follow_up(wait: Wait, notice: Turn) -> LeasedRun | None:
    """Return a run that replies to `notice`, or None if it would interrupt something."""
    if notice.data["code"] == Notice.APPROVAL_DEFERRED:
        return None

    def lease_if_idle(caller: Caller, change: SessionChange) -> LeasedRun | None:
        current = change.session
        if current.lease or current.waiting_on or current.queued or current.staff_id is not None:
            return None
        data = {"code": Notice.FOLLOW_UP.value}
        change.append_turn(Turn.Kind.NOTICE, data=data, agent=wait.agent)
        return acquire_lease(change, caller, caller.get_static_tools())

    with suppress(Refused, AccessRevoked, AgentSession.DoesNotExist):
        session = AgentSession.objects.get_current_row(wait.session_id)
        if caller := build_owner_caller(wait, session):
            return store_trigger(session, partial(lease_if_idle, caller))
    return None
