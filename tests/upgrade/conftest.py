import pytest

from tests.upgrade import agents
from tests.upgrade.database import load_and_migrate


@pytest.fixture
def upgraded_database(transactional_db, settings):
    """The rows written by commit 1501202, migrated to the latest schema, and their settings."""
    for name, value in agents.SETTINGS.items():
        setattr(settings, name, value)
    agents.side_effects.clear()
    load_and_migrate()
