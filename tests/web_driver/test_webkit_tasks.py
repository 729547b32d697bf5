"""Whole tasks in WebKit, which has no `responseStatus`."""

import pytest

from tests.browser.test_webkit import WebKitWindow
from tests.web_agent.conftest import model, site  # noqa: F401
from tests.web_agent.scripted_model import build_action
from tests.web_driver.marks import DRIVER_MARKS

pytestmark = DRIVER_MARKS


@pytest.fixture
def window(webkit_driver, live_url):
    yield WebKitWindow(webkit_driver, live_url)
    webkit_driver.execute_script("localStorage.clear(); sessionStorage.clear()")
    webkit_driver.delete_all_cookies()
    webkit_driver.get("about:blank")


def test_missing_page_is_an_error_and_go_back_returns(window, site, model):  # noqa: F811
    site.pages["start"] = '<a href="/p/missing/">Broken</a> <a href="/p/next/">Working</a>'
    model.queue_turn(build_action("click", "Broken")).queue_turn(build_action("go_back"))
    model.queue_turn(build_action("click", "Working")).queue_reply("will_say", "The end.")
    window.load_page("/")
    window.retry_script("$('dddk-widget').send('Run the task')")
    window.wait_until(lambda: len(model.requests) == 4)
    missing, returned, working = (request.messages[-1].text for request in model.requests[1:])
    assert "HTTP 404" in missing
    assert "Done. The tab is now at /\n" in returned
    assert 'Done on "Working". The tab is now at /p/next/' in working
