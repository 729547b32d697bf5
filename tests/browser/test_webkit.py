"""Rendering in WebKit, the engine of Safari and iOS, where it differs from Chromium."""

from pathlib import Path

import pytest
from selenium.common import JavascriptException
from selenium.webdriver.support.wait import WebDriverWait

from tests import services
from tests.browser.widget_page import GIFT_SURFACE
from tests.client import TIMEOUT_SECONDS
from tests.palette.site import SITEMAP

# Selenium triggers its own deprecation warning.
pytestmark = pytest.mark.filterwarnings("ignore:setting remote_server_addr")
SCRIPT_PRELUDE = """
const roots = [...document.querySelectorAll("*")].flatMap((element) => element.shadowRoot ?? []);
const $ = (selector) =>
  [document, ...roots].map((root) => root.querySelector(selector)).find(Boolean);
const isVisible = (selector) => $(selector).checkVisibility();
const getRect = (selector) => $(selector).getBoundingClientRect();
"""


class WebKitWindow:
    def __init__(self, driver, url):
        self.driver, self.url = driver, url

    def load_page(self, path):
        self.driver.get(self.url + path)
        # WebKitWebDriver sometimes returns before the page has loaded.
        self.wait_until("document.readyState === 'complete'")

    def evaluate_script(self, script):
        return self.driver.execute_script(f"{SCRIPT_PRELUDE} return {script}")

    def wait_until(self, condition):
        """Poll `condition`, a JavaScript expression or a Python callable, until it is truthy."""
        predicate = condition if callable(condition) else lambda: self.evaluate_script(condition)
        wait = WebDriverWait(self.driver, TIMEOUT_SECONDS, 0.05, [JavascriptException])
        wait.until(lambda _: predicate(), str(condition))

    def retry_script(self, script):
        """Retry `script` until it does not throw, which it does while an element is missing."""
        self.wait_until(f"({script}, true)")


@pytest.fixture(scope="module")
def driver():
    with services.open_webkit_browser() as remote_driver:
        yield remote_driver


@pytest.fixture
def window(driver, live_url, model):
    yield WebKitWindow(driver, live_url)
    driver.execute_script("localStorage.clear(); sessionStorage.clear()")
    driver.delete_all_cookies()
    driver.get("about:blank")


def test_panel_is_painted_and_a_streaming_reply_replaces_the_starters(window, model, settings):
    settings.ROOT_URLCONF = "tests.browser.urls"
    settings.TEMPLATES = [settings.TEMPLATES[0] | {"DIRS": [Path(__file__).parent / "templates"]}]
    window.load_page("/host/one/")
    window.wait_until("isVisible('#launcher')")
    closed_screenshot = window.driver.get_screenshot_as_png()
    window.retry_script("$('#launcher').click()")
    window.wait_until("isVisible('#starters')")
    window.wait_until(lambda: window.driver.get_screenshot_as_png() != closed_screenshot)

    gate = model.will_hold("First half", " and the rest.")
    window.retry_script("$('#starters button').click()")
    window.wait_until("isVisible('#tail p') && !isVisible('#starters')")
    gate.set()
    window.wait_until("$('#turns').innerText.includes('the rest.') && !isVisible('#draft .prose')")


def test_dock_shifts_the_panel_and_its_question_moves_to_the_thread(window, model, products):
    model.will_call("present_surface", surface=GIFT_SURFACE, placement="dock").will_say("Good.")
    window.load_page("/")
    window.retry_script("$('dddk-widget').send('A gift')")
    window.wait_until(
        "getRect('#dock').width > 300 && getRect('#panel').right <= getRect('#dock').left"
    )
    window.wait_until("isVisible('.record')")
    window.retry_script("$('#dock [value=g2]').click()")
    window.wait_until(
        "isVisible('#turns .sheet') && !isVisible('.record') && getRect('#dock').width === 0"
    )


def test_argument_form_replaces_the_palette_list(window, settings, override_config):
    settings.ROOT_URLCONF = "tests.palette.site"
    override_config(AGENTS={"support": "tests.palette.site.support"}, PALETTE={"SITEMAP": SITEMAP})
    window.load_page("/shop/")
    window.retry_script("$('dddk-palette').open()")
    window.retry_script("$('[data-command=set_theme]').click()")
    window.wait_until("isVisible('#arguments') && !isVisible('#options')")


def test_inline_editor_height_fits_its_buttons(window, settings, override_config):
    settings.ROOT_URLCONF = "tests.inline_agent.site"
    override_config(AGENTS={"public": "tests.inline_agent.site.public"})
    window.load_page("/write/")
    window.retry_script(
        "$('#review').value = 'teh cat', $('#review').focus(), $('#review').select()"
    )
    window.wait_until("isVisible('#editor #menu')")
    assert window.evaluate_script("getRect('#editor').height") < 150
