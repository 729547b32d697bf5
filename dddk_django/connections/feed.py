"""Converts hub events into one connection's session updates, in order and exactly once."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.utils import timezone

from dddk_django.concurrency.executors import get_server_executors
from dddk_django.connections.client_context import ClientContext
from dddk_django.connections.identity import IdentityLost
from dddk_django.db.errors import TRANSIENT_ERRORS
from dddk_django.models import AgentSession, Turn
from dddk_django.pubsub.events import Draft, HubEvent, SessionChanged, SignedOut
from dddk_django.pubsub.hub import Subscriber, hub
from dddk_django.runs.recovery import expire_sessions
from dddk_django.runs.session_control import abandon_open_turns
from dddk_django.runs.staff_execution import retry_calls_for_visitor
from dddk_django.runs.waits import get_wait_type
from dddk_django.widget.session_update import SessionUpdate, estimate_turn_bytes, is_malformed_turn

logger = logging.getLogger("dddk_django")
MAX_PAGE_TURNS, MAX_PAGE_BYTES = 60, 128_000


def _load_turn_range(session: AgentSession, start: int, stop: int) -> list[Turn]:
    turns = Turn.objects.filter(session=session.pk or 0, number__range=(start, stop - 1))
    return list(turns.order_by("number")) if start < stop else []


def load_turns_before(session: AgentSession, turn_number: int) -> tuple[list[Turn], bool]:
    """Return the page of turns that precedes `turn_number`, and whether older turns exist.

    A turn that exceeds `MAX_PAGE_BYTES` is a page of its own.
    """
    start = max(1, turn_number - MAX_PAGE_TURNS)
    turns, page_bytes = _load_turn_range(session, start, turn_number), 0
    for index in reversed(range(len(turns))):
        page_bytes += estimate_turn_bytes(turns[index])
        if page_bytes > MAX_PAGE_BYTES and index + 1 < len(turns):
            return turns[index + 1 :], True
    return turns, start > 1


@contextmanager
def _log_failure(message: str, *args: object) -> Iterator[None]:
    """Log and suppress an exception, unless the database is unavailable and a retry may succeed."""
    try:
        yield
    except TRANSIENT_ERRORS:
        raise
    except Exception:
        logger.exception(message, *args)


def load_initial_update(client: ClientContext, user: Any, session: AgentSession) -> SessionUpdate:
    """Load the last page of turns and render the open surfaces, which runs the host's querysets."""
    if session.is_overdue:
        with _log_failure("Could not expire session %s.", session.pk):
            expire_sessions([session])
        session = client.load_session(user)
    turns, has_older = load_turns_before(session, session.last_turn + 1)
    open_numbers = {session.waiting_on or 0, *session.pinned.values(), *session.queued} - {0}
    open_turns = [turn for turn in turns if turn.number in open_numbers]
    if older_numbers := open_numbers - {turn.number for turn in turns}:
        open_turns[:0] = session.turns.filter(number__in=older_numbers).order_by("number")
    # A malformed open turn would fail each later message, and each attempt to close the session.
    if malformed_numbers := {turn.number for turn in open_turns if is_malformed_turn(turn)}:
        abandon_open_turns(session, malformed_numbers)
        return load_initial_update(client, user, client.load_session(user))

    caller = client.build_caller(user)
    retry_calls_for_visitor(session, caller, turns, lambda call: client.call_in_run(call, session))

    def render_surfaces() -> None:
        ctx = caller.build_context(session)
        for turn in surface_turns:
            with _log_failure("Could not refresh turn %s of session %s.", turn.number, session.pk):
                turn.data |= {"html": get_wait_type(turn).render_current_html(ctx)}

    if surface_turns := [turn for turn in open_turns if "html" in turn.typed_data.model_fields_set]:
        client.call_in_request(render_surfaces)
    return SessionUpdate(
        session, turns, is_reset=True, has_older_turns=has_older, open_turns=open_turns
    )


def _is_resumed(session: AgentSession) -> bool:
    """Return True if the turns of `session` are history, whose page effects must not repeat."""
    return bool(session.read_turn) or timezone.now() - session.created_at > timedelta(minutes=1)


def load_update_since(
    session: AgentSession, session_id: int | None, last_turn: int
) -> SessionUpdate | None:
    """Return the turns after `last_turn` of `session_id`, or None if the client needs a reset."""
    start, stop = last_turn + 1, session.last_turn + 1
    if session_id not in (session.pk, None) or stop - start > MAX_PAGE_TURNS:
        return None
    if session_id is None and session.last_turn and _is_resumed(session):
        return None
    return SessionUpdate(session, _load_turn_range(session, start, stop))


class SessionFeed:
    def __init__(self, client: ClientContext) -> None:
        self._client, self.session = client, AgentSession()
        self._changes: list[SessionChanged] = []
        self._address, self._is_subscribed = client.address, False
        self.draft: Draft | None = None
        self.last_run_turn = 0  # A draft from before the last turn that a run wrote is stale.
        self.has_missed_events = False
        """Set when turns were read from the database, so another process may have written them."""
        self.is_signed_out = self.has_events = False
        self.on_event: Callable[[], None] | None = None

    def subscribe_topics(self) -> None:
        self.draft, self._is_subscribed = self.draft or hub.get_draft(self._address), True
        for topic, subscriber in self._get_subscribers().items():
            hub.add_subscriber(topic, subscriber)

    def unsubscribe_topics(self) -> None:
        self._is_subscribed = False
        for topic, subscriber in self._get_subscribers().items():
            hub.remove_subscriber(topic, subscriber)

    def request_reload(self) -> None:
        """Read the client's session from the database for the next update."""
        self._receive_event(SessionChanged(stamp=(-1, 0)))

    def _follow_session(self, session: AgentSession) -> None:
        """Keep a tab to its first session, and move the subscription with the session's address."""
        if self._client.conversation_id == 0 and session.pk:
            self._client.conversation_id = session.pk
        if (address := session.address or self._client.address) == self._address:
            return
        if not self._is_subscribed:
            self._address = address
            return
        self.unsubscribe_topics()
        self._address, self.draft = address, hub.get_draft(address) or self.draft
        self.subscribe_topics()
        self.request_reload()  # For a change that preceded the subscription.

    def _get_subscribers(self) -> dict[str, Subscriber]:
        client, subscribers = self._client, dict[str, Subscriber]()
        if client.unassigned_address and not client.identity.is_guest:
            subscribers[client.unassigned_address] = self._receive_unassigned_event
        topics = (self._address, *client.identity.topics)
        return subscribers | dict.fromkeys(topics, self._receive_event)

    async def take_update(self) -> SessionUpdate:
        """Return one update for all events that have arrived since the previous call."""
        self.has_events = False
        changes, self._changes = self._changes, []
        update = await self._merge_changes(changes)
        if changes and not update.session.lease:
            self._client.authenticated_until = 0
        if self.is_signed_out:
            raise IdentityLost
        return self.apply_update(update)

    def apply_update(self, update: SessionUpdate) -> SessionUpdate:
        """Advance the feed to `update`, and return it with the draft that follows its turns."""
        self._follow_session(update.session)
        self.session, draft = update.session, self.draft
        self.last_run_turn = 0 if update.is_reset else self.last_run_turn
        for turn in update.turns:
            if turn.kind in (Turn.Kind.ASSISTANT, Turn.Kind.TOOL):
                self.last_run_turn = turn.number
        if draft is None or draft.after_turn > update.session.last_turn:
            return update  # The turns that precede the draft are in transit.
        if draft.lease != update.session.lease or draft.after_turn < self.last_run_turn:
            self.draft = None
        return replace(update, draft=self.draft)

    def _receive_event(self, event: HubEvent) -> None:
        if isinstance(event, Draft):
            self.draft = event
        elif isinstance(event, SignedOut):
            self.is_signed_out = True
        elif event.is_reflected_in(self.session):
            return
        elif len(self._changes) < MAX_PAGE_TURNS:
            self._changes.append(event)
        else:  # The client is not reading. Free the memory, and reload from the database later.
            self._changes = [SessionChanged(stamp=event.stamp)]
        self.has_events = True
        if self.on_event:
            self.on_event()

    def _receive_unassigned_event(self, event: HubEvent) -> None:
        """Python code created the user's session without a site. A reload assigns it a site."""
        if isinstance(event, SessionChanged) and event.stamp[0] and self.session.pk is None:
            self._receive_event(SessionChanged(stamp=event.stamp))

    async def _merge_changes(self, changes: list[SessionChanged]) -> SessionUpdate:
        """Join the turns of `changes`, or read the database if the changes are not consecutive."""
        session, turns = self.session, list[Turn]()
        for change in changes:
            if change.is_reflected_in(session):
                continue
            if not (
                change.session is not None
                and change.session.address == self._address
                and session.pk in (change.session.pk, None)
                and session.last_turn + len(change.turns) == change.session.last_turn
            ):
                return await get_server_executors().run_host_code(self._load_missed_turns)
            session = change.session
            turns += change.turns
        if session is not self.session and time.monotonic() > self._client.authenticated_until:
            await self._client.run_query(self._client.authenticate_user)
        return SessionUpdate(session, turns)

    def _load_missed_turns(self) -> SessionUpdate:
        self.has_missed_events = True
        user, previous = self._client.authenticate_user(), self.session
        session = self._client.load_session(user)
        update = load_update_since(session, previous.pk, previous.last_turn)
        return update or load_initial_update(self._client, user, session)
