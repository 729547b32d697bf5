import pytest

from tests.palette.site import SITEMAP
from tests.shared_context import page, shared_context  # noqa: F401


@pytest.fixture(autouse=True)
def _palette_site(settings, override_config):
    settings.ROOT_URLCONF = "tests.palette.site"
    override_config(AGENTS={"support": "tests.palette.site.support"}, PALETTE={"SITEMAP": SITEMAP})
