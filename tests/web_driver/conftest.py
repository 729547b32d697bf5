import asyncio
import threading
from http.server import ThreadingHTTPServer

import pytest

from tests import services
from tests.web_driver.driver_page import NODE_MODULES_DIRECTORY, DriverPage, PageHandler

WEBKIT_SCRIPT = """const [expression, resolve] = arguments;
(async () => (0, eval)(expression))().then(
  (value) => resolve({ value }), (error) => resolve({ failure: `${error}\\n${error.stack}` }))"""


@pytest.fixture(scope="session")
def page_origin():
    if not NODE_MODULES_DIRECTORY.exists():
        pytest.skip("The npm packages are missing. Run `npm ci` in tests/widgets.")
    with ThreadingHTTPServer(("127.0.0.1", 0), PageHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="session")
async def chromium_page(browser, page_origin):
    async with await browser.new_context(viewport={"width": 1200, "height": 800}) as context:
        page = await context.new_page()
        yield DriverPage(page_origin, page.goto, page.evaluate)


@pytest.fixture(scope="session")
def webkit_driver():
    with services.open_webkit_browser() as remote_driver:
        yield remote_driver


@pytest.fixture(scope="session")
def webkit_page(webkit_driver, page_origin):
    async def evaluate_script(expression):
        result = await asyncio.to_thread(
            webkit_driver.execute_async_script, WEBKIT_SCRIPT, expression
        )
        assert "failure" not in result, result["failure"]
        return result.get("value")

    return DriverPage(
        page_origin, lambda url: asyncio.to_thread(webkit_driver.get, url), evaluate_script
    )


@pytest.fixture(params=["chromium", "webkit"])
def driver(request):
    """A `DriverPage` in each engine. The tests share one page, and each loads its own document."""
    return request.getfixturevalue(f"{request.param}_page")
