"""Detects the transaction of a `TestCase`, which must roll back the package's rows too.

Django permits a durable block only directly inside a `TestCase`'s block. That is tested at the time
of use, and before each `SAVEPOINT`, whose block will hide the enclosing one.
"""

from collections.abc import Callable
from typing import Any

from django.db import connections, transaction


class _SavepointObserver:
    """An execute wrapper that records whether a savepoint is open inside a `TestCase`'s block."""

    release_statement: str | None = None

    def __call__(
        self, execute: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any
    ) -> Any:
        connection = context["connection"]
        if not connection.in_atomic_block or sql == self.release_statement:
            self.release_statement = None
        elif (
            self.release_statement is None
            and isinstance(sql, str)  # psycopg accepts other types.
            and sql.startswith("SAVEPOINT ")
            and _is_directly_in_test_case(connection)
        ):
            self.release_statement = f"RELEASE {sql}"
        return execute(sql, params, many, context)


def is_in_managed_transaction(connection: Any) -> bool:
    """Return True inside `atomic()`, unless the host has disabled autocommit."""
    return bool(connection.in_atomic_block and connection.commit_on_exit)


def _is_directly_in_test_case(connection: Any) -> bool:
    is_registered = connection.alias in connections and connections[connection.alias] is connection
    if not (is_registered and is_in_managed_transaction(connection)):
        return False
    try:
        with transaction.atomic(connection.alias, savepoint=False, durable=True):
            return True
    except RuntimeError:
        return False


def _get_observer(connection: Any) -> _SavepointObserver | None:
    wrappers = connection.execute_wrappers
    return next((item for item in wrappers if isinstance(item, _SavepointObserver)), None)


def is_in_test_case(connection: Any) -> bool:
    observer = _get_observer(connection)
    return bool(observer and observer.release_statement) or _is_directly_in_test_case(connection)


def install_savepoint_observer(connection: Any, **kwargs: Any) -> None:
    """Receive `connection_created`, which is sent again each time that `connection` reopens."""
    if _get_observer(connection) is None:
        connection.execute_wrappers.insert(0, _SavepointObserver())
