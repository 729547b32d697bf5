"""A request from the widget, decided in the admin, on both transports."""

import threading

import pytest
from asgiref.sync import sync_to_async
from django.test import Client
from django.utils import translation

from dddk_django import AgentSession, present_form, tool
from dddk_django.concurrency.executors import get_atomic_connections
from dddk_django.errors import TokenBudgetExceeded
from dddk_django.models import StaffApproval
from tests.admin.helpers import reverse_admin
from tests.client import wait_until
from tests.host import middleware
from tests.site.agents import CallbackForm, book_callback
from tests.staff_approvals.conftest import PERMISSION

pytestmark = pytest.mark.database
both_transports = pytest.mark.parametrize("transport", ["socket", "http"], indirect=True)


@pytest.fixture
def host_middleware(settings):
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, f"{middleware.__name__}.tenant_middleware"]
    yield middleware.state
    middleware.state.clear()


@pytest.fixture
def post_decision(live_url, approver):
    client = Client(headers={"X-Tenant": "approver"})
    client.force_login(approver)

    @sync_to_async
    def post_form(decision="approve", **fields):
        url = reverse_admin("approval_decide", StaffApproval.objects.latest("pk").pk)
        assert client.post(url, {"decision": decision, **fields}).status_code == 302

    return post_form


async def wait_for_request(tab):
    await tab.wait_for_reply("Sent to our team for approval")
    return await StaffApproval.objects.alatest("pk")


@both_transports
async def test_customer_cannot_answer_and_is_told_the_outcome(
    authenticated_visitor, model, set_tools, build_refund_tool, refunds, post_decision
):
    set_tools(build_refund_tool(command=True))
    model.will_say("Our team decides.")
    async with authenticated_visitor.open_tab() as tab:
        fields = {"number": ["<b>1</b>"], "amount": ["20"]}
        assert not await tab.send_frame("command", name="refund_order", fields=fields)
        approval = await wait_for_request(tab)
        for answer in ({"value": "approve"}, {"cancelled": True}):
            assert await tab.send_answer(approval.turn_number, **answer)
        await tab.send_message("approve")
        await tab.wait_for_reply("Our team decides.")
        assert refunds == []
        gate = model.will_hold("It is", " on its way.")
        await post_decision()  # It returns while the model call is blocked.
        await tab.wait_for_text("Approved by our team, and done")
        gate.set()
        await tab.wait_for_reply("on its way.")
    assert [user for user, *_ in refunds] == ["customer"]
    assert not any(text in tab.html for text in ("<b>1</b>", "approver", "Refunded", "Not done"))


async def test_tool_gets_nothing_from_the_approvers_request(
    host_middleware, authenticated_visitor, model, set_tools, post_decision, settings, monkeypatch
):
    seen, release_tool = [], threading.Event()

    def refund_order(ctx):
        request = ctx.request
        seen.append((str(request.user), request.get_host(), middleware.thread_state.tenant))
        seen.append((translation.get_language(), get_atomic_connections()))
        assert release_tool.wait(30)

    monkeypatch.setattr("dddk_django.admin.staff_approvals.RESULT_TIMEOUT_SECONDS", 0)
    monkeypatch.setitem(settings.DATABASES["default"], "ATOMIC_REQUESTS", True)
    set_tools(tool(refund_order, staff_approval=PERMISSION))
    model.will_call("refund_order")
    async with authenticated_visitor.open_tab(locale="de") as tab:
        await tab.send_message("Refund me")
        await wait_until(StaffApproval.objects.exists)
    await sync_to_async(authenticated_visitor.client.logout)()
    await post_decision()
    release_tool.set()
    await wait_until(StaffApproval.objects.filter(status="succeeded").exists)
    host = authenticated_visitor.url.removeprefix("http://")
    assert seen == [("customer", host, "default"), ("de", [])]


@pytest.mark.parametrize(
    ("transport", "later_turn_count"), [("socket", 0), ("http", 61)], indirect=["transport"]
)
async def test_call_that_middleware_rejects_runs_on_the_customers_return(
    host_middleware,
    authenticated_visitor,
    model,
    set_tools,
    build_refund_tool,
    refunds,
    approver,
    later_turn_count,
):
    set_tools(build_refund_tool())
    model.will_call("refund_order", number="1")
    async with authenticated_visitor.open_tab() as tab:
        await tab.send_message("Refund me")
        wait = await sync_to_async((await wait_for_request(tab)).load_wait)()
    host_middleware["status"] = 401
    assert "when you next open this chat" in await wait.aapprove(approver)
    assert refunds == []
    del host_middleware["status"]
    session = await AgentSession.objects.aget()
    for _ in range(later_turn_count):
        await sync_to_async(session.notify)("Still in transit.")
    async with authenticated_visitor.open_tab() as tab:
        await tab.wait_for_text("Approved by our team, and done")
    assert (len(refunds), (await StaffApproval.objects.aget()).approver_name) == (1, "approver")


async def test_form_of_a_guest_runs_in_its_language_with_the_budget_used_up(
    visitor, model, set_tools, post_decision, monkeypatch
):
    def exceed_budget(owner):
        raise TokenBudgetExceeded

    set_tools(present_form(CallbackForm, book_callback, staff_approval=PERMISSION))
    model.will_call("callback_form")
    async with visitor.open_tab(locale="de") as tab:
        await tab.send_message("Call me")
        turn = (await tab.wait_for_frame(lambda frame: frame.get("open")))["open"][0]
        assert not await tab.send_answer(turn, fields={"phone": ["1"], "day": ["04.05.2027"]})
        await wait_until(AgentSession.objects.filter(lease="", staff_approvals__gt=0).exists)
        monkeypatch.setattr("dddk_django.runs.model_steps.check_token_budget", exceed_budget)
        await post_decision()
        await tab.wait_for_text("approval_succeeded")
        session = await wait_until(AgentSession.objects.filter(lease="").first)
    assert (await StaffApproval.objects.aget()).outcome == "Booked for 2027-05-04."
    assert not await session.turns.filter(data__code__endswith="budget").aexists()


async def test_request_outlasts_a_sign_in_and_a_new_conversation(
    visitor, customer, model, set_tools, build_refund_tool, refunds, post_decision
):
    set_tools(build_refund_tool())
    model.will_call("refund_order", number="1").will_say("Hello.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Refund me")
        approval = await wait_for_request(tab)
    await sync_to_async(visitor.client.force_login)(customer)
    async with visitor.open_tab() as tab:
        assert not await tab.send_frame("new", session=approval.session_id)
        await tab.send_message("Hi")
        await tab.wait_for_reply("Hello.")
        await post_decision()
        session = await AgentSession.objects.aget(pk=approval.session_id)
        assert (session.has_unread, session.is_current) == (True, False)
        assert not await tab.send_frame("select", session=session.pk)
        await tab.wait_for_text("Approved by our team, and done")
    assert [user for user, *_ in refunds] == ["customer"]
