"""Dump and load the rows of every dddk_django table, in the schema of `0001_initial`."""

import json
from datetime import datetime
from pathlib import Path

from django.contrib.auth import get_user_model
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

FIXTURE_DIRECTORY = Path(__file__).with_name("fixture")
INITIAL_MIGRATION = ("dddk_django", "0001_initial")


def read_fixture(name):
    return json.loads((FIXTURE_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))


def write_fixture(name, text):
    FIXTURE_DIRECTORY.mkdir(exist_ok=True)
    (FIXTURE_DIRECTORY / f"{name}.json").write_text(f"{text}\n", encoding="utf-8")


def get_models_by_table(app_registry):
    models = app_registry.get_app_config("dddk_django").get_models()
    return {model._meta.db_table: model for model in models if not model._meta.proxy}


def select_rows(model, columns=()):
    """Return the rows of `model` as JSON values, ordered by primary key."""
    rows = list(model._base_manager.order_by("pk").values(*columns))
    return json.loads(json.dumps(rows, default=datetime.isoformat))


def dump_table(name, model):
    lines = (json.dumps(row, ensure_ascii=False) for row in select_rows(model))
    write_fixture(name, "[\n" + ",\n".join(lines) + "\n]")


def create_users():
    """Create the users that the rows refer to by primary key."""
    users = get_user_model().objects
    users.create_user("customer", pk=1)
    users.create_superuser("staff", pk=2, first_name="Sam")


def load_and_migrate():
    """Migrate back to `0001_initial`, insert the fixture, and migrate to the latest schema."""
    executor = MigrationExecutor(connection)
    try:
        executor.migrate([INITIAL_MIGRATION])
        models = get_models_by_table(executor.loader.project_state(INITIAL_MIGRATION).apps)
        with transaction.atomic(), connection.cursor() as cursor:
            create_users()
            for table, model in models.items():
                model._base_manager.bulk_create(model(**row) for row in read_fixture(table))
            loaded_models = [get_user_model(), *models.values()]
            for statement in connection.ops.sequence_reset_sql(no_style(), loaded_models):
                cursor.execute(statement)
    finally:
        executor = MigrationExecutor(connection)
        executor.migrate(executor.loader.graph.leaf_nodes())
