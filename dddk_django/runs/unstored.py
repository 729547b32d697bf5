"""`store=False`: a run whose session and turns exist only in memory."""

from collections.abc import Callable

from django.db import router, transaction

from dddk_django.analytics.recording import send_intent_signals
from dddk_django.concurrency.executors import Executors
from dddk_django.conversations.log import SessionChange
from dddk_django.dry_run import active_dry_run
from dddk_django.models import Intent, IntentEvent


class UnstoredLease:
    """Replaces `Lease`. Every commit extends one change, of which only the usage is stored."""

    def __init__(self, change: SessionChange, executors: Executors) -> None:
        self._change, self._executors, self.session = change, executors, change.session
        self.session.unstored_turns = change.turns

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *exc_info: object) -> None:
        pass

    async def commit_change[T](self, apply_change: Callable[[SessionChange], T]) -> T:
        return await self._executors.run_query(self._apply_and_store_usage, apply_change)

    def _apply_and_store_usage[T](self, apply_change: Callable[[SessionChange], T]) -> T:
        change = self._change
        change.intents, change.extra_writes = [], []
        result = apply_change(change)
        if dry_run := active_dry_run.get():
            dry_run.intents += change.intents
        elif events := [event for event in change.intents if event.kind == Intent.LLM_CALL]:
            with transaction.atomic(router.db_for_write(IntentEvent)):
                for event in events:
                    event.site = self.session.site
                    event.save()
                for extra_write in change.extra_writes:
                    extra_write()
                send_intent_signals(events)
        return result
