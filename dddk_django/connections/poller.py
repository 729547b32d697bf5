"""Polls for overdue sessions, and for other processes' changes that no channel layer delivered."""

import asyncio
import logging
import time
from itertools import batched

from django.db import Error
from django.utils import timezone

from dddk_django import quotas
from dddk_django.concurrency.executors import get_server_executors
from dddk_django.concurrency.tasks import spawn_detached_task
from dddk_django.conf import get_config
from dddk_django.models import AgentSession
from dddk_django.pubsub.events import SessionChanged
from dddk_django.pubsub.hub import hub, is_session_address
from dddk_django.runs.recovery import expire_sessions

BATCH_SIZE = 5_000
logger = logging.getLogger("dddk_django")


class ChangePoller:
    def __init__(self) -> None:
        self.connection_slots: set[int] = set()
        self._task: asyncio.Task[None] | None = None
        self._stamps: dict[str, tuple[int, int]] = {}
        self._renewed_at, self._sleep_seconds = time.monotonic(), 0.0

    def ensure_running(self) -> None:
        task, poll_seconds = self._task, get_config().poll_seconds
        if task and not task.done() and not task.get_loop().is_closed():
            if self._sleep_seconds <= poll_seconds:
                return
            task.get_loop().call_soon_threadsafe(task.cancel)  # `POLL_SECONDS` has been lowered.
        self._task = spawn_detached_task(self._poll_while_subscribed())
        self._sleep_seconds = poll_seconds

    async def _poll_while_subscribed(self) -> None:
        while True:
            self._sleep_seconds = get_config().poll_seconds
            await asyncio.sleep(self._sleep_seconds)
            if not (addresses := list(filter(is_session_address, hub.get_topics()))):
                return self._stamps.clear()
            slot_ids = list(self.connection_slots)
            try:
                await get_server_executors().run_query(self._poll_sessions, addresses, slot_ids)
            except Error as error:
                logger.warning("Could not poll for changes: %s", error)
            except Exception:
                logger.exception("Could not poll for changes.")

    def _poll_sessions(self, addresses: list[str], slot_ids: list[int]) -> None:
        now, overdue_ids, stamps = timezone.now(), [], dict.fromkeys(addresses, (0, 0))
        rows = AgentSession.objects.values_list("address", "pk", "version", "deadline")
        for batch in batched(addresses, BATCH_SIZE, strict=False):
            for address, session_id, version, deadline in rows.filter(address__in=batch):
                stamps[str(address)] = (session_id, version)
                if deadline is not None and deadline <= now:
                    overdue_ids.append(session_id)
        for address, stamp in stamps.items():
            if stamp != self._stamps.get(address):
                hub.deliver_locally(address, SessionChanged(stamp=stamp))
        self._stamps = stamps
        if time.monotonic() - self._renewed_at > quotas.CONNECTION_SLOT_SECONDS / 3:
            for ids in batched(slot_ids, BATCH_SIZE, strict=False):
                quotas.renew_connection_slots(ids)
            quotas.delete_expired_quota_rows()
            self._renewed_at = time.monotonic()
        for ids in batched(overdue_ids, BATCH_SIZE, strict=False):
            expire_sessions(AgentSession.objects.filter(pk__in=ids))


poller = ChangePoller()
