"""Maps an exception to the way in which a connection closes, on every transport."""

import logging

from django.utils.translation import gettext as _

from dddk_django.connections.client_context import AccessDenied
from dddk_django.connections.identity import IdentityLost
from dddk_django.connections.transport import CloseCode
from dddk_django.db.errors import TRANSIENT_ERRORS
from dddk_django.errors import Refused

logger = logging.getLogger("dddk_django")


class TooManyConnections(Refused):
    """The owner has `SOCKETS_PER_OWNER` connection slots already."""

    def __init__(self) -> None:
        super().__init__(_("This chat is open in too many tabs. Please close some."))


def report_failure(error: Exception) -> tuple[CloseCode, str | None]:
    """Log `error` if it is unexpected. Return the close code and the visitor's message, if any."""
    if isinstance(error, IdentityLost):
        return CloseCode.SIGNED_OUT, None
    if isinstance(error, AccessDenied):
        return CloseCode.FORBIDDEN, str(error)
    if isinstance(error, TooManyConnections):
        return CloseCode.TOO_MANY_CONNECTIONS, str(error)
    if isinstance(error, TRANSIENT_ERRORS):
        logger.warning("Closing a connection because the database is unavailable: %s", error)
    else:
        logger.error("Closing a connection after an error.", exc_info=error)
    return CloseCode.RECONNECT, None
