import pytest

from tests.browser.widget_page import WidgetPage


@pytest.fixture
async def widget(page, model):
    """The widget on the test site's home page, with its panel closed."""
    await page.goto("/")
    return WidgetPage(page)


@pytest.fixture
async def mobile_widget(browser, live_url, model):
    """Like `widget`, on a touch screen that is 360 pixels wide."""
    context = await browser.new_context(
        base_url=live_url,
        viewport={"width": 360, "height": 640},
        is_mobile=True,
        has_touch=True,
        reduced_motion="reduce",
    )
    page = await context.new_page()
    await page.goto("/")
    yield WidgetPage(page)
    await context.close()
