"""Keeps the package's use of a shared SQLite file from failing the host's transactions.

SQLite has one lock for the whole file, which causes two faults:

- A transaction that has read cannot wait for the write lock. Its first write fails immediately
  if another connection is writing. `transaction_mode="IMMEDIATE"` avoids that, but serializes
  read-only transactions too, and with `ATOMIC_REQUESTS` every request.
- A transaction that has only read still blocks writers, for as long as a model call takes.

Both are solved by restarting a transaction that has nothing of the host's to roll back, and
repeating its reads to detect a conflict. Django's atomic blocks, savepoints and `on_commit`
callbacks are unaffected. A statement that is not recognized counts as a write of the host.
"""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from hashlib import blake2b
from typing import Any

from django.db import OperationalError, connections

from dddk_django.db.sqlite_backoff import is_busy_error, retry_while_busy
from dddk_django.db.testcase_detection import is_in_managed_transaction, is_in_test_case

type Read = tuple[str, Any]

MAX_TRACKED_READS = 10_000
_READ = re.compile(
    r"(?:\s|--[^\n]*|/\*.*?\*/)*+(SELECT|EXPLAIN|WITH(?!.*\b(INSERT|UPDATE|DELETE|INTO)\b))\b",
    re.I | re.S,
)
_SAVEPOINT_PREFIXES = ("SAVEPOINT ", "RELEASE SAVEPOINT ", "ROLLBACK TO SAVEPOINT ")
_PACKAGE_WRITE = re.compile(r'(INSERT (OR IGNORE )?INTO|UPDATE) "dddk_django_')
_PLAIN_INSERT = re.compile(r"INSERT (OR IGNORE )?INTO (?!.*\bDO UPDATE\b)", re.I | re.S)
_TABLE_NAME = re.compile(r'\b(?:FROM|JOIN|UPDATE|INTO)\s+"?(\w+)', re.I)
_RANDOM_ORDER = re.compile(r" ORDER BY RAND\(\) ASC( LIMIT \d+)?$")
# The results of these reads change during a run even if no other connection writes.
_VOLATILE_READ = re.compile(
    r"dddk_django_|\bRAND(OM)?\(|^(?:(?!\bFROM\b).)*('NOW'|CURRENT_TIME)", re.I | re.S
)


class _ThreadState(threading.local):
    is_package_query = False


_thread_state = _ThreadState()


class TransactionTracker:
    """An execute wrapper that records what the open transaction of `connection` has done."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._reset_state()
        self._has_host_write = True  # Until a BEGIN is observed.

    def _reset_state(self) -> None:
        self._savepoint_statements: list[str] = []
        self._reads: list[Read] = []
        self._unlocked_reads: list[tuple[Read, bytes]] = []
        """The reads that preceded `release_locks`, each with the digest of its rows."""
        self._stale_tables: set[str] = set()
        self._has_read = self._has_write = self._has_host_write = self._has_stale_reads = False

    def __call__(
        self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any
    ) -> Any:
        if not is_in_managed_transaction(self._connection):
            if sql.startswith("BEGIN"):
                self._reset_state()
                self.record_change_count()
            elif self._reads:
                self._reads = []  # Frees the parameters of the previous transaction.
        elif self._has_host_write and not self._stale_tables:
            pass
        elif sql.startswith(_SAVEPOINT_PREFIXES):
            result = execute(sql, params, many, context)
            self._savepoint_statements.append(sql)
            return result
        elif _READ.match(sql):
            self._has_read = True
            result = execute(sql, params, many, context)
            # The package's own reads need only READ COMMITTED.
            if not _thread_state.is_package_query and len(self._reads) < MAX_TRACKED_READS:
                self._reads.append((sql, copy(params)))
            return result
        else:
            params = list(params) if many else params  # A retry needs the items of an iterator.
            return self._execute_write(sql, lambda: execute(sql, params, many, context))
        return execute(sql, params, many, context)

    def record_change_count(self) -> None:
        if self._connection.connection and not self._connection.closed_in_transaction:
            self._change_count = self._connection.connection.total_changes

    def detect_untracked_writes(self) -> None:
        """Detect rows changed through the `sqlite3` connection, or by a statement that failed."""
        if not self._has_host_write and is_in_managed_transaction(self._connection):
            database = self._connection.connection
            self._has_host_write = (
                self._connection.closed_in_transaction
                or not database.in_transaction  # `executescript` commits.
                or database.total_changes != self._change_count
            )

    def _execute_write(self, sql: str, execute: Callable[[], Any]) -> Any:
        is_host_write = not (_thread_state.is_package_query and _PACKAGE_WRITE.match(sql))

        def validate_and_execute() -> Any:
            if is_host_write:
                self._raise_for_stale_reads(sql)
            return execute()

        try:
            result = validate_and_execute()
        except OperationalError as error:
            if not (is_busy_error(error) and self._acquire_write_lock()):
                raise
            result = validate_and_execute()
        self._has_write = True
        self._has_host_write |= is_host_write
        return result

    def _raise_for_stale_reads(self, write_sql: str) -> None:
        """Keep a lock wait serializable, and prevent a lost update after `release_locks`."""
        for read, digest in self._unlocked_reads:
            self._has_read = True
            if digest == self._compute_digest(read):
                self._reads.append(read)
            else:
                self._stale_tables.update(_TABLE_NAME.findall(read[0]))
        self._unlocked_reads = []
        if self._has_stale_reads or (
            self._stale_tables
            and not _PLAIN_INSERT.match(write_sql)
            and self._stale_tables.intersection(_TABLE_NAME.findall(write_sql))
        ):
            raise OperationalError(
                "database is locked: another connection changed rows that this transaction read."
            )

    def _acquire_write_lock(self) -> bool:
        """Restart a transaction that has only read as a writer. Return False for any other."""
        if not _thread_state.is_package_query:
            self.detect_untracked_writes()
        is_read_only = self._has_read and not (self._has_write or self._has_host_write)
        if not is_read_only or len(self._reads) >= MAX_TRACKED_READS:
            return False
        digests, was_stale = list(map(self._compute_digest, self._reads)), self._has_stale_reads
        self._has_stale_reads = True  # Remains set if the restart times out.
        self._restart_transaction("IMMEDIATE")
        self._has_stale_reads = was_stale or digests != list(map(self._compute_digest, self._reads))
        return True

    def _compute_digest(self, read: Read) -> bytes:
        """Hash the rows of `read`. For a random sample, hash all rows that it could contain."""
        (sql, params), digest = read, blake2b()
        with self._connection.wrap_database_errors:
            for row in self._connection.create_cursor().execute(_RANDOM_ORDER.sub("", sql), params):
                digest.update(repr(row).encode())
        return digest.digest()

    def _restart_transaction(self, mode: str) -> None:
        database: sqlite3.Connection = self._connection.connection

        def execute_statement(statement: str) -> None:
            with self._connection.wrap_database_errors:
                database.execute(statement)

        execute_statement("COMMIT")
        try:
            # SQLite's own timeout does not apply while an unfinished `iterator()` is reading.
            retry_while_busy(database, lambda: execute_statement(f"BEGIN {mode}"))
        finally:
            if not database.in_transaction:
                execute_statement("BEGIN")
            for statement in self._savepoint_statements:
                execute_statement(statement)

    def release_locks(self, *, restore_mode: bool, discard_reads: bool) -> None:
        connection = self._connection
        self.detect_untracked_writes()
        if self._has_host_write or not is_in_managed_transaction(connection):
            return
        if connection.get_rollback() or is_in_test_case(connection):
            return
        reads = [] if discard_reads else self._reads
        if len(reads) >= MAX_TRACKED_READS:
            return
        self._unlocked_reads += [
            (read, self._compute_digest(read))
            for read in reads
            if not _VOLATILE_READ.search(_RANDOM_ORDER.sub("", read[0]))
        ]
        self._restart_transaction((restore_mode and connection.transaction_mode) or "DEFERRED")
        self._reads, self._has_read, self._has_write = [], False, False


def _get_trackers(*databases: Any) -> list[TransactionTracker]:
    """Return the trackers of `databases`, by default of all this thread's connections."""
    return [
        wrapper
        for connection in databases or connections.all(initialized_only=True)
        for wrapper in connection.execute_wrappers
        if isinstance(wrapper, TransactionTracker)
    ]


def install_transaction_tracker(connection: Any, **kwargs: Any) -> None:
    """Receive `connection_created`, which is sent again each time that `connection` reopens."""
    if connection.vendor == "sqlite" and not _get_trackers(connection):
        # Not appended, because an enclosing `execute_wrapper()` block pops the last item.
        connection.execute_wrappers.insert(0, TransactionTracker(connection))


@contextmanager
def mark_package_queries() -> Iterator[None]:
    """Allow `release_sqlite_locks` to commit this block's writes to the package's tables."""
    if _thread_state.is_package_query:
        yield
        return
    for tracker in _get_trackers():
        tracker.detect_untracked_writes()
    _thread_state.is_package_query = True
    try:
        yield
    finally:
        _thread_state.is_package_query = False
        for tracker in _get_trackers():
            tracker.record_change_count()


def release_sqlite_locks(*, restore_mode: bool = False, discard_reads: bool = False) -> None:
    """Commit and reopen this thread's SQLite transactions in which the host has not written.

    The new transactions hold no lock, unless `restore_mode` applies the host's `transaction_mode`.
    `discard_reads` exempts the reads since the previous call from the check for lost updates.
    """
    for tracker in _get_trackers():
        tracker.release_locks(restore_mode=restore_mode, discard_reads=discard_reads)
