"""A `page` fixture that reuses one browser context, so that assets come from its HTTP cache."""

import pytest


@pytest.fixture(scope="session")
async def shared_context(browser, daphne_url):
    async with await browser.new_context(base_url=daphne_url, reduced_motion="reduce") as context:
        yield context


@pytest.fixture
async def page(shared_context, live_url):
    """A new page with no cookies or storage. An uncaught script error fails the test."""
    new_page = await shared_context.new_page()
    cdp_session = await shared_context.new_cdp_session(new_page)
    await cdp_session.send(
        "Storage.clearDataForOrigin", {"origin": live_url, "storageTypes": "all"}
    )
    await cdp_session.detach()
    errors = []

    def record_error(event):
        errors.append(event.error)

    shared_context.on("weberror", record_error)
    yield new_page
    for open_page in shared_context.pages:
        await open_page.close()
    shared_context.remove_listener("weberror", record_error)
    assert errors == []
