"""A column for embeddings that needs no extension, and its search with pgvector."""

import struct
from collections.abc import Sequence
from typing import Any

from django.db import models

MAX_INDEXED_DIMENSIONS = 2_000  # The limit of pgvector's HNSW index.


def _format_numbers(vector: bytes) -> str:
    return ",".join(map("{:.7g}".format, struct.unpack(f"<{len(vector) // 4}f", vector)))


class VectorField(models.Field):
    """Little-endian 32-bit floats as `bytes`. On PostgreSQL, `real[]` casts to `vector`."""

    def db_type(self, connection: Any) -> str | None:
        is_postgresql = connection.vendor == "postgresql"
        return "real[]" if is_postgresql else models.BinaryField().db_type(connection)

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        is_array = value is not None and connection.vendor == "postgresql"
        return f"{{{_format_numbers(value)}}}" if is_array else value

    def select_format(self, compiler: Any, sql: str, params: Any) -> Any:
        """The binary form of an array is much faster to read than its text."""
        return f"array_send({sql})" if compiler.connection.vendor == "postgresql" else sql, params

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> bytes | None:
        if value is None or connection.vendor != "postgresql":
            return value and bytes(value)
        # A 20-byte header, and then the length and the value of each element, in big-endian order.
        elements = memoryview(bytes(value)[:19:-1]).cast("I")
        return elements[-2::-2].tobytes()

    def value_to_string(self, obj: models.Model) -> Any:
        """Serialize for `dumpdata`."""
        value: Any = self.value_from_object(obj)
        return value and value.hex()

    def to_python(self, value: Any) -> Any:
        return bytes.fromhex(value) if isinstance(value, str) else value


def has_pgvector(connection: Any) -> bool:
    if connection.vendor != "postgresql":
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT to_regtype('vector') IS NOT NULL")
        return bool(cursor.fetchone()[0])


class PgvectorQueries:
    """Statements on the rows of `table` that have one `index_key`, model and vector size."""

    def __init__(
        self, connection: Any, table: str, index_key: int, embedding_key: int, dimensions: int
    ) -> None:
        self._connection, self._table = connection, connection.ops.quote_name(table)
        self._dimensions, self._vector = dimensions, f"(embedding::vector({dimensions:d}))"
        self._name = f"dddk_hnsw_{index_key:x}_{embedding_key:x}_{dimensions:d}"
        # Literals, because the planner must see that a query implies the index's condition.
        self._condition = (
            f"index_key = {index_key:d} AND embedding_key = {embedding_key:d}"
            f" AND cardinality(embedding) = {dimensions:d}"
        )

    def create_index(self) -> None:
        if self._dimensions > MAX_INDEXED_DIMENSIONS:
            return
        mode = "" if self._connection.in_atomic_block else "CONCURRENTLY"
        with self._connection.cursor() as cursor:
            sql = "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(%s)"
            cursor.execute(sql, [self._name])
            if cursor.fetchone() == (True,):
                return
            cursor.execute(f"DROP INDEX {mode} IF EXISTS {self._name}")  # An interrupted build.
            cursor.execute(
                f"CREATE INDEX {mode} {self._name} ON {self._table}"
                f" USING hnsw ({self._vector} vector_ip_ops) WHERE {self._condition}"
            )
            cursor.execute(f"ANALYZE {self._table}")

    def get_similarities(
        self, vector: bytes, ids: Sequence[int], nearest_count: int
    ) -> list[tuple[int, float]]:
        """Return the inner product with the rows in `ids` and with the nearest rows."""
        distance = f"{self._vector} <#> %(vector)s::vector"
        rows = f"FROM {self._table} WHERE {self._condition}"
        sql = f"SELECT id, -({distance}) {rows} AND id = ANY(%(ids)s::bigint[])"
        if nearest_count:
            sql += f" UNION ALL (SELECT id, -({distance}) {rows} ORDER BY {distance} LIMIT %(n)s)"
        parameters = {
            "vector": f"[{_format_numbers(vector)}]",
            "ids": f"{{{','.join(map(str, ids))}}}",
            "n": nearest_count,
        }
        with self._connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall())
