"""Records the work of staff as the shop's own events, which the dashboard lists."""

from typing import Any

from django.dispatch import receiver

from dddk_django import AgentSession, track
from dddk_django.signals import case_resolved, staff_replied


@receiver(staff_replied)
def track_staff_reply(session: AgentSession, text: str, **kwargs: Any) -> None:
    track("shop_staff_reply", session=session, word_count=len(text.split()))


@receiver(case_resolved)
def track_resolution(session: AgentSession, case: Any, **kwargs: Any) -> None:
    duration = case.status_changed_at - case.opened_at
    track("shop_case_resolved", session=session, seconds=round(duration.total_seconds()))
