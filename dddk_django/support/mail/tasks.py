"""The `django.tasks` task that sends the emails that are due."""

from django.tasks import task
from django.urls import set_script_prefix
from django.utils import timezone

from dddk_django.sites.tenants import activate_schema
from dddk_django.support.mail.delivery import send_due_emails
from dddk_django.support.mail.scheduler import RETRY_DELAY, schedule_next_delivery, scheduler


@task
def send_support_emails(schema_name: str, script_prefix: str) -> None:
    set_script_prefix(script_prefix)
    with activate_schema(schema_name):
        try:
            send_due_emails()
            schedule_next_delivery()  # A worker's process schedules its own retries.
        except Exception:
            scheduler.schedule_delivery(timezone.now() + RETRY_DELAY, schema_name)
            raise
