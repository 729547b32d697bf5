"""Marks the code that runs in an evaluation, where the package must store nothing."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class DryRun:
    adapt_delegate: Callable[[Any], Any] = lambda agent: agent
    """Returns the agent to use in place of one that a tool asks."""
    change: Any = None
    """The `SessionChange` that holds the conversation. It is never saved."""
    intents: list[Any] = field(default_factory=list)
    """The unsaved `IntentEvent`s of all runs."""


active_dry_run = ContextVar[DryRun | None]("dddk_dry_run", default=None)
