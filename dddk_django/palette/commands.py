"""Stores a palette command as the turns that start its run."""

from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from dddk_django.conversations.log import SessionChange
from dddk_django.conversations.questions import VIA_GESTURE, Answer
from dddk_django.errors import Refused
from dddk_django.models import AgentSession, Intent, Turn
from dddk_django.palette.arguments_form import ArgumentsForm
from dddk_django.palette.concurrent_commands import TaskIsWaiting
from dddk_django.quotas import check_message_length
from dddk_django.runs import termination, triggers
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.triggers import ChargeQuota, LeasedRun
from dddk_django.tools import ToolSet


def submit_command(
    session: AgentSession, caller: Caller, form: ArgumentsForm, once: str, charge_quota: ChargeQuota
) -> LeasedRun | None:
    """Store the valid `form` as a visitor's message, followed by a reply that calls its tool."""
    tool, text = form.tool, form.get_summary()
    check_message_length(text)
    call = {"id": get_random_string(9), "name": tool.name, "arguments": form.arguments}

    def append_command(change: SessionChange) -> LeasedRun | None:
        current = change.session
        if current.pk and current.turns.filter(once=once).exists():
            return None
        if current.staff_id:
            raise Refused(_("Commands are paused while you are talking to our team."))
        if current.lease or current.queued or termination.is_waiting_on_browser(change):
            message = _("The assistant is still replying. Wait for it or stop it, then retry.")
            raise Refused(message)
        if termination.is_waiting_in_task(change):
            raise TaskIsWaiting
        triggers.set_title_if_empty(current, text)
        termination.supersede_open_wait(change, Answer(cancelled=True, via=VIA_GESTURE))
        change.append_turn(Turn.Kind.USER, text, once=once, agent=caller.alias)
        data = {"command": tool.title, "tab": caller.tab, "calls": [call]}
        change.append_turn(Turn.Kind.ASSISTANT, data=data, agent=caller.alias)
        change.record_intent(Intent.PALETTE, question=tool.name, agent=caller.alias)
        return triggers.acquire_lease(change, caller, ToolSet({tool.name: tool}))

    return triggers.store_trigger(session, append_command, charge_quota, once)
