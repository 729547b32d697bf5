"""Over HTTP, the identity comes from the request's own pass through the middleware."""

import pytest
from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.base import BaseHandler

from dddk_django.connections.transport import CloseCode
from tests.client import Visitor
from tests.host import middleware
from tests.host.conftest import Browser

pytestmark = pytest.mark.parametrize("transport", ["http"], indirect=True)


async def test_token_user_gets_tenant_and_cookie_until_the_token_is_removed(
    guest, add_middleware, model, set_tools, customer, monkeypatch
):
    add_middleware("token_middleware")
    handler = ASGIHandler()  # The live server's handler has loaded the default middleware.
    monkeypatch.setattr(
        ASGIHandler,
        "get_response_async",
        lambda self, request: BaseHandler.get_response_async(handler, request),
    )
    monkeypatch.setattr(Browser, "connect_socket", Visitor.connect_socket)

    async def create_basket(ctx):
        ctx.request.new_cookies["basket"] = "7"
        return f"{ctx.user} {await sync_to_async(lambda: middleware.thread_state.tenant)()}"

    set_tools(create_basket)
    model.will_call("create_basket")
    guest.client.cookies.load({"token": "customer", "tenant": "acme"})
    await guest.open_panel()
    async with guest.open_tab() as tab:
        await tab.send_message("Go")
        await tab.wait_for_reply("Done.")
        await tab.send_frame("ping", received=0)
        assert model.results == ["customer acme"]
        assert guest.client.cookies["basket"].value == "7"
        del guest.client.cookies["token"]
        assert await tab.wait_for_close() == CloseCode.SIGNED_OUT
    async with guest.open_tab() as tab:
        assert "Done." not in tab.html
