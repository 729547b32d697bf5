"""Drive the conversations and dump the database. `generate.py` runs this on commit 1501202."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

from asgiref.sync import sync_to_async
from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.template import RequestContext, Template
from django.test import RequestFactory, override_settings

from dddk_django import AgentSession, Surface, track
from dddk_django.llm import Reply
from dddk_django.testing import ScriptedModel
from tests.upgrade import database
from tests.upgrade.agents import SETTINGS, support_agent
from tests.upgrade.widget import (
    continue_conversation,
    create_http_client,
    get_channel_group_name,
    open_widget,
)

# A search indexes only complete blocks of 500 turn ids. This makes the first block end early.
FIRST_TURN_ID = 420
GIFT_SURFACE = {
    "root": {
        "kind": "Group",
        "children": [
            {"kind": "TextField", "bind": "note", "label": "Gift note"},
            {
                "kind": "ChoiceList",
                "label": "Which gift?",
                "options": [
                    {"value": "kettle", "label": "Kettle"},
                    {"value": "grinder", "label": "Grinder"},
                ],
            },
        ],
    }
}
SHIPPING_CHOICE = {"question": "Which shipping?", "options": ["Standard", "Express"]}
CONSENT = {"to": "/reorder/", "fields": [["Quantity", "2"], ["Card", None]]}
CLICK_ACTIONS = [
    {"narrate": "I will press Reorder.", "about": 1},
    {"tool": "click", "args": {"element": 1}},
]


class OffsetDatetime(datetime):
    """A clock that starts on 2025-03-03, so that every stored deadline is in the past."""

    offset = datetime(2025, 3, 3, 12, tzinfo=UTC) - datetime.now(UTC)

    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) + cls.offset


class EchoingModel(ScriptedModel):
    """Adds provider-specific `echo` data to replies that call `get_order`."""

    async def stream(self, request):
        async for event in super().stream(request):
            if isinstance(event, Reply) and any(call.name == "get_order" for call in event.calls):
                calls = [replace(call, echo={"signature": "c2ln"}) for call in event.calls]
                event = replace(event, calls=calls, echo={"reasoning": "Check the order."})
            yield event


model = EchoingModel()
conversations = {}


def render_ticket(agent, session_name):
    template = Template("{% load dddk %}{% dddk_widget agent=agent session=name %}")
    context = RequestContext(RequestFactory().get("/"), {"agent": agent, "name": session_name})
    return re.search(r'ticket=([^"&]+)', template.render(context))[1]


@asynccontextmanager
async def start_conversation(name, username=None, agent="support"):
    conversations[name] = {"username": username, "ticket": render_ticket(agent, name)}
    async with open_widget(name, **conversations[name]) as widget:
        yield widget


def script_web_turn(*actions):
    model.will_call("agent_turn", memory="", todos_remaining=["Reorder"], actions=actions)


async def post_staff_action(widget, **fields):
    client = await sync_to_async(create_http_client)("staff")
    url = f"/admin/dddk_django/agentsession/{(await widget.get_session()).pk}/act/"
    response = await sync_to_async(client.post)(url, fields)
    assert response.status_code == 302


async def record_tool_calls():
    async with start_conversation("tools", "customer") as widget:
        calls = [("get_order", {"number": number}) for number in ("1001", "9999")]
        model.will_reply("Let me check.", *calls).will_say("Order 1001 has **shipped**.")
        await widget.send_message("Where is my café order? 注文")
        await widget.send_answer("feedback", (await widget.get_session()).last_turn, up=True)
        model.will_call("show_balance").will_call("set_theme", mode="dark").will_say("Theme set.")
        await widget.send_message("Show my balance in dark mode")
        await widget.send_answer("feedback", (await widget.get_session()).last_turn, up=False)
    async with start_conversation("palette", "customer") as widget:
        for number in ("1001", "9999"):
            await widget.run_frame("command", name="get_order", fields={"number": [number]})


async def record_answers():
    async with start_conversation("approvals", "customer") as widget:
        for number, value in [("2001", "approve"), ("2002", "decline")]:
            model.will_call("cancel_order", number=number).will_say(f"Handled order {number}.")
            await widget.send_message(f"Cancel order {number}")
            await widget.send_answer(value=value)
        model.will_call("cancel_order", number="2003").will_call("cancel_order", number="2004")
        await widget.send_message("Cancel order 2003")
        await widget.send_message("I meant order 2004")  # This approval expires.
    async with start_conversation("questions") as widget:
        model.will_call("ask_user_choice", **SHIPPING_CHOICE)
        model.will_call("present_surface", surface=GIFT_SURFACE, placement="modal")
        model.will_call("callback_form", phone="555-0100")
        model.will_call("ask_user_choice", **SHIPPING_CHOICE).will_say("The gift is ordered.")
        await widget.send_message("I need a gift")
        await widget.send_message("standard")
        await widget.send_answer(value="kettle", fields={"bind-note": ["Congratulations"]})
        await widget.send_answer(fields={"phone": ["555-0101"]})
        await widget.send_answer(cancelled=True)
    async with start_conversation("closed") as widget:
        model.will_call("ask_user_choice", **SHIPPING_CHOICE)
        await widget.send_message("Ship my teapot")
        await widget.run_frame("new")
    del conversations["closed"]


async def record_pushed_surfaces():
    async with start_conversation("pushed", "customer") as widget:
        model.will_say("Welcome back.").will_say("A kettle it is.")
        await widget.send_message("Hello")
        present = sync_to_async((await widget.get_session()).present)
        await present(Surface(root={"kind": "Text", "text": "Spring sale"}), "banner")
        turn = await present(GIFT_SURFACE, "dock")
        await widget.send_answer(turn=turn.number, value="kettle", fields={"bind-note": ["For me"]})
        turn = await present(GIFT_SURFACE, "modal")
        await widget.send_answer(turn=turn.number, cancelled=True)
        await present(GIFT_SURFACE, "dock")


async def start_blocked_reply(widget, text, partial_reply):
    """Send `text`, and return the gate that blocks the reply once `partial_reply` is streamed."""
    gate = model.will_hold(partial_reply, " is ready.")
    request_count = len(model.requests)
    await widget.send_frame("say", text=text)
    while len(model.requests) == request_count:
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.2)
    return gate


async def record_interruptions():
    async with start_conversation("interruptions") as widget:
        gate = await start_blocked_reply(widget, "Send the invoice", "The invoice")
        await widget.send_frame("say", text="And the receipt")
        model.will_say("The receipt is ready.")
        gate.set()
        await widget.wait_until_idle()
        await start_blocked_reply(widget, "Explain the warranty", "The warranty")
        await widget.run_frame("stop")
        model.will_fail(after="Returns are").will_say("Returns are free.")
        await widget.send_message("Explain returns")
        await widget.run_frame("retry")


async def record_staff_messages():
    async with start_conversation("staff") as widget:
        model.will_call("escalate_to_human", reason="Damaged parcel").will_say("Staff are told.")
        await widget.send_message("My parcel is damaged")
        await post_staff_action(widget, text="A replacement ships today.")
        await widget.send_message("Thank you")
        await post_staff_action(widget, action="hand_back")
    async with start_conversation("taken_over") as widget:
        model.will_call("escalate_to_human", reason="Refund request").will_say("Staff are told.")
        await widget.send_message("I want a refund")
        await post_staff_action(widget, action="take_over")


async def request_delegated_approval(widget, *later_actions):
    model.will_call("operate_site", task="Reorder the last order")
    script_web_turn(*CLICK_ACTIONS, *later_actions)
    await widget.send_message("Reorder for me")
    await widget.send_page_report()
    await widget.send_page_report("consent", target="Reorder", consent=CONSENT)


async def record_delegation():
    async with start_conversation("delegation") as widget:
        await request_delegated_approval(widget, {"narrate": "Reordered.", "task_finish": True})
        model.will_say("The reorder is placed.")
        await widget.send_answer(value="approve")
        await widget.send_page_report(target="Reorder", changed=True)
    async with start_conversation("abandoned") as widget:
        model.will_call("operate_site", task="Open the basket")
        await widget.send_message("Open my basket")
        await widget.send_answer("left", why="closed")


def record_python_api():
    session = AgentSession.objects.named("python_api")
    model.will_say("Twelve orders today.")
    support_agent.ask("Summarize the orders", session=session)
    track("checkout", session=session, question="Basket", answer="paid", total=45)
    track("newsletter_signup")


async def record_open_waits():
    for name, username, tool_name, arguments in [
        ("open_surface", None, "present_surface", {"surface": GIFT_SURFACE}),
        ("open_choice", None, "ask_user_choice", SHIPPING_CHOICE),
        ("open_approval", "customer", "cancel_order", {"number": "3001"}),
        ("open_form", "customer", "callback_form", {"phone": "555-0100"}),
    ]:
        async with start_conversation(name, username) as widget:
            model.will_call(tool_name, **arguments)
            await widget.send_message("Help me, please")
    for name, actions in [
        ("open_page", CLICK_ACTIONS),
        ("open_reply", [{"tool": "ask_user", "args": {"question": "Which mug?"}}]),
    ]:
        async with start_conversation(name, agent="web") as widget:
            script_web_turn(*actions)
            await widget.send_message("Reorder my mug")
            await widget.send_page_report()
    async with start_conversation("open_delegated_approval") as widget:
        await request_delegated_approval(widget)


def build_rollups_and_search_index():
    call_command("dddk_maintain")
    create_http_client("staff").get("/admin/dddk_django/agentsession/", {"q": "order"})


def dump_tables():
    for table, table_model in database.get_models_by_table(apps).items():
        database.dump_table(table, table_model)


async def record_conversations():
    """Dump the tables, and return the values that the tests expect."""
    await record_tool_calls()
    await record_answers()
    await record_pushed_surfaces()
    await record_interruptions()
    await record_staff_messages()
    await record_delegation()
    await sync_to_async(record_python_api)()
    OffsetDatetime.offset += timedelta(days=1)
    await sync_to_async(build_rollups_and_search_index)()
    await record_open_waits()  # Their intent events stay out of the rollups.

    # The dump happens during a run, so it has a lease, a queued message and an open socket.
    async with start_conversation("leased") as widget:
        await start_blocked_reply(widget, "List my orders", "The list")
        await widget.send_frame("say", text="Only the recent ones")
        await sync_to_async(dump_tables)()
        await widget.run_frame("new")
        identity_tags = {key: widget.first_frame[key] for key in ("owner", "adopts")}

    histories = {}
    for name in sorted(conversations.keys() - {"leased", "taken_over"}):
        async with open_widget(name, **conversations[name]) as widget:
            histories[name] = await continue_conversation(widget, model)
    return {
        "channel_group": await sync_to_async(get_channel_group_name)(),
        "guest_identity_tags": identity_tags,
        "conversations": conversations,
        "histories": histories,
    }


def record_fixture():
    call_command("migrate", verbosity=0)
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM sqlite_sequence WHERE name = 'dddk_django_turn'")
        cursor.execute(
            "INSERT INTO sqlite_sequence VALUES ('dddk_django_turn', %s)", [FIRST_TURN_ID - 1]
        )
    with (
        override_settings(**SETTINGS),
        patch("django.utils.timezone.datetime", OffsetDatetime),
        patch("dddk_django.models.meters.datetime", OffsetDatetime),
        model,
    ):
        database.create_users()
        expected = asyncio.run(record_conversations())
    database.write_fixture("expected", json.dumps(expected, indent=1, ensure_ascii=False))
