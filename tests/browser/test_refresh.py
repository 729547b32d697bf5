"""`@tool(refresh=True)` updates the host's page, and keeps what the visitor was doing."""

import pytest
from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template import RequestContext, Template
from django.urls import include, path
from playwright.async_api import expect

from dddk_django import TaskAgent, present_form, tool
from tests.browser.widget_page import WebSocketProxy, WidgetPage

PAGE_TEMPLATE = """{% load dddk %}<!doctype html><title>Cart</title>
<p id="unmarked">Outside: {{ items|length }}</p>
<main {% if is_marked %}data-dddk-refresh{% endif %}>
  <h1>Items: {{ items|length }}</h1>
  {% for item in items %}<form><input type="hidden" name="id" value="{{ item }}">
    <input name="quantity" value="1" aria-label="Quantity of {{ item }}"></form>{% endfor %}
  <form method="post">{% csrf_token %}
    <input name="count" value="{{ items|length }}" aria-label="Count">
    <input name="city" value="{{ request.POST.city }}" aria-label="City">
    <input type="checkbox" name="wrap" aria-label="Wrap">
    <select name="speed" aria-label="Speed"><option>Slow<option>Fast</select>
    <textarea name="note" aria-label="Note"></textarea><button>Save</button>
  </form>
  <details><summary>Terms</summary>None.</details>
</main>
<svg width="10" height="3000"></svg>
{% dddk_widget %}"""
RECORD_EVENTS = """window.events = [];
for (const type of ["cart:added", "dddk:refreshed", "dddk:refresh-failed"])
  document.addEventListener(type, () => events.push(type));"""
cart_items, request_methods = [], []


def show_cart(request):
    request_methods.append(request.method)
    if "missing" in cart_items:
        return redirect("/")
    context = {"items": cart_items, "is_marked": "marked" in request.GET}
    html = Template(PAGE_TEMPLATE).render(RequestContext(request, context))
    return HttpResponse(html, headers={"Content-Security-Policy": "default-src 'self'"})


@tool(refresh=True, event="cart:added", confirm=lambda name: name == "grinder")
def add_item(name: str):
    cart_items.insert(0, name)


class ItemForm(forms.Form):
    name = forms.CharField()


item_form = present_form(ItemForm, lambda ctx, form: add_item(**form.cleaned_data), refresh=True)
agent = TaskAgent(system_prompt="Help.", tools=[add_item, item_form])
urlpatterns = [path("cart/", show_cart), path("", include("tests.site.urls"))]


@pytest.fixture(autouse=True)
async def _cart_site(settings, override_config, page):
    settings.ROOT_URLCONF = __name__
    override_config(AGENTS={"support": f"{__name__}.agent"})
    cart_items[:], request_methods[:] = ["mug"], []
    await page.context.add_init_script(RECORD_EVENTS)


async def send_in_background(page):
    """Send a message without opening the panel or moving the focus."""
    await page.evaluate(
        "document.querySelector('dddk-widget').connect().then((app) => app.say('Add it'))"
    )


async def wait_for_event_count(page, expected_count):
    return await page.evaluate(
        """async (count) => {
          while (events.length < count) await new Promise((resolve) => setTimeout(resolve, 20));
          return events;
        }""",
        expected_count,
    )


@pytest.mark.parametrize("is_marked", [True, False])
async def test_refresh_keeps_input_focus_and_scroll_position(page, model, is_marked):
    await page.goto("/cart/?marked" if is_marked else "/cart/")
    await page.get_by_label("City").fill("Graz")
    await page.get_by_role("button", name="Save").click()
    await page.get_by_label("Quantity of mug").fill("7")
    await page.get_by_label("Wrap").check()
    await page.get_by_label("Speed").select_option("Fast")
    await page.get_by_text("Terms").click()
    await page.get_by_label("Note").fill("Ring wice")
    await page.evaluate("document.activeElement.setSelectionRange(5, 5); scrollTo(0, 900)")
    get_content_offset = "document.querySelector('body > svg').getBoundingClientRect().top"
    expected_offset = await page.evaluate(get_content_offset)

    model.will_call("add_item", name="kettle").will_say("Added.")
    await send_in_background(page)

    assert await wait_for_event_count(page, 2) == ["cart:added", "dddk:refreshed"]
    assert await page.evaluate(get_content_offset) == pytest.approx(expected_offset, abs=1)
    await page.keyboard.type("t")
    expected_values = {"Quantity of kettle": "1", "Quantity of mug": "7", "Count": "2"}
    expected_values |= {"City": "Graz", "Speed": "Fast", "Note": "Ring twice"}
    values = {label: await page.get_by_label(label).input_value() for label in expected_values}
    assert values == expected_values
    assert await page.get_by_label("Wrap").is_checked()
    assert await page.get_by_text("None.").is_visible()
    assert await page.locator("#unmarked").inner_text() == f"Outside: {1 if is_marked else 2}"
    assert request_methods == ["GET", "POST", "GET"]


async def test_approval_and_form_refresh_every_tab(page, model):
    other_tab, widget = await page.context.new_page(), WidgetPage(page)
    await other_tab.goto("/cart/")
    await page.goto("/cart/")
    model.will_call("add_item", name="grinder").will_call("item_form", name="scale")
    model.will_say("Added.")
    await widget.send_message("Add it")
    await widget.get_button("Approve").click()
    await expect(other_tab.get_by_role("heading", level=1)).to_have_text("Items: 2")
    await widget.get_button("Submit").click()
    for tab in (page, other_tab):
        await expect(tab.get_by_role("heading", level=1)).to_have_text("Items: 3")
    await widget.wait_for_reply("Added.")
    assert await widget.message_input.is_visible()
    assert request_methods == ["GET"] * 6


async def test_tab_that_was_offline_refreshes_but_a_newer_page_does_not(page, model):
    proxy, widget = await WebSocketProxy().attach_to_page(page), WidgetPage(page)
    await page.goto("/cart/")
    await widget.exchange_messages(model)
    await proxy.drop_connections()
    other_tab = await page.context.new_page()
    await other_tab.add_init_script("Storage.prototype.setItem = () => {}")  # No broadcast.
    await other_tab.goto("/cart/")
    model.will_call("add_item", name="kettle").will_say("Added.")
    await send_in_background(other_tab)
    await wait_for_event_count(other_tab, 2)

    proxy.is_online = True
    await page.evaluate("dispatchEvent(new Event('online'))")
    assert await wait_for_event_count(page, 1) == ["dddk:refreshed"]
    await expect(page.get_by_role("heading", level=1)).to_have_text("Items: 2")
    async with page.expect_response("**/refresh.js"):
        await page.reload()
    await widget.exchange_messages(model, "Anything else?")
    assert await page.evaluate("events") == []


async def test_redirect_leaves_the_page_unchanged(page, model):
    await page.goto("/cart/")
    model.will_call("add_item", name="missing").will_say("Added.")
    await send_in_background(page)
    assert await wait_for_event_count(page, 2) == ["cart:added", "dddk:refresh-failed"]
    await expect(page.get_by_role("heading", level=1)).to_have_text("Items: 1")
