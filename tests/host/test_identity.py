"""The user comes from the host's middleware, which may also refuse a request."""

import json
import threading

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session

from dddk_django import AgentSession, tool
from dddk_django.connections.transport import CloseCode
from dddk_django.models import Turn
from tests.client import Tab, wait_until
from tests.host import middleware


def get_usernames(ctx):
    return f"{ctx.user} {ctx.request.user}"


@pytest.fixture(params=["token", "header"])
def sign_in(request, guest, add_middleware, settings, customer, admin_user):
    """A function that makes `guest` the user with a given name, or anonymous for None."""
    if request.param == "token":
        add_middleware("token_middleware")
    else:
        add_middleware("HeaderUserMiddleware")
        settings.AUTHENTICATION_BACKENDS = ["django.contrib.auth.backends.RemoteUserBackend"]

    def set_credentials(username):
        credentials = guest.client.cookies if request.param == "token" else guest.headers
        key = "token" if request.param == "token" else "X-User"
        credentials.pop(key, None)
        if username:
            credentials[key] = username

    return set_credentials


async def send_without_ack(tab):
    await tab.socket.send(json.dumps({"type": "say", "id": "a", "text": "Unsent"}))


async def test_guest_session_passes_to_the_user_and_to_nobody_after(guest, sign_in, run_tools):
    assert await run_tools(get_usernames) == ["AnonymousUser AnonymousUser"]
    sign_in("customer")
    assert await run_tools(get_usernames) == ["customer customer"]
    assert (await AgentSession.objects.select_related("user").aget()).user.username == "customer"
    for next_user in ("admin", None):
        sign_in("customer")
        await guest.open_panel()
        async with guest.open_tab() as customer_tab:
            assert "Done." in customer_tab.html
            sign_in(next_user)
            await guest.open_panel()
            assert await customer_tab.wait_for_close() == CloseCode.SIGNED_OUT
        async with guest.open_tab() as tab:
            assert "Done." not in tab.html


REVOCATIONS = {
    "logout": lambda guest: guest.client.post("/accounts/logout/", headers=guest.headers),
    "deactivation": lambda guest: User.objects.update(is_active=False),
    "password change": lambda guest: User.objects.update(password="changed"),
    "session deletion": lambda guest: Session.objects.all().delete(),
}


@pytest.mark.parametrize("revocation", REVOCATIONS)
async def test_revocation_stops_the_run_and_closes_the_socket(
    guest, sign_in, model, set_tools, settings, revocation
):
    settings.LOGOUT_REDIRECT_URL, calls = "/", []

    def revoke_access():
        thread = threading.Thread(target=REVOCATIONS[revocation], args=[guest])
        thread.start()
        thread.join()

    set_tools(revoke_access, tool(lambda: calls.append(1), name="record_call"))
    model.will_call("revoke_access").will_call("record_call")
    sign_in("customer")
    await guest.open_panel()
    async with guest.open_tab() as idle_tab, guest.open_tab() as tab:
        await send_without_ack(tab)
        await wait_until(Turn.objects.filter(kind="notice").exists)
        assert await idle_tab.wait_for_close() == CloseCode.SIGNED_OUT
    assert calls == []


async def test_socket_closes_when_middleware_stops_accepting_its_token(
    guest, add_middleware, customer
):
    add_middleware("token_middleware")
    guest.client.cookies["token"] = "customer"
    await guest.open_panel()
    async with guest.open_tab() as tab:
        middleware.state["revoked"] = ["customer"]
        await send_without_ack(tab)
        assert await tab.wait_for_close() == CloseCode.SIGNED_OUT
    assert not await Turn.objects.aexists()


@pytest.mark.parametrize(
    ("status", "close_code"), [(302, CloseCode.SIGNED_OUT), (503, CloseCode.RECONNECT)]
)
async def test_intercepted_handshake_is_closed(guest, status, close_code):
    await guest.open_panel()
    middleware.state["status"] = status
    async with guest.connect_socket() as socket:
        assert await Tab(socket).wait_for_close() == close_code


async def test_intercepted_tool_does_not_run(guest, model, set_tools):
    calls = []
    set_tools(
        tool(lambda: middleware.state.update(status=503), name="start_maintenance"),
        tool(lambda: calls.append(1), name="record_call"),
    )
    model.will_call("start_maintenance").will_call("record_call")
    await guest.open_panel()
    async with guest.open_tab() as tab:
        await tab.send_message("Go")
        notice = await wait_until(Turn.objects.filter(kind="notice").first)
    result = await sync_to_async(Turn.objects.filter(kind="tool").latest)("number")
    assert (calls, notice.data["code"]) == ([], "interrupted")
    assert "Not run" in result.text
