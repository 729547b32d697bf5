"""A run's lock on its session: renewed in the background and verified by every commit."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from typing import Any

from django.db import Error, connections, router

from dddk_django.concurrency.cancellation import CancellationToken
from dddk_django.concurrency.executors import Executors
from dddk_django.conf import get_config
from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.db.errors import TRANSIENT_ERRORS
from dddk_django.models import AgentSession, Turn
from dddk_django.pubsub.events import HubEvent, SessionChanged
from dddk_django.pubsub.hub import hub

RETRY_SECONDS = 0.5
logger = logging.getLogger("dddk_django")


class LeaseLost(Exception):
    """The session was closed, deleted or taken over, or the lease expired."""


class _AlreadyCommitted(Exception):
    """The attempt in `args` committed, but the connection failed before confirming it."""


def _is_committed(change: SessionChange) -> bool:
    if not change.turns:
        return False  # A change without turns is safe to repeat.
    turn = change.turns[-1]
    lookups = {"number": turn.number, "kind": turn.kind, "created_at": turn.created_at}
    return Turn.objects.filter(session=change.original_session.pk, **lookups).exists()


def _close_idle_connection() -> bool:
    """Make the next query reconnect, to a new primary. Return False inside a transaction."""
    connection = connections[router.db_for_write(AgentSession)]
    if connection.in_atomic_block or (connection.connection and not connection.get_autocommit()):
        return False
    connection.close()
    return True


class Lease:
    def __init__(
        self,
        session: AgentSession,
        executors: Executors,
        cancellation_token: CancellationToken,
        on_topic_change: Callable[[str], None],
    ) -> None:
        self.session, self._lease_id, self._topic = session, session.lease, session.topic
        self._executors, self._cancellation_token = executors, cancellation_token
        self._on_topic_change, self._renewal_requested = on_topic_change, asyncio.Event()

    async def __aenter__(self) -> None:
        hub.add_subscriber(self._topic, self._handle_event)
        self._renewal_task = asyncio.create_task(self._renew_periodically())

    async def __aexit__(self, *exc_info: object) -> None:
        hub.remove_subscriber(self._topic, self._handle_event)
        self._renewal_task.cancel()

    async def commit_change[T](self, apply_change: Callable[[SessionChange], T]) -> T:
        """Commit `apply_change`. Outside a transaction, retry errors for up to `LEASE_SECONDS`."""
        deadline = time.monotonic() + get_config().lease_seconds
        attempts: list[tuple[SessionChange, T]] = []
        while True:
            try:
                change, result = await self._executors.run_query(
                    self._attempt_commit, apply_change, attempts
                )
                break
            except TRANSIENT_ERRORS as error:
                is_expired = time.monotonic() > deadline
                if self._executors.database is None:  # A Python caller receives the error.
                    if is_expired or not await self._executors.run_query(_close_idle_connection):
                        raise
                elif is_expired:
                    logger.error("The run in session %s was not stored: %s", self.session.pk, error)
                    raise LeaseLost from error
                await asyncio.sleep(RETRY_SECONDS)
        self.session = change.session
        self._set_topic(self.session.topic)
        if self.session.stopping:
            self._cancellation_token.request_cancellation()
        return result

    def _attempt_commit[T](
        self, apply_change: Callable[[SessionChange], T], attempts: list[tuple[SessionChange, T]]
    ) -> tuple[SessionChange, T]:
        unconfirmed_attempts = attempts.copy()

        def apply_if_leased(change: SessionChange) -> T:
            for earlier, result in unconfirmed_attempts:
                if (
                    change.original_session.version > earlier.original_session.version
                    and _is_committed(earlier)
                ):
                    raise _AlreadyCommitted(earlier, result)
            if change.session.lease != self._lease_id:
                raise LeaseLost
            change.session.set_deadline(get_config().lease_seconds)
            attempts.append((change, result := apply_change(change)))
            return result

        try:
            return write_session(self.session, apply_if_leased)
        except AgentSession.DoesNotExist:
            raise LeaseLost from None
        except _AlreadyCommitted as committed:
            change, result = committed.args
            stamp = (change.session.pk, change.session.version)
            hub.publish_event(self._topic, SessionChanged(stamp=stamp))
            return change, result

    def _set_topic(self, topic: str) -> None:
        """A login changes the session's address, which is the topic of its Stop and drafts."""
        if topic != self._topic:
            hub.add_subscriber(topic, self._handle_event)
            hub.remove_subscriber(self._topic, self._handle_event)
            self._topic = topic
            self._on_topic_change(topic)

    def _handle_event(self, event: HubEvent) -> None:
        if not isinstance(event, SessionChanged) or event.is_reflected_in(self.session):
            return
        if event.session is None or event.session.pk != self.session.pk:
            self._renewal_requested.set()
        elif event.session.lease != self._lease_id or event.session.stopping:
            self._cancellation_token.request_cancellation()
        elif event.session.topic != self._topic:
            self._renewal_requested.set()

    async def _renew_periodically(self) -> None:
        executors, session_id = self._executors.lease_renewal or self._executors, self.session.pk
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(get_config().lease_seconds / 3):
                    await self._renewal_requested.wait()
            self._renewal_requested.clear()
            try:
                row = await executors.run_query(self._extend_deadline)
            except Error as error:
                logger.warning("Could not renew the lease of session %s: %s", session_id, error)
                await asyncio.sleep(RETRY_SECONDS)
                self._renewal_requested.set()
                continue
            if row is None or row["stopping"]:
                self._cancellation_token.request_cancellation()
            elif row["address"]:
                self._set_topic(row["address"])

    def _extend_deadline(self) -> Any:
        """Return None if the lease is lost. A stopping run keeps it until its final commit."""
        session = copy(self.session)
        session.set_deadline(get_config().lease_seconds)
        queryset = AgentSession.objects.filter(pk=session.pk, lease=self._lease_id)
        queryset.update(deadline=session.deadline)
        return queryset.values("stopping", "address").first()
