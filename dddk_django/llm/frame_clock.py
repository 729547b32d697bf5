"""The schedule on which streamed text is read from providers and sent to clients."""

_SLOT_SECONDS, _SLOTS_PER_FRAME = 0.031, 3


def get_next_frame_time(now: float) -> float:
    """Return the loop time of the next frame, at most three slots after `now`.

    All streams share one grid, because one wake-up for many costs far less than one for each.
    Three slots per frame keep each batch small.
    """
    return (now // _SLOT_SECONDS + _SLOTS_PER_FRAME) * _SLOT_SECONDS
