"""Signals for hosts. Each is sent after commit, and a receiver's exception is only logged."""

from django.dispatch import Signal

intent_recorded = Signal()
"""Sent with `event`, the stored `IntentEvent`."""

escalated = Signal()
"""Sent with `session`, `case` and `reason` when a case enters or returns to the queue."""

staff_replied = Signal()
"""Sent with `session`, `case`, `user` and `text` for each reply by staff."""

case_resolved = Signal()
"""Sent with `session`, `case` and `user`, which is None if no member of staff resolved it."""
