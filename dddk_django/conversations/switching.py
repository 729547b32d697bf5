"""Chooses which of an owner's sessions is current: the one that a new tab and `named()` get.

The others stay open in the background, where runs, staff and host code can still write to them.
"""

from contextlib import suppress
from urllib.parse import urldefrag

from django.db import IntegrityError, router, transaction

from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.unread import schedule_flag_update
from dddk_django.models import AgentSession, Owner

MAX_ATTEMPTS = 5


def build_conversation_url(session: AgentSession, page_url: str) -> str:
    """Return `page_url` with the fragment that opens `session` for its owner, and nobody else."""
    return f"{urldefrag(page_url).url}#dddk-{session.pk}"


def move_to_background(change: SessionChange) -> None:
    """Give the session an address of its own. This reopens a closed session."""
    change.is_activity = False
    change.session.address, change.session.closed_at = change.session.background_address, None


def make_current(session: AgentSession, owner: Owner) -> AgentSession:
    """Make `session`, which belongs to `owner`, the current one. Return its new state."""
    for _attempt in range(MAX_ATTEMPTS - 1):
        with suppress(IntegrityError):  # Another tab took the address first.
            return _swap_addresses(session, owner)
    return _swap_addresses(session, owner)


def _swap_addresses(session: AgentSession, owner: Owner) -> AgentSession:
    address, database = owner.build_address(session.name), router.db_for_write(AgentSession)
    previous = AgentSession.objects.get_open_or_new(owner, session.name)

    def release_address(change: SessionChange) -> None:
        if change.session.address == address:
            move_to_background(change)

    def take_address(change: SessionChange) -> None:
        current, change.is_activity = change.session, False
        current.address, current.closed_at = address, None
        if current.site != owner.site.name:
            current.site, current.host = owner.site
            change.extra_writes.append(lambda: current.intents.update(site=current.site))

    with transaction.atomic(database):
        if previous.pk not in (None, session.pk):
            with suppress(AgentSession.DoesNotExist):
                write_session(previous, release_address)
        change, _ = write_session(session, take_address)
        schedule_flag_update(change.session)
    return change.session


def start_new_session(session: AgentSession, owner: Owner) -> AgentSession:
    """Return an empty, current session to follow `session`. It has an id for a tab to keep."""
    if not session.last_turn:
        return session
    sessions = AgentSession.objects.filter_owned(owner, session.name)
    if (empty_session := sessions.filter(last_turn=0).first()) is None:
        values = {key: getattr(session, key) for key in ("user_id", "visitor", "site", "host")}
        empty_session = AgentSession.objects.create(name=session.name, **values)
    return make_current(empty_session, owner)


def mark_read(session: AgentSession, turn_number: int) -> None:
    """Record that the owner has seen the turns up to `turn_number`."""

    def advance_position(change: SessionChange) -> None:
        current, change.is_activity = change.session, False
        current.read_turn = max(current.read_turn, min(turn_number, current.last_turn))

    write_session(session, advance_position)
