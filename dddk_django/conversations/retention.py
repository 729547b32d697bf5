"""Deletes sessions and intent events that are older than `RETENTION_DAYS`."""

from datetime import timedelta

from django.db import router
from django.utils import timezone

from dddk_django.conf import get_config
from dddk_django.db.vendors import yield_write_lock
from dddk_django.models import AgentSession, IntentEvent, StaffApproval
from dddk_django.models.rollups import lock_derived_tables

# Small batches release SQLite's single write lock often enough for active chats.
EVENT_BATCH_SIZE, SESSION_BATCH_SIZE = 2_000, 100


def apply_retention() -> tuple[int, int]:
    """Return the numbers of deleted sessions and intent events."""
    if (days := get_config().retention_days) is None:
        return 0, 0
    cutoff, database = timezone.now() - timedelta(days=days), router.db_for_write(AgentSession)
    session_count = event_count = 0

    events = IntentEvent.objects.using(database).filter(created_at__lt=cutoff)
    event_ids = events.order_by("created_at").values_list("pk", flat=True)
    while ids := list(event_ids[:EVENT_BATCH_SIZE]):
        event_count += IntentEvent.objects.filter(pk__in=ids).delete()[0]
        yield_write_lock(database)

    # The row locks keep a session from being deleted just after its visitor has used it again.
    sessions = AgentSession.objects.using(database).filter(updated_at__lt=cutoff)
    open_approvals = StaffApproval.objects.filter(status__in=StaffApproval.OPEN_STATUSES)
    sessions = sessions.exclude(pk__in=open_approvals.values("session"))
    while True:
        with lock_derived_tables(database):
            locked_ids = sessions.select_for_update().values_list("pk", flat=True)
            if not (ids := list(locked_ids[:SESSION_BATCH_SIZE])):
                return session_count, event_count
            AgentSession.objects.filter(pk__in=ids).delete()
        session_count += len(ids)
        yield_write_lock(database)
