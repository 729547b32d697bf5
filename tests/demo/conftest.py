import pytest

from tests.demo.server import DemoServer, build_environment


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The `demo` management command, running in a subprocess on a new database."""
    directory = tmp_path_factory.mktemp("demo")
    env = build_environment(directory / "db.sqlite3", DJANGO_SETTINGS_MODULE="tests.demo.settings")
    with DemoServer(directory, env) as server:
        yield server


@pytest.fixture
async def open_page(browser, demo):
    """A function that opens the shop in a new browser context. Script and server errors fail."""
    contexts, errors = [], []
    log_offset = len(demo.log)

    async def open_shop(path="/help/", **options):
        context = await browser.new_context(base_url=demo.url, **options)
        context.on("weberror", lambda error: errors.append(error.error))
        contexts.append(context)
        page = await context.new_page()
        await page.goto(path)
        return page

    yield open_shop
    for context in contexts:
        await context.close()
    assert errors == []
    assert "Traceback" not in demo.log[log_offset:]


@pytest.fixture
async def page(open_page):
    """The help index, which loads faster than the catalog with its 20 images."""
    return await open_page()
