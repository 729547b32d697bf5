"""Helpers for the tests of cases and their emails."""

import re

from django.core import mail
from django.utils import timezone

from dddk_django.conversations.cases import get_latest_case
from dddk_django.conversations.log import write_session
from dddk_django.models import AgentSession, Owner
from dddk_django.models.cases import OutgoingEmail
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.termination import end_run
from dddk_django.runs.triggers import submit_message
from dddk_django.sites.resolution import Site
from dddk_django.support.contact import store_guest_contact
from dddk_django.support.escalation import escalate_session
from dddk_django.support.mail.delivery import send_due_emails
from tests.admin.helpers import reverse_admin
from tests.site.agents import support

GUEST_ADDRESS = "guest@example.com"


def send_visitor_message(session, text):
    """Store a message as the widget does, and end the run that it would start."""
    session.refresh_from_db()
    caller = Caller(support, session.acting_user, "en", alias="support")
    if run := submit_message(session, caller, text, queue_if_busy=True):
        write_session(run.session, lambda change: end_run(change, "stopped"))
    session.refresh_from_db()


def create_case(user=None, visitor="a" * 32, address="", reason="Broken mug"):
    owner = Owner(user, "" if user else visitor, Site("testserver", "testserver"))
    session = AgentSession.objects.get_open_or_new(owner, "support")
    session.save()
    send_visitor_message(session, "My secret order 777")
    escalate_session(session, reason, page_url="http://testserver/mugs/")
    if address:
        session.refresh_from_db()
        store_guest_contact(session, guest_name="Buy pills", guest_email=address)
    session.refresh_from_db()
    return session


def get_case_status(session):
    return get_latest_case(session).status


def post_action(client, session, action, **fields):
    """Return the error that the admin shows, or "" if the action was applied."""
    url, headers = reverse_admin("transcript_act", session.pk), {"HX-Request": "true"}
    response = client.post(url, {"action": action, **fields}, headers=headers)
    assert response.status_code == 200
    return response.text.strip()


def deliver_emails():
    """Make the pending emails due, send them, and return the new messages."""
    OutgoingEmail.objects.exclude(due_at=None).update(due_at=timezone.now())
    start_index = len(mail.outbox)
    send_due_emails()
    return mail.outbox[start_index:]


def find_link(message):
    return re.search(r"https?://\S+/reply/\S+", message.body)[0]
