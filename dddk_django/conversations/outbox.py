"""Stores an email in the transaction of its cause. `support.mail` composes and sends it."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db import router, transaction
from django.dispatch import Signal
from django.utils import timezone

from dddk_django.conf import get_config
from dddk_django.conversations.log import SessionChange
from dddk_django.models.cases import OutgoingEmail

WAITING_CASE, UNREAD_REPLY = "waiting_case", "unread_reply"
STAFF_APPROVAL = "staff_approval"

email_queued = Signal()
"""Internal. Sent after commit, with `due_at`."""


def get_staff_addresses() -> list[str]:
    if (addresses := get_config().support.notify) is not None:
        return addresses
    managers: Any = settings.MANAGERS  # Django still accepts (name, address) pairs.
    return [str(item[1] if isinstance(item, list | tuple) else item) for item in managers]


def queue_email(change: SessionChange, kind: str, *, is_delayed: bool = False) -> None:
    """Queue an email of `kind` about the last turn of `change`.

    If `is_delayed`, its recipient has `SUPPORT["EMAIL_DELAY_SECONDS"]` to make it unnecessary.
    """
    delay = timedelta(seconds=get_config().support.email_delay_seconds if is_delayed else 0)
    turn_number = change.session.last_turn

    def insert_email() -> None:
        due_at = timezone.now() + delay
        OutgoingEmail.objects.create(
            session_id=change.session.pk, kind=kind, turn_number=turn_number, due_at=due_at
        )
        send_signal = partial(email_queued.send_robust, OutgoingEmail, due_at=due_at)
        transaction.on_commit(send_signal, router.db_for_write(OutgoingEmail))

    change.extra_writes.append(insert_email)
