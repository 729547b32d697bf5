"""Authentication, and the isolation of one owner's sessions from another's."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth.models import Permission
from django.contrib.sessions.models import Session
from django.urls import reverse

from dddk_django import AgentSession
from dddk_django.connections.transport import CloseCode
from dddk_django.models import Turn
from dddk_django.runs import session_control
from dddk_django.support import takeover
from dddk_django.widget.ticket import Ticket
from tests.client import Visitor, wait_until
from tests.site.agents import support
from tests.site.models import Product

pytestmark = pytest.mark.database
GIFT_SURFACE = {"root": {"kind": "OptionGroup", "options": [{"sku": "g1"}, {"sku": "g2"}]}}
SIGNED_COOKIES = "django.contrib.sessions.backends.signed_cookies"


@pytest.fixture
def other_user(live_url, django_user_model):
    return Visitor(live_url, django_user_model.objects.create_user("stranger", password="secret"))


@pytest.fixture
def send_staff_message(customer, admin_user):
    """An async function that sends `text` to the customer's session as a staff member."""
    return sync_to_async(
        lambda text: takeover.send_staff_reply(
            AgentSession.objects.named("support", customer), admin_user, text
        )
    )


@asynccontextmanager
async def open_tab_with_wait(visitor):
    """Yield a tab whose session has an open wait, and the wait's turn number."""
    async with visitor.open_tab() as tab:
        await tab.send_message("My secret")
        yield tab, (await tab.wait_for_frame(lambda frame: frame.get("open")))["open"][0]


async def test_other_owner_cannot_read_answer_or_close_a_session(
    authenticated_visitor, other_user, visitor, model, order
):
    model.will_call("cancel_order", id="12345")
    async with open_tab_with_wait(authenticated_visitor) as (owner_tab, turn):
        for other_client in (other_user, visitor):
            async with other_client.open_tab() as tab:
                assert await tab.send_answer(turn, "approve", session=owner_tab.session)
                assert await tab.send_frame("feedback", session=owner_tab.session, turn=2, up=False)
                for frame_type in ("stop", "retry", "new"):
                    await tab.send_frame(frame_type)
                await tab.send_frame("older", before=50)
            assert "secret" not in str(tab.frames)
    await order.arefresh_from_db()
    assert order.cancellations == 0
    assert (await AgentSession.objects.aget()).waiting_on == turn


async def test_session_name_cannot_address_another_owner(
    authenticated_visitor, other_user, customer, send_staff_message
):
    await send_staff_message("Private")
    await AgentSession.objects.anamed("support")
    for name in (f"user:{customer.pk}/support", f"../user:{customer.pk}/support", "server/support"):
        async with other_user.open_tab(session=name) as tab:
            assert (tab.session, "Private" in tab.html) == (None, False)


def test_transcript_requires_the_permission(
    authenticated_visitor, other_user, customer, django_user_model
):
    session = AgentSession.objects.named("support", customer)
    url = reverse("admin:dddk_django_agentsession_change", args=[session.pk])
    assert (
        other_user.client.get(url).status_code
        == authenticated_visitor.client.get(url).status_code
        == 302
    )
    django_user_model.objects.update(is_staff=True)
    assert other_user.client.get(url).status_code == 403


async def test_forged_stale_or_replayed_answer_is_refused(visitor, model, products):
    model.will_call("present_surface", surface=GIFT_SURFACE).will_say("Good choice.")
    async with open_tab_with_wait(visitor) as (tab, turn):
        assert "not one of the options" in await tab.send_answer(turn, "g3")
        for other_turn in (1, turn + 1):
            assert await tab.send_answer(other_turn, "g1")
        await Product.objects.filter(sku="g2").aupdate(in_stock=False)
        assert await tab.send_answer(turn, "g2")
        assert await tab.send_answer(turn, "g1") is None
        await tab.wait_for_text("Good choice.")
        assert "already been answered" in await tab.send_answer(turn, "g1")
    assert model.results == ['{"value":"g1","cancelled":false}']


async def test_approval_for_a_closed_session_is_refused(authenticated_visitor, model, order):
    model.will_call("cancel_order", id="other").will_call("cancel_order", id="12345")
    async with open_tab_with_wait(authenticated_visitor) as (old_tab, turn):
        closed_session_id = old_tab.session
        await old_tab.send_frame("new")
    async with open_tab_with_wait(authenticated_visitor) as (tab, same_turn):
        assert same_turn == turn
        assert "has ended" in await tab.send_answer(turn, "approve", session=closed_session_id)
    await order.arefresh_from_db()
    assert order.cancellations == 0


async def test_approval_cannot_change_the_arguments(authenticated_visitor, model, order):
    model.will_call("cancel_order", id="other").will_say("Done.")
    async with open_tab_with_wait(authenticated_visitor) as (tab, turn):
        await tab.send_answer(turn, "approve", fields={"id": ["12345"]})
        await tab.wait_for_text("Done.")
    await order.arefresh_from_db()
    assert order.cancellations == 0


async def test_forged_ticket_or_cookie_closes_the_connection(visitor, settings):
    signature = Ticket("support", "support", "en", "UTC").to_signed_string().rpartition(":")[2]
    forged_payload = Ticket("support", "other", "en", "UTC").to_signed_string().rpartition(":")[0]
    for options in (
        {"ticket": f"{forged_payload}:{signature}"},
        {"ticket": "%00"},
        {"agent": "unlisted"},
    ):
        async with visitor.open_tab(**options) as tab:
            assert await tab.wait_for_close() == CloseCode.FORBIDDEN
    visitor.client.cookies[settings.SESSION_COOKIE_NAME] = "x" * 32
    async with visitor.connect_socket() as socket:
        await socket.wait_closed()
    assert socket.close_code == CloseCode.SIGNED_OUT


async def test_agent_permission_is_checked_for_every_message(
    authenticated_visitor, other_user, visitor, customer, model, monkeypatch
):
    monkeypatch.setattr(support, "permission", "site.view_order")
    await customer.user_permissions.aadd(await Permission.objects.aget(codename="view_order"))
    for other_client, expected in ((visitor, "sign in"), (other_user, "not available")):
        async with other_client.open_tab() as tab:
            assert expected in tab.frames[0]["refused"]
            assert await tab.wait_for_close() == CloseCode.FORBIDDEN
    async with authenticated_visitor.open_tab() as tab:
        await customer.user_permissions.aclear()
        await tab.socket.send(json.dumps({"type": "say", "id": "a", "text": "Hello"}))
        assert await tab.wait_for_close() == CloseCode.FORBIDDEN
    assert not await Turn.objects.aexists()


@pytest.mark.parametrize("engine", ["django.contrib.sessions.backends.db", SIGNED_COOKIES])
@pytest.mark.parametrize("path", ["/accounts/logout/", "/accounts/login/"])
async def test_user_change_closes_the_connection_and_hides_the_session(
    live_url, settings, customer, other_user, send_staff_message, engine, path
):
    settings.SESSION_ENGINE, settings.LOGOUT_REDIRECT_URL = engine, "/"
    visitor = await sync_to_async(Visitor)(live_url, customer)
    await send_staff_message("Private")
    async with visitor.open_tab() as first_tab:
        await sync_to_async(visitor.client.post)(
            path, {"username": "stranger", "password": "secret"}
        )
        assert await first_tab.wait_for_close() == CloseCode.SIGNED_OUT
    await sync_to_async(visitor.ensure_visitor_key)()
    async with visitor.open_tab() as second_tab:
        assert ("Private" in first_tab.html, "Private" in second_tab.html) == (True, False)
    assert first_tab.frames[0]["owner"] not in (
        second_tab.frames[0]["owner"],
        second_tab.frames[0]["adopts"],
    )


REVOCATIONS = {
    "deactivated": lambda user: type(user).objects.filter(pk=user.pk).update(is_active=False),
    "new password": lambda user: type(user).objects.filter(pk=user.pk).update(password="new"),
    "session deleted": lambda user: Session.objects.all().delete(),
}


@pytest.mark.parametrize("revocation", REVOCATIONS)
async def test_revoked_user_cannot_send_or_receive(
    authenticated_visitor, customer, send_staff_message, revocation, transport
):
    async with (
        authenticated_visitor.open_tab() as sending_tab,
        authenticated_visitor.open_tab() as receiving_tab,
    ):
        await sync_to_async(REVOCATIONS[revocation])(customer)
        await sending_tab.socket.send(json.dumps({"type": "say", "id": "a", "text": "Hello"}))
        assert await sending_tab.wait_for_close() == CloseCode.SIGNED_OUT
        if transport == "socket":  # HTTP authenticates every poll, so it has closed already.
            # A blank message is refused before authentication.
            assert await receiving_tab.send_message(" ")
        await send_staff_message("Private")
        assert await receiving_tab.wait_for_close() == CloseCode.SIGNED_OUT
    assert "Private" not in receiving_tab.html
    assert not await Turn.objects.filter(kind="user").aexists()


async def test_secret_key_rotation_keeps_the_user_logged_in(
    authenticated_visitor, settings, send_staff_message
):
    await send_staff_message("Welcome back")
    ticket = Ticket("support", "support", "en", "UTC").to_signed_string()
    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [settings.SECRET_KEY], "the new key"
    for _ in range(2):
        async with authenticated_visitor.open_tab(ticket=ticket) as tab:
            assert "Welcome back" in tab.html


async def test_ticket_with_a_fixed_offset_timezone_connects(visitor):
    async with visitor.open_tab(
        ticket=Ticket("support", "support", "en", "UTC+01:00").to_signed_string()
    ) as tab:
        assert tab.frames[0]["reset"]


async def test_concurrent_logins_keep_the_session(visitor, model, customer, monkeypatch):
    model.will_say("Hello.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hi")
        await tab.wait_for_run_end()
    session, get_open_or_new = (
        await AgentSession.objects.aget(),
        AgentSession.objects.get_open_or_new,
    )

    def transfer_then_get_session(*args):
        monkeypatch.undo()
        session_control.transfer_sessions_to_user(session.visitor, customer)
        return get_open_or_new(*args)

    monkeypatch.setattr(AgentSession.objects, "get_open_or_new", transfer_then_get_session)
    await sync_to_async(session_control.transfer_sessions_to_user)(session.visitor, customer)
    assert await AgentSession.objects.anamed("support", customer) == session


async def test_stop_works_after_login_during_a_run(visitor, model, customer, override_config):
    override_config(LEASE_SECONDS=600)
    model.will_hold("Thinking")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hi")
        await tab.wait_for_text("Thinking")
        await visitor.client.aforce_login(customer)
    async with visitor.open_tab() as tab:
        await asyncio.gather(
            tab.send_frame("stop"), wait_until(Turn.objects.filter(kind="notice").exists)
        )
        await tab.wait_for_text("You stopped this reply.")
