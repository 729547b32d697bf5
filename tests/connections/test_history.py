"""Listing, switching, reading and downloading conversations, through the widget's protocol."""

import re

import pytest
from asgiref.sync import sync_to_async

from dddk_django.conversations.switching import start_new_session
from dddk_django.models import AgentSession, Case, Owner, Turn
from dddk_django.models.owners import VISITOR_KEY
from dddk_django.sites.resolution import Site
from dddk_django.support.escalation import escalate_session
from dddk_django.support.takeover import send_staff_reply
from dddk_django.widget.ticket import Ticket
from tests.client import Visitor, wait_until

TICKET = Ticket("support", "support", "en", "UTC")
on_both_transports = pytest.mark.parametrize("transport", ["socket", "http"], indirect=True)


def open_tab(visitor, conversation=0):
    """Connect as the widget does, which keeps the tab to one conversation."""
    return visitor.open_tab(ticket=f"{TICKET.to_signed_string()}~{conversation}")


async def exchange_messages(tab, model, text):
    model.will_say(f"Re {text}.")
    assert await tab.send_message(text) is None
    await tab.wait_for_reply(f"Re {text}.")
    return tab.session


async def wait_for_state(tab, **expected):
    while not expected.items() <= [frame for frame in tab.frames if "busy" in frame][-1].items():
        await tab.receive_frame()


async def switch_conversation(tab, frame_type, **fields):
    assert await tab.send_frame(frame_type, **fields) is None
    session_id = [frame["conversation"] for frame in tab.frames if "conversation" in frame][-1]
    await wait_for_state(tab, session=session_id)
    return session_id


async def list_titles(tab, offset=0):
    assert await tab.send_frame("conversations", offset=offset) is None
    html = [frame["conversations"] for frame in tab.frames if "conversations" in frame][-1]
    return re.findall(r'-title" dir="auto">(.*?)</b>', html)


def get_messages(session_id):
    turns = Turn.objects.filter(session=session_id, kind="user").order_by("number")
    return list(turns.values_list("text", flat=True))


def download_conversation(visitor, session_id):
    url = f"/dddk/conversations/{session_id}/"
    host = visitor.url.removeprefix("http://")
    return visitor.client.get(url, {"ticket": TICKET.to_signed_string()}, HTTP_HOST=host)


@on_both_transports
async def test_each_tab_keeps_its_conversation(authenticated_visitor, model):
    async with open_tab(authenticated_visitor) as first, open_tab(authenticated_visitor) as second:
        old_id = await exchange_messages(first, model, "one")
        await second.wait_for_reply("Re one.")
        new_id = await switch_conversation(second, "new", session=old_id)
        await exchange_messages(second, model, "two")
        assert await exchange_messages(first, model, "three") == old_id
        assert await exchange_messages(second, model, "four") == new_id
        assert ("two" in first.html, "three" in second.html) == (False, False)
        assert "has ended" in await first.send_message("stray", conversation=new_id)
    assert await sync_to_async(get_messages)(old_id) == ["one", "three"]
    assert await sync_to_async(get_messages)(new_id) == ["two", "four"]
    async with open_tab(authenticated_visitor) as new_tab:
        assert new_tab.session == new_id
    async with open_tab(authenticated_visitor, old_id) as reloaded_tab:
        assert reloaded_tab.session == old_id


@on_both_transports
async def test_case_survives_new_conversation_and_its_reply_is_unread_on_every_device(
    authenticated_visitor, live_url, customer, admin_user, model
):
    other_device = await sync_to_async(Visitor)(live_url, customer)
    async with open_tab(authenticated_visitor) as tab:
        case_id = await exchange_messages(tab, model, "help")
        await tab.send_frame("read", session=case_id, turn=99)
        session = await AgentSession.objects.aget()
        await sync_to_async(escalate_session)(session, "Broken grinder")
        await switch_conversation(tab, "new")
        await exchange_messages(tab, model, "other")
        async with open_tab(other_device) as other_tab:
            await wait_for_state(other_tab, unreadElsewhere=False)
            await sync_to_async(send_staff_reply)(session, admin_user, "We will replace it.")
            for each_tab in (tab, other_tab):
                await wait_for_state(each_tab, unreadElsewhere=True)
            await switch_conversation(other_tab, "select", session=case_id)
            assert "We will replace it." in other_tab.html
            updated_at = (await AgentSession.objects.aget(pk=case_id)).updated_at
            await other_tab.send_frame("read", session=case_id, turn=99)
            await wait_for_state(tab, unreadElsewhere=False)
    assert (await Case.objects.aget()).is_open
    assert (await AgentSession.objects.aget(pk=case_id)).updated_at == updated_at


async def test_sign_in_keeps_every_conversation_and_sign_out_hides_them(
    visitor, authenticated_visitor, customer, admin_user, model
):
    async with open_tab(authenticated_visitor) as tab:
        case_id = await exchange_messages(tab, model, "case")
    session = await AgentSession.objects.aget()
    await sync_to_async(send_staff_reply)(session, admin_user, "Staff reply")
    async with open_tab(visitor) as tab:
        await exchange_messages(tab, model, "first")
        await switch_conversation(tab, "new")
        guest_id = await exchange_messages(tab, model, "second")
    await visitor.client.aforce_login(customer)
    async with open_tab(visitor) as tab:
        assert (tab.session, tab.frames[0]["unreadElsewhere"]) == (guest_id, True)
        assert await list_titles(tab) == ["second", "first", "case"]
        await switch_conversation(tab, "select", session=case_id)
        assert "Staff reply" in tab.html
    assert (await Case.objects.aget()).is_open
    await visitor.client.alogout()
    await sync_to_async(visitor.ensure_visitor_key)()
    async with open_tab(visitor, guest_id) as tab:
        assert (tab.session, await list_titles(tab)) == (None, [])


async def test_conversation_that_began_with_a_hosts_surface_survives_sign_in(
    visitor, customer, model
):
    surface = {"root": {"kind": "Button", "label": "Tell me more", "value": "more"}}
    async with open_tab(visitor) as tab:
        visitor_id = await visitor.client.session.aget(VISITOR_KEY)
        session = await sync_to_async(AgentSession.objects.get_open_or_new)(
            Owner(visitor=visitor_id, site=Site("127.0.0.1")), "support"
        )
        turn = await sync_to_async(session.present)(surface, "banner")
        await tab.wait_for_text("Tell me more")
        model.will_say("It is on sale.")
        assert await tab.send_answer(turn.number, "more") is None
        await tab.wait_for_reply("It is on sale.")
    await visitor.client.aforce_login(customer)
    async with open_tab(visitor) as tab:
        assert "It is on sale." in tab.html
        assert await list_titles(tab) == ["Tell me more"]


async def test_reply_and_approval_continue_in_the_background(authenticated_visitor, model, order):
    gate = model.will_hold("Half", " and the rest.")
    async with open_tab(authenticated_visitor) as tab:
        await tab.send_message("one")
        await tab.wait_for_text("Half")
        first_id = tab.session
        second_id = await switch_conversation(tab, "new")
        model.will_call("cancel_order", id="12345")
        await tab.send_message("cancel")
        (turn,) = (await tab.wait_for_frame(lambda frame: frame.get("open")))["open"]
        await switch_conversation(tab, "select", session=first_id)
        gate.set()
        await tab.wait_for_reply("and the rest.")
        assert "has ended" in await tab.send_answer(turn, "approve", session=second_id)
        await switch_conversation(tab, "select", session=second_id)
        model.will_say("Cancelled.")
        assert await tab.send_answer(turn, "approve") is None
        await tab.wait_for_reply("Cancelled.")
    await order.arefresh_from_db()
    assert order.cancellations == 1


async def test_other_owners_sites_and_names_are_unreachable(
    authenticated_visitor, customer, admin_user, model
):
    async with open_tab(authenticated_visitor) as tab:
        own_id = await exchange_messages(tab, model, "mine")
        own_values = {"user": customer, "name": "support", "title": "SECRET", "last_turn": 1}
        own_values["site"] = (await AgentSession.objects.aget()).site
        differences = [{"user": admin_user}, {"user": None}, {"user": None, "visitor": "guest"}]
        differences += [{"site": "other.example"}, {"name": "billing"}]
        for index, difference in enumerate(differences):
            values = own_values | difference | {"address": f"session/x{index}"}
            other = await AgentSession.objects.acreate(**values)
            assert "another account" in await tab.send_frame("select", session=other.pk)
            response = await sync_to_async(download_conversation)(authenticated_visitor, other.pk)
            assert response.status_code == 404
            async with open_tab(authenticated_visitor, other.pk) as other_tab:
                assert other_tab.session == own_id
        assert await list_titles(tab) == ["mine"]
    response = await sync_to_async(download_conversation)(authenticated_visitor, own_id)
    assert re.search(r"\] You\n    mine\n\n\[.*\] AI assistant\n    Re mine\.\n$", response.text)
    assert response["Content-Disposition"].startswith("attachment")
    assert "no-store" in response["Cache-Control"]


async def test_list_is_paged_with_unread_conversations_first(authenticated_visitor, customer):
    await AgentSession.objects.abulk_create(
        AgentSession(user=customer, name="support", title=f"<{index}>", last_reply_turn=index == 0)
        for index in range(300)
    )
    async with open_tab(authenticated_visitor) as tab:
        titles = [title for offset in range(0, 330, 30) for title in await list_titles(tab, offset)]
    assert titles == [f"&lt;{index}&gt;" for index in (0, *range(299, 0, -1))]


async def test_deleted_conversation_refuses_its_message_and_clears_its_mark(visitor, model):
    async with open_tab(visitor) as tab:
        old_id = await exchange_messages(tab, model, "one")
        new_id = await switch_conversation(tab, "new")
        await wait_for_state(tab, unreadElsewhere=True)
        await AgentSession.objects.filter(pk=old_id).adelete()
        await wait_for_state(tab, unreadElsewhere=False)
    async with open_tab(visitor, old_id) as tab:
        assert "has ended" in await tab.send_message("two", conversation=old_id)
    await wait_until(lambda: get_messages(new_id) == [])


@pytest.mark.database
def test_new_conversation_reuses_an_empty_session(db, customer):
    owner, first = Owner(customer), AgentSession.objects.named("support", customer)
    assert start_new_session(first, owner) == first
    first.notify("Hello")
    first.refresh_from_db()
    second = start_new_session(first, owner)
    assert start_new_session(first, owner) == second != first
    first.notify("The last activity is in the background session.")
    assert AgentSession.objects.named("support", customer) == second
