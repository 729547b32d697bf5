"""`VendorSql` for MySQL and MariaDB."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from dddk_django.db.statements import RangeRow, SumUpsert


def force_index_order(database: str) -> AbstractContextManager[None]:
    return nullcontext()


def execute_upsert(cursor: Any, upsert: SumUpsert, rows: Sequence[Any]) -> None:
    insert = upsert.build_insert(f"VALUES ({', '.join(['%s'] * len(rows[0]))})")
    assignments = ", ".join(f"{name} = {name} + VALUES({name})" for name in upsert.sum_columns)
    cursor.executemany(f"{insert} ON DUPLICATE KEY UPDATE {assignments}", rows)


def build_conflict_clause(column: str) -> str:
    """INSERT IGNORE takes a shared lock, so two transactions that then update the row deadlock."""
    return f"ON DUPLICATE KEY UPDATE {column} = {column}"


def build_range_join(ranges: Sequence[RangeRow], column: str, rows: str) -> str:
    """The optimizer scans an index range only if its bounds are constants, so they are repeated."""
    select = "SELECT {:d} AS column1, {:d} AS column2, {:d} AS column3, {:d} AS column4"
    values = " UNION ALL ".join(select.format(*row) for row in ranges)
    bounds = " OR ".join(f"{column} BETWEEN {row[0]:d} AND {row[1]:d}" for row in ranges)
    return f"({values}) AS ranges CROSS JOIN {rows} AND ({bounds})"


def build_regex_match(column: str, pattern: str, word: str) -> tuple[str, tuple[str, ...]]:
    """Django's `regex` lookup compares bytes on MariaDB, and a host's column may be latin1."""
    return f"(CONVERT({column} USING utf8mb4) COLLATE utf8mb4_bin REGEXP %s)", (pattern,)


def get_binary_collation(connection: Any) -> str:
    """Return the collation that compares as the other vendors do, trailing spaces included."""
    return "utf8mb4_nopad_bin" if connection.mysql_is_mariadb else "utf8mb4_0900_bin"
