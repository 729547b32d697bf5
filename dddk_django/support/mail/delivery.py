"""Claims due emails, so that only one process sends each, and records the outcome."""

import logging
import secrets
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.mail import DNS_NAME, EmailMessage, mailers
from django.db.models import F, Q
from django.utils import timezone, translation
from django.utils.crypto import salted_hmac

from dddk_django.conf import get_config
from dddk_django.models import AgentSession
from dddk_django.models.cases import OutgoingEmail
from dddk_django.support.mail.composers import COMPOSERS, RateLimited
from dddk_django.support.mail.scheduler import get_pending_emails

logger = logging.getLogger("dddk_django")
CLAIM_DURATION = MAX_RETRY_DELAY = timedelta(minutes=30)
MAX_ATTEMPTS = 150  # About three days.
SMTP_TIMEOUT_SECONDS = 60


def send_due_emails() -> int:
    """Return the number of messages sent. A failure is logged, and retried later."""
    due_emails = get_pending_emails().filter(due_at__lte=timezone.now()).order_by("due_at")
    groups = dict.fromkeys(due_emails.values_list("session", "kind"))
    return sum(_send_group(session_id, kind) for session_id, kind in groups)


def _send_group(session_id: int, kind: str) -> bool:
    """Send one message for the session's due emails of `kind`, and any that follow them."""
    claim, now = secrets.token_hex(16), timezone.now()
    emails = OutgoingEmail.objects.filter(session=session_id, kind=kind, due_at__isnull=False)
    if not emails.filter(due_at__lte=now).exists():
        return False
    emails.filter(Q(due_at__lte=now) | Q(claim="")).update(claim=claim, due_at=now + CLAIM_DURATION)
    claimed_emails = emails.filter(claim=claim)
    if not (rows := list(claimed_emails.order_by("turn_number"))):
        return False
    try:
        session = AgentSession.objects.get_current_row(session_id)
        with translation.override(settings.LANGUAGE_CODE):
            if message := COMPOSERS[kind](session, [row.turn_number for row in rows]):
                _send_message(message, f"{session.created_at}/{rows[-1].pk}")
    except RateLimited:
        claimed_emails.update(claim="", due_at=now + MAX_RETRY_DELAY)
        return False
    except Exception:
        logger.exception("Could not send the %s email of session %s.", kind, session_id)
        attempt_count = min(row.attempt_count for row in rows) + 1
        delay = min(timedelta(seconds=15 * 2 ** min(attempt_count, 10)), MAX_RETRY_DELAY)
        due_at = timezone.now() + delay if attempt_count < MAX_ATTEMPTS else None
        claimed_emails.update(claim="", due_at=due_at, attempt_count=F("attempt_count") + 1)
        return False
    if message is None:
        claimed_emails.delete()
    else:
        claimed_emails.update(due_at=None, sent_at=timezone.now())
    return message is not None


def _send_message(message: EmailMessage, key: str) -> None:
    """`key` is the same in each attempt, so that a mail client can discard a duplicate."""
    message.from_email = get_config().support.from_email or settings.DEFAULT_FROM_EMAIL
    digest = salted_hmac(__name__, key, algorithm="sha256").hexdigest()[:32]
    message.extra_headers["Message-ID"] = f"<{digest}@{DNS_NAME}>"
    message.extra_headers["Auto-Submitted"] = "auto-generated"
    mailer: Any = mailers.default
    if getattr(mailer, "timeout", 0) is None:  # By default, SMTP would wait indefinitely.
        mailer.timeout = SMTP_TIMEOUT_SECONDS
    if mailer.send_messages([message]) == 0:
        raise OSError(f"{type(mailer).__name__}.send_messages() returned 0.")
