import pytest

from tests.client import Visitor
from tests.shared_context import page, shared_context  # noqa: F401


@pytest.fixture(autouse=True)
def _inline_agent_site(settings, override_config):
    settings.ROOT_URLCONF = "tests.inline_agent.site"
    default_llm = settings.DDDK["LLM"]["default"]
    override_config(
        LLM={"default": default_llm, "cheap": default_llm | {"PRICES": {"INPUT": 1, "OUTPUT": 5}}},
        AGENTS=settings.DDDK["AGENTS"]
        | {"editor": "tests.inline_agent.site.editor", "public": "tests.inline_agent.site.public"},
    )


@pytest.fixture
def staff_visitor(live_url, django_user_model):
    return Visitor(live_url, django_user_model.objects.create_superuser("ada"))


@pytest.fixture
async def staff_page(page, client, live_url, django_user_model, settings):  # noqa: F811
    """A blank page, logged in as a staff user who has no chat session."""
    await client.aforce_login(await django_user_model.objects.acreate_superuser("ada"))
    cookie_name = settings.SESSION_COOKIE_NAME
    cookie = {"name": cookie_name, "value": client.cookies[cookie_name].value, "url": live_url}
    await page.context.add_cookies([cookie])
    return page


@pytest.fixture
async def fields_page(staff_page):
    await staff_page.goto("/write/")
    return staff_page
