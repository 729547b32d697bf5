"""`VendorSql` for PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connections, transaction
from pydantic_core import to_json

from dddk_django.db.statements import RangeRow, SumUpsert, format_values


def build_conflict_clause(column: str) -> str:
    return "ON CONFLICT DO NOTHING"


@contextmanager
def force_index_order(database: str) -> Iterator[None]:
    """After a bulk import the statistics are stale, and the planner would sort every row."""
    with transaction.atomic(database), connections[database].cursor() as cursor:
        cursor.execute("SET LOCAL enable_sort = off")
        yield
        transaction.set_rollback(True, database)  # Resets the setting in an outer transaction too.


def execute_upsert(cursor: Any, upsert: SumUpsert, rows: Sequence[Any]) -> None:
    """Send `rows` as one JSON parameter, because psycopg is slow to bind many."""
    types = ("text" if isinstance(value, str) else "bigint" for value in rows[0])
    values = ", ".join(f"(item->>{index})::{name}" for index, name in enumerate(types))
    select = f"SELECT {values} FROM jsonb_array_elements(%s::jsonb) AS item"
    cursor.execute(upsert.build_sql(select), [to_json(rows).decode()])


def build_range_join(ranges: Sequence[RangeRow], column: str, rows: str) -> str:
    """OFFSET 0 stops the planner from flattening the subquery and reordering the join."""
    hits = f"(SELECT * FROM {rows} OFFSET 0) AS hits"
    return f"({format_values(ranges)}) AS ranges CROSS JOIN LATERAL {hits}"


def build_regex_match(column: str, pattern: str, word: str) -> tuple[str, tuple[str, ...]]:
    return f"({column}::text ~ %s)", (pattern,)
