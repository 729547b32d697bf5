from pathlib import Path

import pytest
from asgiref.sync import sync_to_async
from playwright.async_api import expect

from dddk_django.conversations.log import write_session
from dddk_django.models import Turn
from tests.browser import urls
from tests.browser.widget_page import WidgetPage, get_open_session


@pytest.fixture(autouse=True)
def _host_site(settings, products):
    settings.ROOT_URLCONF = "tests.browser.urls"
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [Path(__file__).parent / "templates"]}]
    urls.click_requests.clear()


async def complete_gift_selection(page, model):
    widget = WidgetPage(page)
    await widget.request_gift_surface(model, "modal")
    model.will_say("Good choice.")
    await widget.get_card("Burr grinder").click()
    await widget.wait_for_reply("Good choice.")
    return widget


async def test_host_without_htmx_gets_no_htmx_global_and_tag_arguments_apply(page, model):
    await page.goto("/host/one/")
    await WidgetPage(page).open_panel()
    await expect(page.get_by_role("heading", name="Beans & <b>more</b>")).to_have_css(
        "opacity", "0.9"
    )
    await expect(WidgetPage(page).get_button("Two")).to_be_visible()
    await complete_gift_selection(page, model)
    await page.get_by_role("button", name="Count").click()
    assert (await page.evaluate("typeof htmx"), urls.click_requests) == ("undefined", [])


@pytest.mark.parametrize("version", [2, 4])
async def test_host_htmx_receives_no_widget_events_and_boost_and_history_work(page, model, version):
    open_sockets = set()
    page.on(
        "websocket",
        lambda socket: (open_sockets.add(socket), socket.on("close", open_sockets.discard)),
    )
    await page.goto(f"/host/one/?htmx={version}")
    await page.evaluate("swapCount = 0; addEventListener('htmx:oobAfterSwap', () => swapCount++)")
    widget = await complete_gift_selection(page, model)
    await page.get_by_role("button", name="Count").click()
    await expect(page.get_by_text("Clicks: 1")).to_be_visible()
    await widget.message_input.fill("a draft")

    await page.get_by_role("link", name="Next").click()
    await expect(page.get_by_text("Page two")).to_be_visible()
    # A full page load would have removed the variable.
    assert await page.evaluate("swapCount") == 0
    await expect(widget.message_input).to_have_value("a draft")
    await page.go_back()
    await expect(page.get_by_text("Page one")).to_be_visible()
    await widget.wait_for_text("Good choice.")
    await widget.exchange_messages(model)
    assert (len(urls.click_requests), len(open_sockets)) == (1, 1)


@pytest.mark.parametrize("policy", urls.CSP_POLICIES)
async def test_strict_content_security_policy_is_not_violated(page, model, policy):
    violations = []
    page.on(
        "console",
        lambda message: "Content Security" in message.text and violations.append(message.text),
    )
    await page.goto(f"/host/one/?csp={policy}")
    await complete_gift_selection(page, model)
    await expect(page.locator("#panel")).to_have_css("position", "fixed")
    assert [message for message in violations if "favicon" not in message] == []


async def test_host_css_affects_the_widget_only_through_its_variables(page, model):
    await page.goto("/host/one/?conflicting_css=1")
    widget = await complete_gift_selection(page, model)
    reply = widget.log.get_by_text("Good choice.")
    await expect(reply).to_have_css("font-size", "15px")
    await expect(reply).to_have_css("letter-spacing", "normal")
    await expect(widget.log.get_by_text("A gift")).to_have_css("background-color", "rgb(0, 100, 0)")
    assert (await page.locator("#panel").bounding_box())["width"] == 400


async def test_widget_works_without_collectstatic(page, model, settings, tmp_path):
    settings.STATIC_ROOT = tmp_path
    backend = "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"
    settings.STORAGES = {**settings.STORAGES, "staticfiles": {"BACKEND": backend}}
    await page.goto("/host/one/")
    await complete_gift_selection(page, model)


async def test_widget_works_in_the_admin_with_login_required_middleware(page, model, settings):
    settings.MIDDLEWARE = [
        *settings.MIDDLEWARE,
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
    ]
    await page.goto("/admin/login/")
    await complete_gift_selection(page, model)


async def test_data_dddk_open_element_opens_the_panel_and_sends_a_message(page, model):
    await page.goto("/host/one/")
    model.will_say("Gladly.")
    await page.get_by_role("link", name="Ask").click()
    await WidgetPage(page).wait_for_reply("Gladly.")
    await page.evaluate("document.querySelector('dddk-widget').close()")
    await expect(page.get_by_role("link", name="Ask")).to_be_focused()


async def test_widget_works_when_web_storage_is_blocked(page, model):
    await page.add_init_script("""for (const name of ["localStorage", "sessionStorage"])
        Object.defineProperty(window, name, {get() { throw new Error("Blocked") }})""")
    await page.goto("/host/one/")
    await complete_gift_selection(page, model)


async def test_failed_open_request_shows_an_error_and_can_be_retried(page):
    await page.goto("/host/one/")
    await page.route("**/open/", lambda route: route.abort(), times=1)
    await WidgetPage(page).get_button("Open chat").click()
    await expect(page.get_by_role("alert")).to_contain_text("could not be opened")
    await WidgetPage(page).open_panel()


async def test_effect_module_is_imported_and_receives_the_app(page, model, settings, tmp_path):
    (tmp_path / "dddk_django").mkdir()
    (tmp_path / "dddk_django/show-subtitle.js").write_text(
        "export default (app, detail) => app.subtitle(detail.text)"
    )
    settings.STATICFILES_DIRS = [tmp_path]
    await page.goto("/host/one/")
    await WidgetPage(page).exchange_messages(model)
    effect = {"module": "show-subtitle", "detail": {"text": "Look here"}}
    data = {"call": "call_1", "name": "show_subtitle", "ok": True, "effect": effect}
    await sync_to_async(write_session)(
        await get_open_session(), lambda change: change.append_turn(Turn.Kind.TOOL, data=data)
    )
    await expect(page.locator("#subtitle")).to_have_text("Look here")
