"""Moves a run from a process that is exiting to the next one that serves its visitor.

The session stays busy meanwhile. If no process claims the run, its lease expires as usual.
"""

from contextlib import suppress
from dataclasses import replace

from dddk_django.conf import get_config
from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.errors import Refused
from dddk_django.models import AgentSession, Notice
from dddk_django.runs.history.loading import load_current_exchange
from dddk_django.runs.history.steps import get_current_steps
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.termination import end_run
from dddk_django.runs.triggers import LeasedRun, acquire_lease, store_trigger, switch_agent

UNCLAIMED_LEASE, RESUMED_LEASE_PREFIX = "unclaimed", "resumed-"


def offer_run(session: AgentSession) -> None:
    """Revoke the lease of `session` for another process to claim, if the run is safe to repeat.

    A pending tool call may have taken effect. A run moves only once, so that it ends even if
    every process exits before the reply is complete.
    """

    def revoke_lease(change: SessionChange) -> None:
        current = change.session
        if current.lease != session.lease or current.stopping:
            return
        steps = get_current_steps(load_current_exchange(change))
        # A palette command's result is rendered from the memory of the process that ran it.
        if not any(step.pending_calls or step.data.command_title is not None for step in steps):
            current.lease = UNCLAIMED_LEASE
            current.set_deadline(get_config().lease_seconds)

    if session.lease and not session.lease.startswith(RESUMED_LEASE_PREFIX):
        with suppress(AgentSession.DoesNotExist):
            write_session(session, revoke_lease)


def claim_run(session: AgentSession, caller: Caller) -> LeasedRun | None:
    """Return the run that `offer_run` released, unless another process has claimed it."""

    def replace_lease(change: SessionChange) -> LeasedRun | None:
        if (current := change.session).lease != UNCLAIMED_LEASE:
            return None
        run_caller = replace(switch_agent(caller, current.agent), page=None)
        if current.stopping or run_caller.alias != current.agent:
            end_run(change, Notice.STOPPED)
            return None
        run = acquire_lease(change, run_caller, run_caller.get_static_tools(), is_new_run=False)
        current.lease = RESUMED_LEASE_PREFIX + current.lease
        return run

    with suppress(Refused):
        return store_trigger(session, replace_lease)
    return None
