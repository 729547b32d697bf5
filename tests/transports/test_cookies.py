"""Cookies that host code sets outside a request, and those that a page sets after a handshake."""

from http.cookies import SimpleCookie

import pytest

from dddk_django import AgentContext, tool
from dddk_django.connections.cookie_delivery import KEY_COOKIE_NAME, capture_cookies
from dddk_django.host.snapshot import RequestSnapshot
from dddk_django.models.buffers import TransportBuffer
from dddk_django.widget.ticket import Ticket
from tests.browser.widget_page import WidgetPage
from tests.site.agents import support

ORIGIN = {"Origin": "http://testserver"}
PANEL_FORM = {"ticket": Ticket("support", "support", "en", "UTC").to_signed_string()}


def basket_middleware(get_response):
    def set_basket_cookie(request):
        response = get_response(request)
        if basket := getattr(request, "new_basket", None):
            response.set_cookie("basket", basket, httponly=True)
        return response

    return set_basket_cookie


@tool
def extend_basket(ctx: AgentContext) -> str:
    ctx.request.new_basket = ctx.request.COOKIES.get("basket", "new") + "-item"
    return ctx.request.new_basket


def store_cookie(client, name, value):
    snapshot = RequestSnapshot({}, "http", {KEY_COOKIE_NAME: client.cookies[KEY_COOKIE_NAME].value})
    capture_cookies(snapshot)
    cookies = SimpleCookie({name: value})
    cookies[name].update({"httponly": True, "path": "/shop/", "max-age": 60})
    snapshot.update_cookies(cookies)
    return cookies[name]


@pytest.mark.parametrize("path", ["/dddk/open/", "/dddk/cookies/"])
def test_stored_cookie_is_encrypted_and_delivered_once_to_its_browser(client, db, path):
    client.post("/dddk/open/", PANEL_FORM, headers=ORIGIN)
    assert client.cookies[KEY_COOKIE_NAME]["httponly"]
    expected = store_cookie(client, "basket", 'secret; "value"')
    rows = str(TransportBuffer.objects.values_list())
    assert "secret" not in rows
    assert client.cookies[KEY_COOKIE_NAME].value not in rows
    other_client = type(client)()
    other_client.post("/dddk/open/", PANEL_FORM, headers=ORIGIN)
    assert "basket" not in other_client.post(path, PANEL_FORM, headers=ORIGIN).cookies
    response = client.post(path, PANEL_FORM, headers=ORIGIN)
    assert response.cookies["basket"].output() == expected.output()
    assert "secret" not in response.text
    assert not TransportBuffer.objects.exists()


def test_logout_discards_undelivered_cookies(client, customer):
    client.force_login(customer)
    client.post("/dddk/open/", PANEL_FORM, headers=ORIGIN)
    store_cookie(client, "token", "secret")
    client.post("/accounts/logout/")
    assert "token" not in client.post("/dddk/open/", PANEL_FORM, headers=ORIGIN).cookies


def test_open_view_uses_a_session_cookie_that_a_tool_has_replaced(client, customer, settings):
    name, user_client = settings.SESSION_COOKIE_NAME, type(client)()
    user_client.force_login(customer)
    client.post("/dddk/open/", PANEL_FORM, headers=ORIGIN)
    client.session.delete()
    store_cookie(client, name, user_client.cookies[name].value)
    assert client.post("/dddk/open/", PANEL_FORM, headers=ORIGIN, follow=True).status_code == 200
    assert client.cookies[name].value == user_client.cookies[name].value


@pytest.mark.parametrize("transport", ["socket", "http"], indirect=True)
async def test_browser_and_tools_share_an_httponly_cookie(page, model, settings, request):
    async def get_basket_cookie():
        cookies = await page.context.cookies()
        return next((cookie for cookie in cookies if cookie["name"] == "basket"), None)

    settings.MIDDLEWARE = [*settings.MIDDLEWARE, f"{__name__}.basket_middleware"]
    request.addfinalizer(support.register_tool(extend_basket).remove)
    widget = WidgetPage(page)
    await page.goto("/")
    await widget.exchange_messages(model.will_call("extend_basket"), "First.")
    while not (cookie := await get_basket_cookie()):
        await page.wait_for_timeout(20)
    assert (cookie["value"], cookie["httpOnly"]) == ("new-item", True)
    assert "basket" not in await page.evaluate("document.cookie")
    await page.route(
        "**/add/", lambda route: route.fulfill(headers={"Set-Cookie": "basket=page; Path=/"})
    )
    await page.evaluate("fetch('/add/').then((response) => response.text())")
    await widget.exchange_messages(model.will_call("extend_basket"), "Second.")
    assert model.results[-1] == "page-item"
