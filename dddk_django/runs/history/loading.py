"""Loads the most recent turns of a session."""

import logging
from collections.abc import Iterator
from typing import Any

from dddk_django.conf import get_config
from dddk_django.conversations.log import SessionChange
from dddk_django.db.statements import get_statements
from dddk_django.models import Turn
from dddk_django.models.turn_data import CompactionData
from dddk_django.runs.history.steps import Kind, TurnRecord, is_prompt
from dddk_django.runs.history.window import RECENT_EXCHANGE_COUNT, is_reply, measure_turn

logger = logging.getLogger("dddk_django")
PAGE_SIZE = 80


def select_turns(session_id: Any, condition: str, *parameters: Any) -> Iterator[TurnRecord]:
    """Yield the well-formed turns that match `condition`, the SQL that follows WHERE ... AND."""
    names, condition = ("kind", "text", "data", "number"), "{session_id} = %s AND " + condition
    for row in get_statements(Turn).select_rows(names, condition, session_id, *parameters):
        try:
            yield TurnRecord(*row)
        except KeyError, TypeError, ValueError:
            logger.exception("Skipping a malformed %s turn of session %s.", row[0], session_id)


def _iterate_newest_first(change: SessionChange) -> Iterator[TurnRecord]:
    for turn in reversed(change.turns):
        yield TurnRecord(turn.kind, turn.text, turn.data, turn.number)
    condition = "{number} > %s AND {number} <= %s ORDER BY {number} DESC"
    for end in range(change.original_session.last_turn, 0, -PAGE_SIZE):
        yield from select_turns(change.original_session.pk, condition, end - PAGE_SIZE, end)


def load_compaction(session_id: Any) -> TurnRecord | None:
    condition = "{kind} = %s ORDER BY {number} DESC LIMIT 1"
    return next(select_turns(session_id, condition, Kind.COMPACTION.value), None)


def load_current_exchange(change: SessionChange) -> list[TurnRecord]:
    """Return the turns from the last prompt on."""
    turns = []
    for turn in _iterate_newest_first(change):
        turns.append(turn)
        if is_prompt(turn):
            break
    return turns[::-1]


def load_history(change: SessionChange) -> list[TurnRecord]:
    """Return the turns that the latest compaction keeps.

    Of a long session that has no compaction, return more exchanges than a request can contain.
    """
    remaining_length = 2 * get_config().history_length
    turns: list[TurnRecord] = []
    first_turn = prompt_index = None
    exchange_count = 0
    for turn in _iterate_newest_first(change):
        if first_turn is None and isinstance(turn.typed_data, CompactionData):
            first_turn = turn.typed_data.first_turn
        if first_turn is None and prompt_index is not None and is_reply(turn):
            exchange_count += 1
            if remaining_length < 0 and exchange_count > RECENT_EXCHANGE_COUNT:
                record = load_compaction(change.original_session.pk)
                if not (record and isinstance(record.typed_data, CompactionData)):
                    return turns[prompt_index::-1]
                first_turn = record.typed_data.first_turn
            prompt_index = None
        if is_prompt(turn):
            prompt_index = len(turns)
        turns.append(turn)
        if first_turn is not None and turn.number <= first_turn:
            break
        remaining_length -= measure_turn(turn)
    return turns[::-1]
