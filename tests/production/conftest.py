from contextlib import ExitStack

import pytest

from tests import services
from tests.production.deployment import create_deployment
from tests.production.model import run_fake_model


@pytest.fixture(scope="package")
def postgres():
    with services.run_postgres() as server:
        yield server


@pytest.fixture(scope="package")
def redis():
    with services.run_redis() as server:
        yield server


@pytest.fixture(scope="package")
async def model_server():
    async with run_fake_model() as model:
        yield model


@pytest.fixture
def deployment_factory(postgres, model_server):
    """A factory of deployments. Their server logs are printed, so pytest shows them on failure."""
    with ExitStack() as stack:

        def add_deployment(**settings):
            site = stack.enter_context(create_deployment(postgres, model_server, **settings))
            stack.callback(lambda: print(site.logs))
            return site

        yield add_deployment
