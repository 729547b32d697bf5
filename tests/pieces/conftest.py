from functools import partial

import pytest

from dddk_django.context import AgentContext
from dddk_django.pieces import BUILT_IN_KINDS, PieceCatalog, get_catalog


@pytest.fixture
def catalog():
    """A new catalog of the built-in kinds."""
    return PieceCatalog(BUILT_IN_KINDS)


@pytest.fixture
def resolver(catalog):
    return partial(catalog.resolve, ctx=AgentContext())


@pytest.fixture
def site_resolver():
    """Resolves with the site's catalog, whose MediaCard has only a `sku` field."""
    return partial(get_catalog().resolve, ctx=AgentContext())
