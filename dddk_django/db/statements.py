"""SQL that is compiled once, because compiling it for each message dominates the CPU time.

Column names, parameters and results go through the model's fields, as they do in the ORM.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from django.db import connections, models, router

_UNCONVERTED_FIELDS = (models.CharField, models.TextField, models.IntegerField, models.BooleanField)


class TableStatements:
    """Statements on one table. In an SQL fragment, `{name}` is the column of the field `name`."""

    def __init__(self, model: type[models.Model]) -> None:
        self._model = model
        self._fields: dict[str, Any] = {f.attname: f for f in model._meta.concrete_fields}
        self._field_names = tuple(self._fields)
        self._converted_fields = {
            name: f for name, f in self._fields.items() if not isinstance(f, _UNCONVERTED_FIELDS)
        }
        self._get_sql = cache(self._format_sql)

    def _get_connection(self) -> Any:
        """Return the primary, for reads too: a replica may not have the last turn yet."""
        return connections[router.db_for_write(self._model)]

    def _format_sql(self, database: str, template: str, names: tuple[str, ...]) -> str:
        quote_name = connections[database].ops.quote_name
        columns = {name: quote_name(field.column) for name, field in self._fields.items()}
        return template.format(
            table=quote_name(self._model._meta.db_table),
            columns=", ".join(columns[name] for name in names),
            assignments=", ".join(f"{columns[name]} = %s" for name in names),
            **columns,
        )

    def _prepare_values(self, row: Mapping[str, Any], names: Any, db: Any) -> list[Any]:
        fields = self._converted_fields
        return [
            fields[name].get_db_prep_save(row[name], db)
            if name in fields and row[name] is not None
            else row[name]
            for name in names
        ]

    def insert_rows(self, rows: Sequence[models.Model]) -> None:
        """Insert `rows` in one statement, without setting their primary keys."""
        if rows:
            self.insert_values(self._field_names[1:], [vars(row) for row in rows])

    def insert_values(
        self, names: tuple[str, ...], rows: Sequence[Mapping[str, Any]], conflict_clause: str = ""
    ) -> None:
        db = self._get_connection()
        placeholders = ", ".join([f"({', '.join(['%s'] * len(names))})"] * len(rows))
        head = self._get_sql(db.alias, "INSERT INTO {table} ({columns}) VALUES", names)
        tail = self._get_sql(db.alias, conflict_clause, ())
        values = [value for row in rows for value in self._prepare_values(row, names, db)]
        with db.cursor() as cursor:
            cursor.execute(f"{head} {placeholders} {tail}", values)

    def update_columns(self, changes: Mapping[str, Any], where: str, *parameters: Any) -> bool:
        db, names = self._get_connection(), tuple(changes)
        values = [*self._prepare_values(changes, names, db), *parameters]
        return self._update_rows(db, "{assignments} WHERE " + where, names, values)

    def execute_update(self, set_and_where: str, *parameters: Any) -> bool:
        return self._update_rows(self._get_connection(), set_and_where, (), parameters)

    def _update_rows(self, db: Any, sql: str, names: tuple[str, ...], parameters: Any) -> bool:
        with db.cursor() as cursor:
            cursor.execute(self._get_sql(db.alias, "UPDATE {table} SET " + sql, names), parameters)
            return bool(cursor.rowcount)

    def select_rows(self, names: tuple[str, ...], where: str, *parameters: Any) -> list[list[Any]]:
        db = self._get_connection()
        sql = self._get_sql(db.alias, "SELECT {columns} FROM {table} WHERE " + where, names)
        with db.cursor() as cursor:
            cursor.execute(sql, parameters)
            rows = [list(row) for row in cursor.fetchall()]
        for index, name in enumerate(names if rows else ()):
            column = self._fields[name].cached_col
            for convert in (*db.ops.get_db_converters(column), *column.get_db_converters(db)):
                for row in rows:
                    row[index] = convert(row[index], column, db)
        return rows

    def get_first_instance(self, where: str, *parameters: Any) -> Any:
        """Return the first model instance that matches `where`, or None."""
        for row in self.select_rows(self._field_names, where, *parameters):
            return self._model.from_db(router.db_for_write(self._model), self._field_names, row)
        return None


get_statements = cache(TableStatements)


type RangeRow = tuple[int, int, int, int]
"""An inclusive range's bounds, followed by two values that the query can select."""


def format_values(rows: Sequence[RangeRow]) -> str:
    return "VALUES " + ",".join("({:d},{:d},{:d},{:d})".format(*row) for row in rows)


def insert_with_primary_keys(model: Any, rows: Sequence[models.Model]) -> None:
    """Insert `rows` and set their primary keys, which a bulk insert on MySQL does not return."""
    if connections[router.db_for_write(model)].features.can_return_rows_from_bulk_insert:
        model.objects.bulk_create(rows)
        return
    for row in rows:
        row.save(force_insert=True)


class SumUpsert(NamedTuple):
    """An INSERT that adds to `sum_columns` on a conflict. The ORM's upsert can only overwrite."""

    table: str
    key_columns: Sequence[str]
    constant_columns: Sequence[str]
    sum_columns: Sequence[str]

    def build_insert(self, source: str) -> str:
        """Return the statement up to its conflict clause. `source` is a VALUES or SELECT clause."""
        columns = [*self.key_columns, *self.constant_columns, *self.sum_columns]
        return f"INSERT INTO {self.table} ({', '.join(columns)}) {source}"

    def build_sql(self, source: str) -> str:
        """Return the ON CONFLICT form of the statement."""
        table, keys, _constants, sums = self
        assignments = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in sums)
        conflict = f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {assignments}"
        return f"{self.build_insert(source)} {conflict}"
