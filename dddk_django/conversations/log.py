"""Writes a session's row, its new turns and their intent events in one transaction."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

from django.db import IntegrityError, connections, router, transaction
from django.db.models import F
from django.utils import timezone

from dddk_django.analytics.recording import send_intent_signals
from dddk_django.concurrency.executors import get_server_executors
from dddk_django.conversations import unread
from dddk_django.db.errors import TRANSIENT_ERRORS
from dddk_django.db.statements import get_statements, insert_with_primary_keys
from dddk_django.db.testcase_detection import is_in_test_case
from dddk_django.db.vendors import has_single_writer
from dddk_django.dry_run import active_dry_run
from dddk_django.errors import DddkError
from dddk_django.host.owner import call_receivers
from dddk_django.models import AgentSession, IntentEvent, Turn, Wait
from dddk_django.pubsub.events import SessionChanged
from dddk_django.pubsub.hub import hub
from dddk_django.signals import intent_recorded
from dddk_django.text import make_storable

_QUESTION_KINDS = (Turn.Kind.WAIT, Turn.Kind.SURFACE)
_FIELD_NAMES = [field.attname for field in AgentSession._meta.fields if not field.primary_key]


class SessionChange:
    """An unsaved change. Assign to the fields of `session`; never mutate their lists or dicts."""

    def __init__(self, session: AgentSession, is_in_caller_transaction: bool) -> None:
        self._is_in_caller_transaction = is_in_caller_transaction
        self.original_session, self.session = session, copy(session)
        self.turns: list[Turn] = []
        self.intents: list[IntentEvent] = []
        self.extra_writes: list[Callable[[], object]] = []
        """Functions to call in the same transaction. An exception rolls back the change."""
        self.is_activity = True
        """If False, `updated_at` is kept, and so are the session's sort order and retention."""

    def append_turn(
        self,
        kind: str,
        text: str = "",
        data: dict[str, Any] | None = None,
        *,
        once: str | None = None,
        agent: str | None = None,
    ) -> Turn:
        self.session.last_turn += 1
        turn = (Wait if kind == Turn.Kind.WAIT else Turn)(
            number=self.session.last_turn,
            kind=kind,
            agent=self.session.agent if agent is None else agent,
            text=make_storable(text),
            data=make_storable(data or {}),
            once=once,
        )
        self.turns.append(turn)
        if unread.is_reply(turn):
            self.session.last_reply_turn = turn.number
        return turn

    def get_turn(self, number: int) -> Turn:
        """Return the turn with `number`, from this change or else from the database."""
        unsaved_turns = (turn for turn in self.turns if turn.number == number)
        return next(unsaved_turns, None) or self.original_session.turns.get(number=number)

    def record_intent(self, kind: str, **fields: Any) -> None:
        fields.setdefault("agent", self.session.agent)
        self.intents.append(IntentEvent(kind=kind, **make_storable(fields)))

    def add_counter_write(self, write: Callable[[], None]) -> None:
        """Add `write`, which updates rows that other sessions share, to `extra_writes`.

        A caller's transaction would keep those rows locked during the next model call, so there
        `write` uses another connection. SQLite has no row locks.
        """
        connection, executor = connections[router.db_for_write(AgentSession)], None
        if self._is_in_caller_transaction and not has_single_writer(connection):
            executor = None if is_in_test_case(connection) else get_server_executors().database
        self.extra_writes.append(partial(executor.submit, write) if executor else write)

    def save(self) -> bool:
        """Store the change. Return False if the session was modified after it was read."""
        session, database = self.session, router.db_for_write(AgentSession)
        if not (self.turns or self.intents or self._get_changed_fields()):
            return True
        session.version += 1
        if self.is_activity or self.turns:
            session.updated_at = timezone.now()
        try:
            # Start with a write: SQLite does not wait for a lock when it upgrades a reader.
            with transaction.atomic(database):
                if session.pk is None:
                    session.save(force_insert=True)
                else:
                    fields, condition = self._get_changed_fields(), "{id} = %s AND {version} = %s"
                    update = get_statements(AgentSession).update_columns
                    if not update(fields, condition, session.pk, self.original_session.version):
                        return False
                    session.mark_values_stored(fields)
                self._save_related_rows(database)
        except IntegrityError:
            if self.original_session.pk is None and session.pk is None and session.address:
                return False  # Another tab created this session first.
            raise
        return True

    def _get_changed_fields(self) -> dict[str, Any]:
        old, new = vars(self.original_session), vars(self.session)
        return {name: new[name] for name in _FIELD_NAMES if new[name] != old[name]}

    def _save_related_rows(self, database: str) -> None:
        session = self.session
        sends_signals = bool(self.intents) and intent_recorded.has_listeners(IntentEvent)
        has_question = any(turn.kind in _QUESTION_KINDS for turn in self.turns)
        self._insert_rows(Turn, self.turns, needs_primary_keys=has_question)
        for intent in self.intents:
            intent.site = session.site
        self._insert_rows(IntentEvent, self.intents, needs_primary_keys=sends_signals)
        for extra_write in self.extra_writes:
            extra_write()
        event = SessionChanged(session, tuple(self.turns), (session.pk, session.version))
        for topic in {session.topic, self.original_session.address or session.topic}:
            transaction.on_commit(partial(hub.publish_event, topic, event), database)
        if unread.affects_other_sessions(self.original_session, session, self.turns):
            unread.schedule_flag_update(session)
        if sends_signals:
            send_signals = partial(send_intent_signals, self.intents)
            transaction.on_commit(partial(call_receivers, send_signals, session), database)

    def _insert_rows(self, model: Any, rows: list[Any], *, needs_primary_keys: bool) -> None:
        """Insert `rows`. Only rows that are passed to host code need their primary keys."""
        for row in rows:
            row.session_id = self.session.pk
        if needs_primary_keys:
            for row in rows:
                row.session = self.session
            insert_with_primary_keys(model, rows)
        else:
            get_statements(model).insert_rows(rows)


def load_turn(session: AgentSession, number: int) -> Turn:
    dry_run = active_dry_run.get()
    return dry_run.change.get_turn(number) if dry_run else session.turns.get(number=number)


def write_session[T](
    session: AgentSession, apply_change: Callable[[SessionChange], T]
) -> tuple[SessionChange, T]:
    """Call `apply_change` on a change to `session`, save it, and return it with the result.

    The first attempt takes no lock. After a concurrent write, `apply_change` is called again with
    the locked row, so it must have no side effects outside its argument.
    """
    if dry_run := active_dry_run.get():
        if dry_run.change.session is not session:
            raise DddkError("A stored session cannot be written to during an evaluation.")
        return dry_run.change, apply_change(dry_run.change)
    if session.pk is None and session.lease:
        raise DddkError("The session of a run with store=False cannot be written to.")
    try:
        return _apply_and_save(session, apply_change)
    except TRANSIENT_ERRORS:
        # The rollback cleared this flag. A worker thread must reconnect to reach a new primary.
        connections[router.db_for_write(AgentSession)].errors_occurred = True
        raise


def _apply_and_save[T](
    session: AgentSession, apply_change: Callable[[SessionChange], T]
) -> tuple[SessionChange, T]:
    database = router.db_for_write(AgentSession)
    is_in_caller_transaction = connections[database].in_atomic_block
    change = SessionChange(session, is_in_caller_transaction)
    result = apply_change(change)
    if change.save():
        return change, result
    lookup = {"address": session.address} if session.pk is None else {"pk": session.pk}
    with transaction.atomic(database):
        AgentSession.objects.filter(**lookup).update(version=F("version"))
        session = AgentSession.objects.select_for_update().get(**lookup)
        change = SessionChange(session, is_in_caller_transaction)
        result = apply_change(change)
        change.save()
    return change, result
