"""Repeats `@tool(refresh=True)` for a tab that was loading or disconnected when the tool ran."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.utils import timezone
from pydantic import ValidationError

from dddk_django.models import Turn
from dddk_django.models.turn_data import ToolResultData


def build_missed_refresh(turns: Sequence[Turn]) -> dict[str, Any] | None:
    """Return the last refresh effect in `turns`. The browser skips it if its page is newer."""
    for turn in reversed(turns):
        with suppress(ValidationError):  # The renderer reports an unreadable turn.
            data = turn.typed_data if turn.kind == Turn.Kind.TOOL else None
            if isinstance(data, ToolResultData) and data.effect and data.effect.module == "refresh":
                age_ms = (timezone.now() - turn.created_at) // timedelta(milliseconds=1)
                detail = {"session": turn.session_id, "turn": turn.number, "age_ms": age_ms}
                return {"module": "refresh", "detail": detail}
    return None
