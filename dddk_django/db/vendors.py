"""Selects the module that holds the SQL of a connection's database vendor."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from time import sleep
from typing import Any, Protocol

from django.core.checks import CheckMessage, Error
from django.db import NotSupportedError, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from dddk_django.db import mysql, postgresql, sqlite
from dddk_django.db.statements import RangeRow, SumUpsert


class VendorSql(Protocol):
    def force_index_order(self, database: str) -> AbstractContextManager[None]:
        """Make read-only queries in the block follow an index instead of sorting."""

    def execute_upsert(self, cursor: Any, upsert: SumUpsert, rows: Sequence[Any]) -> None:
        """Run `upsert` for `rows`, which is not empty and holds only integers and strings."""

    def build_conflict_clause(self, column: str) -> str:
        """Return the clause with which an INSERT keeps an existing row that has `column`."""

    def build_range_join(self, ranges: Sequence[RangeRow], column: str, rows: str) -> str:
        """Return a FROM clause that scans `rows` ("table WHERE ...") once for each of `ranges`.

        `rows` restricts `column` to the current range, which is `ranges.column1` to `column4`.
        """

    def build_regex_match(
        self, column: str, pattern: str, word: str
    ) -> tuple[str, tuple[str, ...]]:
        """Return a case-sensitive condition. Each match of `pattern` has the folded `word`."""


_VENDOR_MODULES: frozendict[str, VendorSql] = frozendict(
    sqlite=sqlite, postgresql=postgresql, mysql=mysql
)
_UNSUPPORTED = "dddk_django has no SQL for the database vendor {!r} of the alias {!r}."


def get_vendor_sql(connection: BaseDatabaseWrapper) -> VendorSql:
    if connection.vendor not in _VENDOR_MODULES:
        raise NotSupportedError(_UNSUPPORTED.format(connection.vendor, connection.alias))
    return _VENDOR_MODULES[connection.vendor]


def check_vendor(database: str) -> list[CheckMessage]:
    # "unknown" is a project with no database configured yet, which Django itself reports.
    if (vendor := connections[database].vendor) in (*_VENDOR_MODULES, "unknown"):
        return []
    hint = (
        "Use SQLite, PostgreSQL, MySQL or MariaDB, or route the app to such a database with"
        " DATABASE_ROUTERS. Your own models, users included, can stay where they are."
    )
    return [Error(_UNSUPPORTED.format(vendor, database), hint, id="dddk_django.E009")]


def has_single_writer(connection: BaseDatabaseWrapper) -> bool:
    """Return True if a write locks the whole database, and not only its rows."""
    return connection.vendor == "sqlite"


def yield_write_lock(database: str) -> None:
    """Sleep on SQLite, where a blocked writer is not queued and retries every 100 ms."""
    if has_single_writer(connections[database]):
        sleep(0.12)
