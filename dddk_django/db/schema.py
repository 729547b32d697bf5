"""Indexes and migration operations that give every vendor an equivalent schema."""

from typing import Any

from django.db import migrations, models
from django.db.migrations.operations.base import Operation

from dddk_django.db.mysql import get_binary_collation


class PartialIndex(models.Index):
    """An index with a `condition`. On MySQL it starts with the columns that `condition` fixes."""

    def check(self, model: Any, connection: Any) -> list[Any]:
        messages = super().check(model, connection)
        return [message for message in messages if message.id != "models.W037"]

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **kwargs: Any) -> Any:
        if schema_editor.connection.features.supports_partial_indexes:
            return super().create_sql(model, schema_editor, using, **kwargs)
        lookups: Any = self.condition.children if self.condition else ()
        fixed_fields = [name for name, _value in lookups if "__" not in name]
        index = models.Index(fields=[*fixed_fields, *self.fields], name=self.name)
        return index.create_sql(model, schema_editor, using, **kwargs)


def _starts_with_other_column(index: models.Index, model: Any, connection: Any) -> bool:
    """Introspect, because an index that `0001_initial` created has no columns of its condition."""
    if connection.features.supports_partial_indexes:
        return False
    with connection.cursor() as cursor:
        constraints = connection.introspection.get_constraints(cursor, model._meta.db_table)
    first_column = constraints[index.name]["columns"][0]
    return bool(first_column != model._meta.get_field(index.fields[0]).column)


class ReplaceIndex(migrations.AddIndex):
    """Replace the index that has the name of `index`.

    On MySQL, `RemoveIndex` fails for a `PartialIndex` whose first field is a foreign key: Django
    assumes that the index starts with that column, and creates the key's own index a second time.
    """

    def describe(self) -> str:
        return f"Replace index {self.index.name} on {self.model_name}"

    def state_forwards(self, app_label: str, state: Any) -> None:
        state.remove_index(app_label, self.model_name.lower(), self.index.name)
        super().state_forwards(app_label, state)

    def database_forwards(
        self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any
    ) -> None:
        model = to_state.apps.get_model(app_label, self.model_name)
        if not self.allow_migrate_model(schema_editor.connection.alias, model):
            return
        old_index, new_index = (
            state.models[app_label, self.model_name.lower()].get_index_by_name(self.index.name)
            for state in (from_state, to_state)
        )
        if _starts_with_other_column(old_index, model, schema_editor.connection):
            schema_editor.execute(old_index.remove_sql(model, schema_editor))
        else:
            schema_editor.remove_index(model, old_index)
        schema_editor.add_index(model, new_index)

    database_backwards = database_forwards


class UseBinaryCollation(Operation):
    """On MySQL and MariaDB, make a model's text columns utf8mb4 and compare them exactly.

    The default collation ignores case and accents, so "Help" and "help" would be one session.
    `db_collation` cannot differ by vendor. Repeat this after adding or altering a text field.
    """

    def __init__(self, model_name: str) -> None:
        self.model_name = model_name

    def describe(self) -> str:
        return f"Use a binary collation for {self.model_name} on MySQL"

    def state_forwards(self, app_label: str, state: Any) -> None:
        """The collation is not part of the model's state."""

    def database_forwards(
        self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any
    ) -> None:
        model = to_state.apps.get_model(app_label, self.model_name)
        connection = schema_editor.connection
        if connection.vendor != "mysql" or not self.allow_migrate_model(connection.alias, model):
            return
        clauses, parameters = [], []
        for field in model._meta.local_concrete_fields:
            if isinstance(field, models.CharField | models.TextField):
                sql = f"{field.db_type(connection)} COLLATE {get_binary_collation(connection)}"
            elif isinstance(field, models.JSONField) and connection.mysql_is_mariadb:
                sql = "longtext COLLATE utf8mb4_bin"  # Its json rejects 32 levels of nesting.
            else:
                continue
            sql += " NULL" if field.null else " NOT NULL"
            if field.has_db_default():
                default_sql, default_parameters = schema_editor.db_default_sql(field)
                sql += f" DEFAULT {default_sql}"
                parameters += default_parameters
            clauses.append(f"MODIFY {schema_editor.quote_name(field.column)} {sql}")
        table = schema_editor.quote_name(model._meta.db_table)
        schema_editor.execute(f"ALTER TABLE {table} {', '.join(clauses)}", parameters)

    def database_backwards(
        self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any
    ) -> None:
        """Keep the collation, because the rows may not be unique under the default one."""
