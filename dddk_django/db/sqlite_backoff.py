"""Waits for SQLite's write lock in short attempts, so that the wait does not block readers.

Outside WAL mode, a writer that waits for a slow reader locks out all new readers. With one long
timeout, a chat's write would stall every page of the host for as long as its slowest transaction.
"""

import sqlite3
import threading
import time
from collections.abc import Callable
from typing import Any

from django.db import OperationalError

MIN_ATTEMPT_MS, MAX_ATTEMPT_MS = 100, 800
BACKOFF_SECONDS = 0.12  # A blocked connection polls at least every 100 ms.
_DATABASE_THREAD_NAME = "dddk-database"


def is_busy_error(error: OperationalError) -> bool:
    return getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def retry_while_busy[T](database: sqlite3.Connection, execute: Callable[[], T]) -> T:
    """Call `execute`, which must hold no lock after a failure, until the timeout of `database`."""
    timeout_ms, attempt_ms = database.execute("PRAGMA busy_timeout").fetchone()[0], MIN_ATTEMPT_MS
    deadline = time.monotonic() + timeout_ms / 1000
    try:
        while True:
            database.execute(f"PRAGMA busy_timeout = {min(attempt_ms, timeout_ms)}")
            try:
                return execute()
            except OperationalError as error:
                if not is_busy_error(error):
                    raise
                time.sleep(BACKOFF_SECONDS)
                if time.monotonic() >= deadline:
                    raise
            attempt_ms = min(2 * attempt_ms, MAX_ATTEMPT_MS)
    finally:
        database.execute(f"PRAGMA busy_timeout = {timeout_ms}")


def _write_with_backoff(
    execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any
) -> Any:
    database = context["connection"].connection
    if database.in_transaction or not sql.startswith(("BEGIN", "INSERT", "UPDATE", "DELETE")):
        return execute(sql, params, many, context)
    if sql.startswith("BEGIN"):
        sql = "BEGIN EXCLUSIVE"  # Otherwise COMMIT would do the waiting.
    return retry_while_busy(database, lambda: execute(sql, params, many, context))


def install_write_backoff(connection: Any, **kwargs: Any) -> None:
    """Receive `connection_created`. Only the package's own database thread is affected."""
    is_database_thread = threading.current_thread().name == _DATABASE_THREAD_NAME
    wrappers = connection.execute_wrappers
    if connection.vendor == "sqlite" and is_database_thread and _write_with_backoff not in wrappers:
        wrappers.insert(0, _write_with_backoff)
