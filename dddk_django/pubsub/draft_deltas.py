"""Encodes a draft as its difference from the previous one, so that its text is relayed once."""

from collections.abc import Sequence
from typing import Any

from dddk_django.pubsub.events import Draft, ToolActivity


def _get_base_text(previous: Draft | None, lease: str, after_turn: int) -> str:
    is_same_reply = previous and (previous.lease, previous.after_turn) == (lease, after_turn)
    return previous.text if previous and is_same_reply else ""


def compute_delta(draft: Draft, previous: Draft | None) -> list[Any]:
    offset = len(_get_base_text(previous, draft.lease, draft.after_turn))
    activities = [(activity.label, activity.ok) for activity in draft.activities]
    suffix = draft.text[offset:]
    return [draft.lease, draft.after_turn, offset, suffix, activities, draft.subtitle, *draft.links]


def apply_delta(delta: Sequence[Any], previous: Draft | None) -> Draft | None:
    """Return the next draft, or None if a delta between `previous` and `delta` was lost."""
    lease, after_turn, offset, suffix, activity_rows, subtitle, *links = delta
    if offset > len(text := _get_base_text(previous, lease, after_turn)):
        return None
    activities = tuple(ToolActivity(*row) for row in activity_rows)
    text += suffix[len(text) - offset :]
    return Draft(lease, after_turn, text, activities, subtitle, tuple(links))
