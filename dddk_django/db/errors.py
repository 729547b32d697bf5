"""The database errors after which the same operation can succeed on a new connection."""

from django.db import InterfaceError, InternalError, OperationalError

# PostgreSQL reports a write to a read-only server, as during a failover, as an InternalError.
TRANSIENT_ERRORS = (InterfaceError, InternalError, OperationalError)
