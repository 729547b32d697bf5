"""Shares the drafts of this process's runs with the processes that serve their visitors' polls.

A process that lacks a draft creates an empty buffer, and the run's process writes only to buffers
that exist. A site with one process therefore stores no draft.
"""

import asyncio
import logging
import time
from operator import itemgetter

from django.db import Error, router, transaction
from django.utils import timezone
from pydantic import TypeAdapter

from dddk_django.concurrency.executors import get_server_executors
from dddk_django.concurrency.tasks import spawn_detached_task
from dddk_django.connections.buffers import Buffer
from dddk_django.llm.frame_clock import get_next_frame_time
from dddk_django.models import AgentSession
from dddk_django.models.buffers import TransportBuffer
from dddk_django.pubsub.events import Draft, SessionChanged
from dddk_django.pubsub.hub import hub
from dddk_django.runs.handover import UNCLAIMED_LEASE
from dddk_django.runs.supervisor import get_active_runs

LIFETIME_SECONDS = 60
FRAME_DELAY_SECONDS = 0.015  # Runs publish their drafts at the frame time, and this follows them.
logger = logging.getLogger("dddk_django")
_draft_adapter = TypeAdapter(tuple[float, Draft | None])


def _get_draft_buffer(lease: str) -> Buffer:
    return Buffer(f"draft:{lease}")


def read_draft(session: AgentSession) -> tuple[float, Draft | None]:
    """Return the draft of the run in `session`, after the time at which it was current."""
    if session.lease in ("", UNCLAIMED_LEASE):
        return 0, None
    if any(run.session.lease == session.lease for run in get_active_runs()):
        return time.time(), hub.drafts.get(session.topic)
    buffer = _get_draft_buffer(session.lease)
    if not (values := buffer.read_values()):
        buffer.append_value((0, None), LIFETIME_SECONDS)
    return _draft_adapter.validate_python(max(values, key=itemgetter(0), default=(0, None)))


class DraftMirror:
    """Runs while the event loop has runs. It also tells them of a Stop in another process."""

    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None
        self._written_drafts: dict[str, tuple[int, Draft]] = {}  # With the row id, by lease.
        self._versions: dict[int, int] = {}

    def ensure_running(self) -> None:
        if (self._task is None or self._task.done()) and self._get_sessions():
            self._task = spawn_detached_task(self._mirror_while_running())

    def _get_sessions(self) -> list[AgentSession]:
        return [run.session for run in get_active_runs(asyncio.get_running_loop())]

    async def _mirror_while_running(self) -> None:
        clock = asyncio.get_running_loop().time
        while self._get_sessions() or self._written_drafts:
            await asyncio.sleep(get_next_frame_time(clock()) + FRAME_DELAY_SECONDS - clock())
            try:
                await get_server_executors().run_query(self._sync_sessions, self._get_sessions())
            except Error as error:
                logger.warning("Could not share drafts with other processes: %s", error)
                self._written_drafts.clear()
                await asyncio.sleep(1)

    def _sync_sessions(self, sessions: list[AgentSession]) -> None:
        sessions_by_lease = {session.lease: session for session in sessions if session.lease}
        self._write_drafts(sessions_by_lease)
        if ended_leases := self._written_drafts.keys() - sessions_by_lease.keys():
            keys = [_get_draft_buffer(lease).key for lease in ended_leases]
            TransportBuffer.objects.filter(key__in=keys).delete()
            for lease in ended_leases:
                del self._written_drafts[lease]
        self._publish_changes(sessions)

    def _write_drafts(self, sessions_by_lease: dict[str, AgentSession]) -> None:
        now, drafts, changes = time.time(), {}, {}
        for lease, session in sessions_by_lease.items():
            if (draft := hub.drafts.get(session.topic)) and draft.lease == lease:
                drafts[_get_draft_buffer(lease).key] = draft
        rows = TransportBuffer.objects.filter(key__in=drafts, expires_at__gt=timezone.now())
        for key, row_id in dict(rows.order_by("pk").values_list("key", "pk")).items():
            if self._written_drafts.get((draft := drafts[key]).lease) != (row_id, draft):
                changes[draft.lease] = row_id, draft
        if changes:
            with transaction.atomic(router.db_for_write(TransportBuffer)):
                for lease, (_row_id, draft) in changes.items():
                    _get_draft_buffer(lease).replace_value((now, draft), LIFETIME_SECONDS)
            self._written_drafts |= changes

    def _publish_changes(self, sessions: list[AgentSession]) -> None:
        rows = AgentSession.objects.filter(pk__in=[session.pk for session in sessions])
        versions = dict(rows.values_list("pk", "version"))
        for session in sessions:
            version = versions.get(session.pk, 0)
            if version not in (session.version, self._versions.get(session.pk)):
                stamp = (session.pk, version) if version else (0, 0)
                hub.deliver_locally(session.topic, SessionChanged(stamp=stamp))
        self._versions = versions


draft_mirror = DraftMirror()
