import pytest

from tests.projects.oscar_shop.server import OscarServer


@pytest.fixture(scope="session")
def oscar_shop(tmp_path_factory):
    """The shop's server. Tests that use it set `pytest.mark.xdist_group("oscar")` to share it."""
    with OscarServer(tmp_path_factory.mktemp("oscar")) as server:
        yield server
