"""The tool that escalates a session to the staff inbox."""

from typing import Annotated

from pydantic import StringConstraints

from dddk_django.context import AgentContext
from dddk_django.conversations import cases
from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.office_hours import describe_office_hours
from dddk_django.errors import ToolError
from dddk_django.models import AgentSession, Intent
from dddk_django.tools import tool


@tool
def escalate_to_human(
    ctx: AgentContext,
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)],
    summary: str = "",
) -> str:
    """Pass the conversation to the staff inbox, if the visitor wants a person or you cannot help.

    Args:
        reason: One sentence that tells staff what the visitor needs.
        summary: Up to three sentences for staff: the facts so far, and what you tried.
    """
    assert ctx.agent_session is not None
    summary = summary.strip()[: cases.MAX_SUMMARY_LENGTH]
    is_new = escalate_session(ctx.agent_session, reason, summary, ctx.page_url, ctx.locale)
    return (
        f"The team has {'' if is_new else 'already '}been told, and the visitor can see that."
        " Nobody has joined yet, so promise no time. Their reply will appear in this chat."
        f" {describe_office_hours()}"
    ).strip()


escalate_to_human.shows_progress = False


def escalate_session(
    session: AgentSession, reason: str, summary: str = "", page_url: str = "", locale: str = ""
) -> bool:
    """Open a case and return True, or return False if `session` has an open one."""

    def open_case(change: SessionChange) -> bool:
        if change.session.closed_at:
            raise ToolError("This conversation has ended.")
        if cases.get_open_case(change.session):
            return False
        case = cases.open_case(change, reason, summary, page_url, locale)
        cases.enqueue_case(change, case, reason)
        change.record_intent(Intent.ESCALATED, question=reason)
        return True

    return write_session(AgentSession.objects.get_current_row(session.pk), open_case)[1]
