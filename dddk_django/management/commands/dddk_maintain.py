from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from dddk_django.analytics.aggregation import aggregate_new_events, reset_rollups
from dddk_django.attachments.uploads import delete_unsent_uploads
from dddk_django.conversations.retention import apply_retention
from dddk_django.quotas import delete_expired_quota_rows
from dddk_django.runs.recovery import expire_overdue_sessions
from dddk_django.search.lexicon import clear_lexicon
from dddk_django.support.mail.delivery import send_due_emails
from dddk_django.support.staff_approvals import maintain_approvals


class Command(BaseCommand):
    help = (
        "Expires overdue waits and runs, sends due emails, deletes data older than RETENTION_DAYS,"
        " and adds new intent events to the rollups. Safe to run at any time."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--recount",
            action="store_true",
            help="Rebuild the rollups and reset the search index. Needed only after changing"
            " events with raw SQL, or editing or restoring turns.",
        )

    def handle(self, *, recount: bool, verbosity: int, **options: Any) -> None:
        # Retention runs first, because expiring a session advances its `updated_at`.
        session_count, event_count = apply_retention()
        expired_count = expire_overdue_sessions()
        maintain_approvals()
        send_due_emails()
        delete_expired_quota_rows()
        while delete_unsent_uploads():
            pass
        if recount:
            reset_rollups()
            clear_lexicon()
        aggregate_new_events()
        if verbosity:
            self.stdout.write(
                f"Overdue conversations expired: {expired_count}. Deleted by retention:"
                f" {session_count} conversations, {event_count} intent events."
                " The dashboard is up to date."
            )
