"""Palette commands over a WebSocket."""

import asyncio
import re

import pytest
from asgiref.sync import sync_to_async
from django.core import checks

from dddk_django import AgentSession, IntentEvent, TaskAgent, WebAgent, tool
from dddk_django.models import Intent, Turn
from dddk_django.models.turn_data import SurfaceData
from dddk_django.support import takeover
from tests.client import wait_until
from tests.palette import site

pytestmark = pytest.mark.database

web_agent = WebAgent(sitemap={"other": "The other page"}, tools=[site.get_order_status])
delegating_agent = TaskAgent(system_prompt="", tools=[web_agent.as_tool()])


async def run_command(tab, name, **fields):
    form_data = {key: [value] for key, value in fields.items()} or None
    return await tab.send_frame("command", name=name, fields=form_data)


async def get_option_titles(tab):
    await tab.send_frame("palette")
    frame = await tab.wait_for_frame(lambda frame: "palette" in frame)
    return re.findall(r"<b[^>]*>(.*?)</b>", frame["palette"])


async def get_activated_commands():
    events = IntentEvent.objects.filter(kind=Intent.PALETTE).order_by("pk")
    return [event.question async for event in events]


async def wait_for_open_turn():
    rows = AgentSession.objects.exclude(waiting_on=None).values_list("waiting_on", flat=True)
    return await wait_until(rows.first)


async def wait_for_idle_sessions():
    await wait_until(lambda: not AgentSession.objects.exclude(lease="").exists())


async def test_options_are_filtered_by_user_access(visitor, authenticated_visitor):
    async with (
        visitor.open_tab() as anonymous_tab,
        authenticated_visitor.open_tab() as customer_tab,
    ):
        anonymous_titles = await get_option_titles(anonymous_tab)
        customer_titles = await get_option_titles(customer_tab)
    assert anonymous_titles == [
        *("Set theme", "Empty the cart", "Book a tasting", "Call me back"),
        *("Crème brûlée &amp; Straße", "コーヒー豆"),
    ]
    assert {*customer_titles} - {*anonymous_titles} == {
        "Order status",
        "Cancel order",
        "Your account",
    }
    assert not await AgentSession.objects.aexists()


@pytest.mark.parametrize(
    ("agent", "sitemap", "expected_title"),
    [
        ("web_agent", None, "The other page"),
        ("delegating_agent", None, "The other page"),
        ("web_agent", "tests.palette.site.get_sitemap", "Picks for AnonymousUser"),
    ],
)
async def test_pages_come_from_the_setting_or_the_agent(
    visitor, override_config, agent, sitemap, expected_title
):
    override_config(AGENTS={"support": f"{__name__}.{agent}"}, PALETTE={"SITEMAP": sitemap})
    async with visitor.open_tab() as tab:
        assert await get_option_titles(tab) == [expected_title]


@pytest.mark.parametrize(("sitemap", "check_id"), [({"unknown": "x"}, "E001"), ("no.such", "E002")])
def test_invalid_sitemap_fails_the_system_check(override_config, sitemap, check_id):
    override_config(PALETTE={"SITEMAP": sitemap})
    assert [message.id for message in checks.run_checks(tags=["dddk_django"])] == [
        f"dddk_django.{check_id}"
    ]


@pytest.mark.parametrize("name", ["opening_hours", "get_order_status", "unknown"])
async def test_unlisted_command_is_refused(visitor, name):
    async with visitor.open_tab() as tab:
        assert await run_command(tab, name, number="1") == "That is no longer available."
    assert not await Turn.objects.aexists()


async def test_command_runs_without_a_model_call_and_is_added_to_the_history(
    authenticated_visitor, order, model
):
    async with authenticated_visitor.open_tab() as tab:
        assert await run_command(tab, "get_order_status", number=" 12345 ") is None
        await tab.wait_for_text('<dt>Status</dt><dd dir="auto">open</dd>')
        assert "Order status\nNumber: 12345" in tab.html and model.requests == []
        model.will_say("Soon.")
        await tab.send_message("When?")
        await tab.wait_for_text("Soon.")
    assert model.results == ['{"number":"12345","status":"open"}']
    assert await get_activated_commands() == ["get_order_status"]


async def test_command_result_is_in_web_agent_history(
    authenticated_visitor, order, model, override_config
):
    override_config(AGENTS={"support": f"{__name__}.web_agent"})
    async with authenticated_visitor.open_tab() as tab:
        await run_command(tab, "get_order_status", number="12345")
        await tab.wait_for_text("<dt>Status</dt>")
        model.will_say("Soon.")
        await tab.send_message("When?")
        await tab.wait_for_text("Soon.")
    assert '"status":"open"' in repr(model.requests[0].messages).replace("\\", "")


async def test_model_tool_call_dispatches_the_event_but_records_no_activation(visitor, model):
    model.will_call("set_theme", mode="dark").will_say("Done.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Dark, please")
        (effect,) = (await tab.wait_for_frame(lambda frame: "effects" in frame))["effects"]
        await tab.wait_for_text("Done.")
    assert (effect["detail"]["name"], effect["detail"]["detail"]) == ("theme:set", {"mode": "dark"})
    assert await get_activated_commands() == []
    async with visitor.open_tab() as new_tab:
        assert "effects" not in new_tab.frames[0]


@pytest.mark.parametrize(("answer", "expected_count"), [("approve", 1), ("decline", 0)])
async def test_confirmed_command_runs_only_after_approval(
    authenticated_visitor, order, model, answer, expected_count
):
    async with authenticated_visitor.open_tab() as tab:
        await run_command(tab, "cancel_order", id="12345")
        turn = await wait_for_open_turn()
    async with authenticated_visitor.open_tab() as tab:
        assert await tab.send_answer(turn, answer) is None
        await wait_for_idle_sessions()
    await order.arefresh_from_db()
    assert order.cancellations == expected_count and model.requests == []
    results = [
        turn.get_data(SurfaceData).html
        async for turn in Turn.objects.filter(kind=Turn.Kind.SURFACE)
    ]
    assert ["Order 12345 is cancelled." in html for html in results] == [True] * expected_count


async def test_form_tool_command_shows_a_single_form(visitor, model):
    async with visitor.open_tab() as tab:
        await run_command(tab, "callback_form")
        turn = await wait_for_open_turn()
        await tab.wait_for_text('name="phone"')
        await tab.send_answer(turn, fields={"phone": ["1"], "day": ["2027-03-01"]})
        await tab.wait_for_text("Booked for 2027-03-01.")
    assert model.requests == []


async def test_invalid_arguments_return_the_form_without_running_the_command(visitor):
    async with visitor.open_tab(locale="de") as tab:
        await run_command(tab, "book_tasting", day="31.02.2027", budget="1.250,50", guests="9")
        form = (await tab.wait_for_frame(lambda frame: "form" in frame))["form"]
        assert form.count('aria-invalid="true"') == 2 and 'value="1.250,50"' in form
        assert not await Turn.objects.aexists()
        await run_command(tab, "book_tasting", day="01.03.2027", budget="1.250,50", guests="３")
        await tab.wait_for_text("Booked 2027-03-01 for 3 at 1250.50.")


async def test_command_failure_shows_a_user_facing_message(
    authenticated_visitor, visitor, override_config
):
    @tool(command=True)
    async def run_slowly():
        await asyncio.sleep(60)

    async with authenticated_visitor.open_tab() as tab:
        await run_command(tab, "get_order_status", number="0")
        await tab.wait_for_text("Nothing was found.")
        await run_command(tab, "book_tasting", day="2027-03-01", budget="1", guests="7")
        await tab.wait_for_text("something went wrong")
        assert "secret" not in tab.html
    async with visitor.open_tab() as tab:
        await run_command(tab, "empty_cart")
        await tab.wait_for_text("The cart is &lt;empty&gt; already.")
        assert "cart:changed" not in str(tab.frames)
        override_config(LIMITS={"TOOL_SECONDS": 0.05})
        handle = site.support.register_tool(run_slowly)
        await run_command(tab, "run_slowly")
        handle.remove()
        await tab.wait_for_text("took too long")


async def test_command_is_refused_during_a_reply_or_staff_takeover(visitor, model, customer):
    gate = model.will_hold("One moment")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hello")
        assert "still replying" in await run_command(tab, "set_theme", mode="dark")
        gate.set()
        await wait_for_idle_sessions()
        await sync_to_async(takeover.take_over_session)(await AgentSession.objects.aget(), customer)
        assert "paused" in await run_command(tab, "set_theme", mode="dark")
    assert await get_activated_commands() == []


async def test_duplicate_command_frame_runs_once(authenticated_visitor):
    async with authenticated_visitor.open_tab() as tab:
        for _ in range(2):
            assert await tab.send_frame("command", id="same", name="empty_cart") is None
    await wait_for_idle_sessions()
    assert await get_activated_commands() == ["empty_cart"]


async def test_command_cancels_the_open_wait(authenticated_visitor, order):
    async with authenticated_visitor.open_tab() as tab:
        await run_command(tab, "cancel_order", id="12345")
        await wait_for_open_turn()
        assert await run_command(tab, "get_order_status", number="12345") is None
        await tab.wait_for_text('<dd dir="auto">open</dd>')


async def test_surface_with_palette_placement_records_no_activation(
    authenticated_visitor, customer
):
    session = await AgentSession.objects.anamed("support", customer)
    root = {"kind": "ChoiceList", "label": "Go", "options": [{"value": "a", "label": "A"}]}
    turn = await sync_to_async(session.present)({"root": root}, "palette")
    async with authenticated_visitor.open_tab() as tab:
        assert await tab.send_answer(turn.number, cancelled=True) is None
    assert await get_activated_commands() == []
