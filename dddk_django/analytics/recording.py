"""Records intent events and sends their signal."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.db import router, transaction

from dddk_django.dry_run import active_dry_run
from dddk_django.models import AgentSession, IntentEvent
from dddk_django.signals import intent_recorded
from dddk_django.text import make_storable


def send_intent_signals(events: Sequence[IntentEvent]) -> None:
    """Send `intent_recorded` for stored events once their transaction commits."""
    for event in events:
        send_signal = partial(intent_recorded.send_robust, IntentEvent, event=event)
        transaction.on_commit(send_signal, using=router.db_for_write(IntentEvent))


def track(
    name: str,
    *,
    session: AgentSession | None = None,
    agent: str = "",
    question: str = "",
    answer: str = "",
    via: str = "",
    latency_ms: int | None = None,
    payload: dict[str, Any] | None = None,
    **details: Any,
) -> IntentEvent:
    """Record a custom event of the kind `name`. `details` are merged into `payload`."""
    event = IntentEvent(
        kind=name,
        session=session,
        agent=agent or (session.agent if session else ""),
        question=make_storable(question),
        answer=make_storable(answer),
        via=via,
        latency_ms=latency_ms,
        payload=make_storable({**(payload or {}), **details}),
    )
    if not active_dry_run.get():
        event.save(force_insert=True)
        send_intent_signals([event])
    return event
