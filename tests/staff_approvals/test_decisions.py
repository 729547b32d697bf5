"""Who can decide a request, and how often its tool runs."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import pytest
from django.contrib.auth.models import AnonymousUser, Permission, User
from django.core.exceptions import PermissionDenied
from django.core.management import call_command
from django.db import connections, transaction
from django.utils import timezone

from dddk_django import (
    AgentSession,
    DddkError,
    InvalidAnswer,
    Surface,
    TaskAgent,
    ToolError,
    Wait,
    WebAgent,
    export_user_data,
    tool,
)
from dddk_django.models import StaffApproval, Turn
from dddk_django.runs import staff_calls
from dddk_django.support import takeover
from tests.site.agents import support
from tests.staff_approvals.conftest import PERMISSION, capture_wait, create_approver

pytestmark = pytest.mark.database
REFUND = ("customer", "12345", Decimal(20))
DESCRIPTION = "Refund order (Number: 12345, Amount: 20)"


@tool(staff_approval=PERMISSION)
def close_account(ctx):
    return f"Closed the account of {ctx.user}."


def get_status():
    return StaffApproval.objects.get().status


def get_notices():
    turns = Turn.objects.filter(kind="notice").order_by("pk")
    return [turn.notice for turn in turns if turn.notice]


def test_approval_runs_the_tool_once_as_the_customer(request_refund, approver, refunds, model):
    wait = request_refund()
    assert (wait.type, wait.tool, wait.expires_at) == ("staff_approval", "refund_order", None)
    assert (wait.arguments, refunds) == ({"number": "12345", "amount": "20"}, [])
    model.will_say("It is on its way.")
    assert Wait.objects.get().approve(approver) == "It is on its way."
    assert "Refunded 20." in model.requests[-1].messages[-1].text
    assert not model.requests[-1].allows_calls
    for decide in (wait.approve, wait.decline):
        with pytest.raises(InvalidAnswer, match="already been decided"):
            decide(approver)
    assert refunds == [REFUND]
    approver_id = approver.pk
    approver.delete()
    row = StaffApproval.objects.get()
    assert (row.approver_id, row.approver_name) == (str(approver_id), "approver")
    assert get_notices() == [f"Approved by our team, and done: {DESCRIPTION}"]


def test_customer_is_told_the_reason_while_the_model_is_down(request_refund, approver, refunds):
    wait = request_refund()
    with pytest.raises(InvalidAnswer, match="at most 1000"):
        wait.decline(approver, "x" * 1001)
    expected = f"Declined by our team: {DESCRIPTION} — Worn 100%"
    assert wait.decline(approver, reason=" Worn 100% ") == expected
    assert (get_notices(), refunds, AgentSession.objects.get().lease) == ([expected], [], "")


def test_only_other_active_staff_with_the_permission_decide(request_refund, customer, refunds):
    User.objects.filter(pk=customer.pk).update(is_staff=True, is_superuser=True)
    wait, deactivated, not_staff = request_refund(), create_approver("a"), create_approver("b")
    User.objects.filter(pk=deactivated.pk).update(is_active=False)
    User.objects.filter(pk=not_staff.pk).update(is_staff=False)
    unpermitted = create_approver("c", "take_over_agentsession")
    for user in (customer, deactivated, not_staff, unpermitted, AnonymousUser(), None):
        for decide in (wait.approve, wait.decline):
            with pytest.raises(PermissionDenied):
                decide(user)
    for options in ({"value": True}, {"value": "approve"}, {"cancelled": True}):
        with pytest.raises(InvalidAnswer, match=r"wait\.approve"):
            support.resume(wait, **options)
    assert (get_status(), refunds) == ("waiting", [])


@pytest.mark.parametrize("change", ["removed", "replaced", "restricted", "deactivated", "deleted"])
def test_call_that_can_no_longer_run_is_refused(
    request_refund, approver, refunds, set_tools, build_refund_tool, customer, change
):
    wait = request_refund()
    {
        "removed": set_tools,
        "replaced": lambda: set_tools(tool(lambda number, amount: "", name="refund_order")),
        "restricted": lambda: set_tools(build_refund_tool(permission="auth.add_user")),
        "deactivated": lambda: User.objects.filter(pk=customer.pk).update(is_active=False),
        "deleted": customer.delete,
    }[change]()
    with pytest.raises(InvalidAnswer):
        wait.approve(approver)
    assert refunds == []
    if change != "deleted":
        assert wait.decline(approver).startswith("Declined")


def test_changed_permission_applies_to_waiting_requests(
    request_refund, approver, refunds, set_tools, build_refund_tool
):
    wait = request_refund()
    set_tools(build_refund_tool(staff_approval="auth.add_user"))
    with pytest.raises(PermissionDenied):
        wait.approve(approver)
    approver.user_permissions.add(Permission.objects.get(codename="add_user"))
    wait.approve(approver)
    assert refunds == [REFUND]


def test_changed_default_does_not_change_the_approved_arguments(db, model, approver, set_tools):
    amounts = []

    def build_tool(default):
        def give_credit(amount: int = default):
            amounts.append(amount)

        return tool(give_credit, staff_approval=PERMISSION)

    set_tools(build_tool(5))
    model.will_call("give_credit")
    wait = capture_wait(support.ask, "Credit")
    set_tools(build_tool(500))
    wait.approve(approver)
    assert amounts == [5]


def test_failure_reaches_the_model_and_not_the_customer(db, model, approver):
    def refund_order():
        raise ToolError("The card has expired.")

    model.will_call("refund_order")
    agent = TaskAgent(system_prompt="", tools=[tool(refund_order, staff_approval=PERMISSION)])
    reply = capture_wait(agent.ask, "Refund me").approve(approver)
    assert reply == "Approved by our team, but it could not be carried out: Refund order"
    assert "The card has expired." in model.requests[-1].messages[-1].text
    assert get_status() == "failed"


def test_other_process_imports_the_tool_of_an_unlisted_agent(model, approver, customer):
    model.will_call("close_account")
    capture_wait(TaskAgent(system_prompt="", tools=[close_account]).ask, "Bye", user=customer)
    staff_calls._unlisted_agents.clear()
    Wait.objects.get().approve(approver)
    assert StaffApproval.objects.get().outcome == "Closed the account of customer."


def test_approval_during_a_takeover_calls_no_model(request_refund, approver, refunds, model):
    wait = request_refund()
    takeover.take_over_session(wait.session, approver)
    assert wait.approve(approver).startswith("Approved by our team, and done")
    assert (refunds, len(model.requests)) == ([REFUND], 1)


def test_concurrent_approvals_run_the_tool_once(
    transactional_db, request_refund, approver, refunds, set_tools, build_refund_tool
):
    wait, barrier = request_refund(), threading.Barrier(2)
    with transaction.atomic(), pytest.raises(DddkError, match="inside a transaction"):
        wait.approve(approver)
    passes = iter([barrier.wait] * 2)

    def get_permission():
        next(passes, lambda timeout: None)(20)  # Both approvers have read the status.
        return PERMISSION

    def approve_request(user):
        try:
            return wait.approve(user)[:8]
        except InvalidAnswer:
            return "Conflict"
        finally:
            connections.close_all()

    set_tools(build_refund_tool(staff_approval=get_permission))
    with ThreadPoolExecutor(2) as pool:
        results = sorted(pool.map(approve_request, [approver, create_approver("second")]))
    assert (results, refunds) == (["Approved", "Conflict"], [REFUND])


def test_call_of_a_dead_process_is_reported_and_never_repeated(db, model, approver):
    calls = []

    def refund_order():
        calls.append(1)
        raise SystemExit

    model.will_call("refund_order")
    agent = TaskAgent(system_prompt="", tools=[tool(refund_order, staff_approval=PERMISSION)])
    wait = capture_wait(agent.ask, "Refund me")
    with pytest.raises(SystemExit):
        wait.approve(approver)
    call_command("dddk_maintain", verbosity=0)
    assert get_status() == "running"
    StaffApproval.objects.update(status_changed_at=timezone.now() - timedelta(hours=1))
    call_command("dddk_maintain", verbosity=0)
    with pytest.raises(InvalidAnswer):
        wait.approve(approver)
    assert (get_status(), calls) == ("unknown", [1])
    assert "could not confirm" in get_notices()[0]


def test_retention_keeps_a_session_until_its_request_is_decided(
    request_refund, approver, override_config
):
    override_config(RETENTION_DAYS=30)
    request_refund("1").decline(approver)
    wait = request_refund("2")
    AgentSession.objects.update(updated_at=timezone.now() - timedelta(days=40))
    call_command("dddk_maintain", verbosity=0)
    assert AgentSession.objects.get().pk == wait.session_id
    assert wait.approve(approver).startswith("Approved by our team, and done")


def test_result_that_cannot_be_shown_is_not_a_failure(db, model, approver):
    def refund_order():
        return Surface({"type": "NoSuchPiece"})

    model.will_call("refund_order")
    agent = TaskAgent(system_prompt="", tools=[tool(refund_order, staff_approval=PERMISSION)])
    capture_wait(agent.ask, "Refund me").approve(approver)
    assert (get_status(), StaffApproval.objects.get().outcome) == ("succeeded", "Done.")


def test_follow_up_of_a_web_agent_runs_no_tool(db, model, approver, build_refund_tool, refunds):
    model.will_call("refund_order", number="1")
    wait = capture_wait(WebAgent(tools=[build_refund_tool()]).ask, "Refund me")
    model.will_call("refund_order", number="1").will_say("It is refunded.")
    assert wait.approve(approver) == "It is refunded."
    assert (len(refunds), get_status()) == (1, "succeeded")


def test_transcript_and_export_omit_the_approvers_username(request_refund, customer):
    wait, manager = request_refund(), create_approver("secret-name")
    wait.approve(manager)
    transcript, export = wait.session.get_transcript(), export_user_data(customer)
    assert [entry["text"] for entry in transcript][-1].startswith("Approved by our team, and done")
    assert export["conversations"][0]["staff_approvals"][0]["status"] == "succeeded"
    assert "secret-name" not in f"{transcript}{export}"
    assert export_user_data(manager)["references"][0]["field"] == "approver"
