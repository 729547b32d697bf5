"""The inbox's section, the badge and the emails."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from dddk_django import AgentSession
from dddk_django.models import StaffApproval
from dddk_django.models.owners import VISITOR_KEY
from dddk_django.support.mail import composers
from tests.admin.helpers import create_staff_client, reverse_admin

pytestmark = pytest.mark.database


def get_own_sites(request):
    return ["a.example"]


def log_in(user):
    (client := Client()).force_login(user)
    return client


def post_decision(client, decision="approve", **fields):
    url = reverse_admin("approval_decide", StaffApproval.objects.latest("pk").pk)
    return client.post(url, {"decision": decision, **fields}, follow=True)


def get_badge_count(client):
    return client.get(reverse_admin("inbox_status")).json()["count"]


def test_approver_needs_only_the_tools_permission(request_refund, approver, refunds):
    request_refund("<i>1</i>\namount: 1")
    client = log_in(approver)
    page = client.get(reverse_admin("inbox"))
    assert r"&quot;&lt;i&gt;1&lt;/i&gt;\namount: 1&quot;" in page.text
    assert "Read the conversation" not in page.text
    assert get_badge_count(client) == 1
    poll_url, seen = reverse_admin("approvals"), {"seen": page.context["approvals"]["digest"]}
    assert client.get(poll_url, seen).status_code == 204
    assert post_decision(client, "maybe").status_code == 400
    assert "Refund order: Approved and done" in post_decision(client).text
    assert "already been decided" in post_decision(client).text
    assert "Decided by approver" in client.get(poll_url, seen).text
    assert (len(refunds), get_badge_count(client)) == (1, 0)


def test_approvers_badge_polls_before_the_first_request(request_refund, approver):
    client = log_in(approver)
    assert reverse_admin("inbox_status") in client.get("/admin/").text
    assert get_badge_count(client) == 0
    assert "dddk-staff" not in create_staff_client("add_user").get("/admin/").text


def test_transcript_names_a_deleted_approver(request_refund, approver, admin_client):
    wait = request_refund()
    post_decision(log_in(approver), "decline", reason="<b>Worn</b>")
    approver.delete()
    page = admin_client.get(reverse_admin("agentsession_change", wait.session_id)).text
    assert "Decided by approver" in page
    assert "&lt;b&gt;Worn" in page


def test_staff_who_may_not_decide_get_no_buttons(request_refund, customer, refunds):
    request_refund()
    User.objects.filter(pk=customer.pk).update(is_staff=True, is_superuser=True)
    reader = create_staff_client("take_over_agentsession")
    for client, note in ((reader, "needs the permission"), (log_in(customer), "your own request")):
        page = client.get(reverse_admin("inbox")).text
        assert note in page
        assert 'value="approve"' not in page
        assert (post_decision(client).status_code, get_badge_count(client)) == (403, 0)
    assert create_staff_client("add_user").get(reverse_admin("inbox")).status_code == 403
    assert refunds == []


def test_staff_cannot_approve_their_browsers_guest_request(request_refund, admin_client):
    request_refund(user=None)
    AgentSession.objects.update(visitor="same-browser")
    (session := admin_client.session)[VISITOR_KEY] = "same-browser"
    session.save()
    assert post_decision(admin_client).status_code == 403


def test_requests_of_other_sites_are_hidden(request_refund, admin_client, override_config):
    override_config(ADMIN_SITES=f"{__name__}.get_own_sites")
    for site in ("a.example", "b.example"):
        AgentSession.objects.filter(pk=request_refund(f"no-{site}").session_id).update(site=site)
    page = admin_client.get(reverse_admin("inbox")).text
    assert ("no-a.example" in page, "no-b.example" in page) == (True, False)
    assert (post_decision(admin_client).status_code, get_badge_count(admin_client)) == (404, 1)


def test_emails_report_the_request_and_its_outcome(
    request_refund, approver, customer, override_config
):
    override_config(SUPPORT={"NOTIFY": ["team@example.com"]})
    User.objects.filter(pk=customer.pk).update(email="customer@example.com")
    wait = request_refund()
    compose_request = composers.COMPOSERS["staff_approval"]
    message = compose_request(wait.session, [wait.number])
    assert (message.to, reverse_admin("inbox") in message.body) == (["team@example.com"], True)
    assert "Refund order (Number: 12345, Amount: 20)" in message.body
    wait.decline(approver, "Worn")
    assert compose_request(wait.session, [wait.number]) is None
    message = composers.compose_unread_reply(AgentSession.objects.get(), [wait.number + 1])
    assert "Declined by our team: Refund order" in message.body
