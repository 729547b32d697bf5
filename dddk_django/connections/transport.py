"""The interface between a `Connection` and the protocol that carries its frames."""

from enum import IntEnum
from typing import Protocol


class CloseCode(IntEnum):
    """The reason for closing a connection. The browser's response depends on the value."""

    SIGNED_OUT = 4401
    FORBIDDEN = 4403
    TOO_MANY_CONNECTIONS = 4429
    RECONNECT = 4500


class Transport(Protocol):
    """Delivers frames to one client. A failed delivery sets `is_closed` and does not raise."""

    is_closed: bool

    async def send_frame(self, text: str) -> None:
        """Send one frame, given as JSON `text`."""

    async def close(self, code: CloseCode) -> None: ...
