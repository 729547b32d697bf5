"""The input and the output of `UpdateRenderer`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dddk_django.models import AgentSession, Turn
from dddk_django.models.turn_data import parse_turn_data
from dddk_django.pubsub.events import Draft

type ServerFrame = dict[str, Any]


def estimate_turn_bytes(turn: Turn) -> int:
    """Return the UTF-8 size of the text and the stored HTML that the visitor is sent for `turn`."""
    if turn.kind == Turn.Kind.TOOL:
        return 0
    # `typed_data` would raise for a malformed turn.
    html = turn.data.get("html", "") if isinstance(turn.data, dict) else ""
    return len(f"{turn.text}{html}".encode(errors="replace"))


def is_malformed_turn(turn: Turn) -> bool:
    """Return True if `turn.data` does not match the schema of the turn's kind."""
    try:
        parse_turn_data(turn.kind, turn.data)
    except KeyError, TypeError, ValueError:
        return True
    return False


@dataclass(frozen=True, slots=True)
class SessionUpdate:
    session: AgentSession  # As of the last of `turns`. It is unsaved until its first turn.
    turns: Sequence[Turn] = ()  # Those that the connection has not received, in order.
    draft: Draft | None = None  # The output that follows `turns`, while the session has a lease.
    is_reset: bool = False  # The connection or the session is new, and `turns` is the last page.
    has_older_turns: bool = False  # With `is_reset`: there are turns before `turns`.
    open_turns: Sequence[Turn] = ()
    """With `is_reset`: the open wait, pinned surfaces and queued messages, with current HTML."""
