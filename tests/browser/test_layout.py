"""The widget's effect on the host page: its layout, tab order and history."""

import pytest
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import path
from playwright.async_api import expect

from tests.browser import urls
from tests.browser.widget_page import WidgetPage, present_surface

PHONE_VIEWPORT = {"width": 390, "height": 844}
HOST_TEMPLATE = """{% load dddk %}<!doctype html><html lang="en"><title>{{ name }}</title>
<script>states = []; addEventListener("popstate", (event) => states.push(event.state))</script>
{% if htmx %}<script src="/htmx/{{ htmx }}.js"></script>{% endif %}
<body style="margin: 0" hx-boost="true" hx-boost:inherited="true">
<div id="top" style="position: {{ position|default:'static' }}; top: 0; width: 100%; height: 60px">
<a href="#content">Skip</a> <a href="/layout/next/?htmx={{ htmx }}">Next</a> <a href="/">Home</a>
</div>
<main id="content" style="height: 3000px"><h1>Page {{ name }}</h1></main>{% dddk_widget %}"""


def render_host_page(request, name):
    context = RequestContext(request, {"name": name, **request.GET.dict()})
    return HttpResponse(Template(HOST_TEMPLATE).render(context))


urlpatterns = [path("layout/<name>/", render_host_page), *urls.urlpatterns]


@pytest.fixture
async def widget(page, model, settings):
    settings.ROOT_URLCONF = __name__
    await page.goto("/layout/first/")
    return WidgetPage(page)


async def wait_for_entry_index(page, index):
    await page.wait_for_function(f"navigation.currentEntry.index === {index}")


async def open_phone_panel(widget, url="/layout/second/"):
    """Load `url` as history entry 1, and open the panel, which pushes entry 2."""
    await widget.page.set_viewport_size(PHONE_VIEWPORT)
    await widget.page.goto(url)
    await widget.open_panel()
    await wait_for_entry_index(widget.page, 2)


async def test_launcher_follows_the_first_visible_link_in_the_tab_order(widget):
    page, launcher = widget.page, widget.get_button("Open chat")
    skip_link, next_link = (page.get_by_role("link", name=name) for name in ("Skip", "Next"))
    await expect(launcher).to_be_visible()
    for expected_element in (skip_link, launcher, next_link):
        await page.keyboard.press("Tab")
        await expect(expected_element).to_be_focused()
    await skip_link.evaluate("link => link.remove()")
    await page.keyboard.press("Tab")
    await expect(launcher).to_be_focused()


async def test_linked_page_is_beside_the_panel_until_it_closes(widget, model):
    page = widget.page
    model.will_say("See [this page](/layout/linked/).")
    await widget.send_message("Where?")
    await widget.wait_for_reply("this page")
    await widget.log.get_by_role("link").click()
    await page.wait_for_url("**/linked/")
    await widget.wait_for_text("this page")
    content_box = await page.locator("main").bounding_box()
    assert 800 < content_box["width"] <= (await widget.log.bounding_box())["x"]
    await widget.get_button("Close chat").click()
    await expect(page.locator("main")).to_have_css("width", "1280px")


@pytest.mark.parametrize("position", ["static", "sticky", "fixed"])
async def test_banner_does_not_overlap_the_header(widget, model, position):
    page = widget.page
    await page.goto(f"/layout/first/?position={position}")
    await widget.exchange_messages(model)
    await present_surface({"root": {"kind": "Text", "text": "Sale"}}, "banner")
    await expect(page.locator("#banner")).to_contain_text("Sale")
    for scroll_offset in (0, 500):
        await page.evaluate(f"scrollTo(0, {scroll_offset})")
        await page.wait_for_function("""() => {
            const {shadowRoot} = document.querySelector("dddk-widget");
            const banner = shadowRoot.getElementById("banner").getBoundingClientRect();
            const header = document.getElementById("top").getBoundingClientRect();
            const overlap = Math.min(banner.bottom, header.bottom)
                - Math.max(banner.top, header.top);
            return banner.top >= 0 && overlap < 1;
        }""")
    await widget.get_button("Dismiss").click()
    await expect(page.locator("html")).to_have_css("padding-top", "0px")
    await expect(page.locator("#top")).to_have_css("margin-bottom", "0px")


async def test_back_closes_the_phone_panel_without_an_extra_entry(widget):
    page = widget.page
    await open_phone_panel(widget)
    await page.go_back()
    await expect(widget.log).to_be_hidden()
    await page.go_forward()
    await expect(widget.log).to_be_visible()
    await page.reload()
    await widget.get_button("Close chat").click()
    await wait_for_entry_index(page, 1)
    await widget.open_panel()
    await wait_for_entry_index(page, 2)
    await page.evaluate("document.querySelector('dddk-widget').close()")
    await page.evaluate("history.back()")
    await page.wait_for_url("**/first/")


@pytest.mark.parametrize("htmx_version", ["", 2, 4])
async def test_navigation_closes_the_phone_panel_and_back_reopens_it(widget, htmx_version):
    page = widget.page
    await open_phone_panel(widget, f"/layout/second/?htmx={htmx_version}")
    await page.get_by_role("link", name="Next").evaluate("link => link.click()")
    await expect(page.locator("h1")).to_have_text("Page next")
    await expect(widget.get_button("Open chat")).to_be_visible()
    await page.go_back()
    await expect(page.locator("h1")).to_have_text("Page second")
    await expect(widget.log).to_be_visible()
    await page.wait_for_function("!navigation.transition")
    heading = await page.query_selector("h1")
    await page.go_back()
    await expect(widget.log).to_be_hidden()
    await page.wait_for_function("!navigation.transition")
    await page.wait_for_timeout(100)  # A router would render the page again asynchronously.
    assert await heading.evaluate("heading => heading.isConnected")
    await page.go_back()
    await expect(page.locator("h1")).to_have_text("Page first")


@pytest.mark.parametrize("script", ["location.hash = 'content'", "history.pushState(2, '', '?b')"])
async def test_router_receives_its_state_only_when_the_url_changes(widget, script):
    page = widget.page
    await page.add_init_script("history.replaceState(1, '')")
    await open_phone_panel(widget)
    await page.evaluate(script)
    await expect(widget.get_button("Open chat")).to_have_class("labelled")
    await page.go_back()
    await expect(widget.log).to_be_visible()
    await page.go_back()
    await expect(widget.log).to_be_hidden()
    assert await page.evaluate("[states.slice(-2), history.state]") == [[1, None], 1]


@pytest.mark.usefixtures("products")
async def test_question_is_in_the_thread_while_the_panel_is_open(widget, model):
    await widget.request_gift_surface(model, "subtitle")
    await expect(widget.log.get_by_role("button", name="Sampler")).to_be_in_viewport()
    await widget.get_button("Close chat").click()
    await expect(widget.page.locator("#subtitle")).to_contain_text("Sampler")


@pytest.mark.parametrize(("width", "height"), [(844, 390), (667, 375)])
async def test_cards_with_images_fit_a_phone_in_landscape(widget, model, products, width, height):
    await widget.page.set_viewport_size({"width": width, "height": height})
    await widget.request_gift_surface(model, "inline")
    await widget.log.locator(".tile").evaluate_all(
        "tiles => tiles.forEach((tile) => tile.prepend(new Image(400, 400)))"
    )
    assert (await widget.log.bounding_box())["width"] == width
    await expect(widget.log.get_by_role("group").first).to_be_in_viewport(ratio=0.99)
