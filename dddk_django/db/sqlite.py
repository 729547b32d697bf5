"""`VendorSql` for SQLite."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from dddk_django.db.statements import RangeRow, SumUpsert, format_values


def build_conflict_clause(column: str) -> str:
    return "ON CONFLICT DO NOTHING"


def force_index_order(database: str) -> AbstractContextManager[None]:
    return nullcontext()


def execute_upsert(cursor: Any, upsert: SumUpsert, rows: Sequence[Any]) -> None:
    cursor.executemany(upsert.build_sql(f"VALUES ({', '.join(['%s'] * len(rows[0]))})"), rows)


def build_range_join(ranges: Sequence[RangeRow], column: str, rows: str) -> str:
    return f"({format_values(ranges)}) AS ranges CROSS JOIN {rows}"  # It fixes the join order.


def build_regex_match(column: str, pattern: str, word: str) -> tuple[str, tuple[str, ...]]:
    """REGEXP runs in Python, so LIKE first rejects the text that is all ASCII."""
    has_non_ascii = f"LENGTH({column}) < LENGTH(CAST({column} AS BLOB))"
    prefilter = f"{column} != '' AND ({column} LIKE %s OR {has_non_ascii})"
    return f"({prefilter} AND {column} REGEXP %s)", (f"%{word}%", pattern)
