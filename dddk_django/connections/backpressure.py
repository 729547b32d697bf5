"""In-memory limits on the frames that one connection sends and receives."""

import time

MAX_UNREAD_CHARACTERS, MAX_SENT_CHARACTERS = 4_000_000, 16_000_000
FRAMES_PER_BURST, BURST_SECONDS = 200, 10


class SendBacklog:
    """Counts the characters that a client has not acknowledged. daphne buffers without limit.

    An acknowledgement may be false, so the total is limited too. At that limit a client reconnects.
    Both limits exclude the largest frame so far, so that a turn of any size can be delivered.
    """

    def __init__(self) -> None:
        self._acknowledged_count = self._unread_size = self._sent_size = self._largest_size = 0
        self._message_sizes: list[int] = []

    def try_add_frame(self, message_sizes: list[int], *, counts_toward_total: bool = True) -> bool:
        """Count the messages of one frame. Return False if the earlier frames exceed a limit."""
        if (
            self._unread_size - self._largest_size > MAX_UNREAD_CHARACTERS
            or self._sent_size - self._largest_size > MAX_SENT_CHARACTERS
        ):
            return False
        size = sum(message_sizes)
        self._message_sizes += message_sizes
        self._largest_size = max(self._largest_size, size)
        self._unread_size += size
        self._sent_size += size if counts_toward_total else 0
        return True

    def acknowledge_frames(self, received_count: int) -> None:
        sizes = self._message_sizes[: max(0, received_count - self._acknowledged_count)]
        del self._message_sizes[: len(sizes)]
        self._acknowledged_count += len(sizes)
        self._unread_size -= sum(sizes)


class FrameRateLimiter:
    """Limits all incoming frames, including those that are too cheap to count in the database."""

    def __init__(self) -> None:
        self._frame_count, self._extra_count, self._window_end = 0, 0, 0.0

    def allow_extra_frames(self, count: int) -> None:
        self._extra_count += count

    def try_count_frame(self) -> bool:
        if (now := time.monotonic()) >= self._window_end:
            self._frame_count, self._window_end = 0, now + BURST_SECONDS
        if self._extra_count:
            self._extra_count -= 1
        else:
            self._frame_count += 1
        return self._frame_count <= FRAMES_PER_BURST
