"""New and upgraded installations have the same schema."""

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

pytestmark = [pytest.mark.database, pytest.mark.django_db(transaction=True)]


def collect_statements(*migration_names, replace_migrations):
    loader = MigrationLoader(connection, replace_migrations=replace_migrations)
    plan = [(loader.get_migration("dddk_django", name), False) for name in migration_names]
    return sorted(line for line in loader.collect_sql(plan) if not line.startswith("--"))


def test_squashed_migration_runs_the_sql_of_those_that_it_replaces():
    replaced_names = "0001_initial", "0002_rename_internal_models", "0003_base_managers"
    expected_statements = collect_statements(*replaced_names, replace_migrations=False)
    assert any("REFERENCES" in line and "auth_user" in line for line in expected_statements)
    assert collect_statements("0001_squashed_0003", replace_migrations=True) == expected_statements
