"""Enqueues the delivery task when an email is due.

The default task backend runs a task in the caller's thread and cannot delay it. A thread of this
process therefore waits for the time and enqueues the task. It exists only while an email is queued.
"""

import logging
import threading
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.core import mail
from django.db import connections, router
from django.db.models import Min, QuerySet
from django.urls import get_script_prefix, set_script_prefix
from django.utils import timezone
from django.utils.module_loading import import_string

from dddk_django.db.testcase_detection import is_in_test_case
from dddk_django.models.cases import OutgoingEmail
from dddk_django.sites.resolution import get_tenant_sites
from dddk_django.sites.tenants import activate_schema, get_schema_name, uses_tenants

logger = logging.getLogger("dddk_django")
RETRY_DELAY = timedelta(minutes=1)
TASK_PATH = "dddk_django.support.mail.tasks.send_support_emails"


def _get_connection() -> Any:
    return connections[router.db_for_write(OutgoingEmail)]


class DeliveryScheduler:
    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._due_times: dict[str, datetime] = {}  # By tenant schema.
        self._thread: threading.Thread | None = None
        self._script_prefix = "/"

    def schedule_delivery(self, due_at: datetime, schema_name: str) -> None:
        if is_in_test_case(_get_connection()):  # The thread could not read the test's rows.
            return
        with self._condition:
            self._due_times[schema_name] = min(due_at, self._due_times.get(schema_name, due_at))
            if (prefix := settings.FORCE_SCRIPT_NAME or get_script_prefix()) != "/":
                self._script_prefix = prefix
            if not (self._thread and self._thread.is_alive()):  # No thread survives a fork.
                self._thread = threading.Thread(
                    target=self._enqueue_due_tasks, name="dddk-mail", daemon=True
                )
                self._thread.start()
            self._condition.notify()

    def cancel_deliveries(self) -> None:
        """Forget the due times, and wait for a running task. The emails stay in the database."""
        while thread := self._thread:
            with self._condition:
                self._due_times.clear()
                self._condition.notify()
            thread.join(0.05)

    def _wait_for_due_schema(self) -> str | None:
        with self._condition:
            while self._due_times:
                schema_name = min(self._due_times, key=self._due_times.__getitem__)
                seconds = (self._due_times[schema_name] - timezone.now()).total_seconds()
                if seconds <= 0:
                    del self._due_times[schema_name]
                    return schema_name
                self._condition.wait(seconds)
            self._thread = None
            return None

    def _enqueue_due_tasks(self) -> None:
        while (schema_name := self._wait_for_due_schema()) is not None:
            start_time = timezone.now()
            try:
                set_script_prefix(self._script_prefix)
                with activate_schema(schema_name):
                    import_string(TASK_PATH).enqueue(schema_name, self._script_prefix)
                    schedule_next_delivery(after=start_time)
            except Exception:
                logger.exception("Could not enqueue the support emails. They will be retried.")
                self.schedule_delivery(timezone.now() + RETRY_DELAY, schema_name)
            finally:
                connections.close_all()


scheduler = DeliveryScheduler()


def get_pending_emails() -> QuerySet[OutgoingEmail]:
    """A tenant's users, and so their addresses, can be read only inside its schema."""
    emails = OutgoingEmail.objects.filter(due_at__isnull=False)
    if uses_tenants():
        return emails.filter(session__site__in=[site.name for site in get_tenant_sites()])
    return emails


def schedule_next_delivery(after: datetime | None = None) -> None:
    """Schedule the earliest pending email, or the earliest that is due later than `after`."""
    emails = get_pending_emails().filter(due_at__gt=after) if after else get_pending_emails()
    if due_at := emails.aggregate(earliest=Min("due_at"))["earliest"]:
        scheduler.schedule_delivery(due_at, get_schema_name())


def on_email_queued(due_at: datetime, **kwargs: Any) -> None:
    """In a test, a second connection would miss the row, or lock an in-memory database's table."""
    connection = _get_connection()
    is_in_memory = connection.vendor == "sqlite" and connection.is_in_memory_db()
    if due_at <= timezone.now() and (is_in_memory or is_in_test_case(connection)):
        import_string(TASK_PATH).enqueue(get_schema_name(), get_script_prefix())
    else:
        scheduler.schedule_delivery(due_at, get_schema_name())


def on_post_migrate(**kwargs: Any) -> None:
    """End the thread with a `TransactionTestCase`, whose final flush sends this signal."""
    if hasattr(mail, "outbox"):  # Django's test environment sets this attribute.
        scheduler.cancel_deliveries()
