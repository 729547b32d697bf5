"""Emails to staff and visitors: their content, their limits and their delivery."""

import threading
from concurrent.futures import ThreadPoolExecutor
from io import StringIO

import pytest
from asgiref.sync import sync_to_async
from django.core import mail
from django.core.mail.backends.locmem import EmailBackend
from django.core.management import call_command
from django.db import connections
from django.utils import timezone

from dddk_django import AgentSession
from dddk_django.conversations.switching import mark_read
from dddk_django.models import Case
from dddk_django.models.cases import OutgoingEmail
from dddk_django.support import takeover
from dddk_django.support.escalation import escalate_session
from dddk_django.support.mail import composers
from dddk_django.support.mail.delivery import send_due_emails
from dddk_django.support.mail.scheduler import scheduler
from tests.admin.helpers import reverse_admin
from tests.client import wait_until
from tests.support.helpers import GUEST_ADDRESS, create_case, deliver_emails, send_visitor_message

pytestmark = pytest.mark.database


@pytest.fixture
def session(db):
    return create_case(address=GUEST_ADDRESS)


def is_mail_thread_alive():
    return any(thread.name == "dddk-mail" for thread in threading.enumerate())


def test_staff_are_emailed_once_for_each_wait(db, settings, admin_user):
    settings.MANAGERS = ["team@example.com"]
    session = create_case(reason="Broken\nBcc: mug")
    escalate_session(session, "Again")
    send_visitor_message(session, "Hello?")
    (message,) = deliver_emails()
    assert message.to == ["team@example.com"] and "Broken" not in message.subject
    assert f"http://testserver{reverse_admin('agentsession_change', session.pk)}" in message.body
    takeover.send_staff_reply(session, admin_user, "Which mug?")
    send_visitor_message(session, "The blue one")
    send_visitor_message(session, "Hello?")
    assert [message.to for message in deliver_emails()] == [[admin_user.email]]
    takeover.send_staff_reply(session, admin_user, "Thanks.")
    send_visitor_message(session, "Bye")
    takeover.send_staff_reply(session, admin_user, "Answered within the delay.")
    assert deliver_emails() == []


def test_unread_replies_are_emailed_together_and_once(session, admin_user, override_config):
    override_config(SUPPORT={"FROM_EMAIL": "help@example.com", "BASE_URL": "https://shop.test/"})
    takeover.send_staff_reply(session, admin_user, "Seen in the chat.")
    session.refresh_from_db()
    mark_read(session, session.last_turn)
    for text in ("Tom & Jerry's <mug>", "It ships today."):
        takeover.send_staff_reply(session, admin_user, text)
    takeover.add_note(session, admin_user, "Private remark")
    assert send_due_emails() == 0
    (message,) = deliver_emails()
    assert (message.to, message.from_email) == ([GUEST_ADDRESS], "help@example.com")
    for text in ("Tom & Jerry's <mug>", "It ships today.", "https://shop.test/dddk/reply/"):
        assert text in message.body
    for text in ("Seen in", "Private", "secret order", "Buy pills", "Broken mug"):
        assert text not in message.subject + message.body
    assert deliver_emails() == []


def test_user_is_emailed_at_the_address_of_the_account(customer, admin_user):
    customer.email = "customer@example.com"
    customer.save()
    takeover.send_staff_reply(create_case(customer), admin_user, "Hello.")
    assert [message.to for message in deliver_emails()] == [["customer@example.com"]]


def test_failed_email_is_retried(session, admin_user, admin_client, monkeypatch, caplog):
    def refuse_connection(backend, messages):
        raise ConnectionRefusedError

    takeover.send_staff_reply(session, admin_user, "It ships today.")
    with monkeypatch.context() as patch:
        patch.setattr(EmailBackend, "send_messages", refuse_connection)
        assert deliver_emails() == []
    assert "Could not send" in caplog.text and OutgoingEmail.objects.get().due_at > timezone.now()
    page = admin_client.get(reverse_admin("agentsession_change", session.pk))
    assert "Not delivered yet" in page.text
    OutgoingEmail.objects.update(due_at=timezone.now())
    for _ in range(2):
        call_command("dddk_maintain", stdout=StringIO())
    assert ["It ships today." in message.body for message in mail.outbox] == [True]


def test_guests_cause_a_limited_number_of_emails(db, settings, admin_user, monkeypatch):
    settings.MANAGERS = ["team@example.com"]
    monkeypatch.setattr(composers, "MAX_STAFF_EMAILS_PER_HOUR", 2)
    monkeypatch.setattr(composers, "MAX_GUEST_EMAILS_PER_DAY", 1)
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)  # One quota period.
    sessions = [create_case(visitor=name, address=GUEST_ADDRESS) for name in "abc"]
    assert [message.to for message in deliver_emails()] == [["team@example.com"]] * 2
    for session in sessions:
        takeover.send_staff_reply(session, admin_user, "Hello.")
    assert [message.to for message in deliver_emails()] == [[GUEST_ADDRESS]]
    assert OutgoingEmail.objects.exclude(due_at=None).count() == 2


def test_concurrent_deliveries_send_once(transactional_db, admin_user):
    takeover.send_staff_reply(create_case(address=GUEST_ADDRESS), admin_user, "Hello.")
    OutgoingEmail.objects.update(due_at=timezone.now())
    barrier = threading.Barrier(4)

    def send_emails(_index):
        barrier.wait()
        try:
            return send_due_emails()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(send_emails, range(4))) == len(mail.outbox) == 1


def test_test_case_gets_its_email_without_a_thread(
    db, admin_user, admin_client, override_config, django_capture_on_commit_callbacks
):
    override_config(SUPPORT={"NOTIFY": ["team@example.com"]})
    with django_capture_on_commit_callbacks(execute=True):
        session = create_case(address=GUEST_ADDRESS)
    assert [message.to for message in mail.outbox] == [["team@example.com"]]
    with django_capture_on_commit_callbacks(execute=True):
        takeover.send_staff_reply(session, admin_user, "Not due yet.")
    admin_client.get(reverse_admin("inbox_status"))
    assert (len(mail.outbox), is_mail_thread_alive()) == (1, False)


def test_flush_after_a_transaction_test_case_ends_the_thread(transactional_db, admin_user):
    takeover.send_staff_reply(create_case(address=GUEST_ADDRESS), admin_user, "Not due yet.")
    assert is_mail_thread_alive()
    call_command("flush", interactive=False)
    assert not is_mail_thread_alive()


async def test_badge_poll_sends_the_email_of_an_exited_process(
    transactional_db, admin_user, admin_client
):
    session = await sync_to_async(create_case)(address=GUEST_ADDRESS)
    await sync_to_async(takeover.send_staff_reply)(session, admin_user, "Hello.")
    scheduler.cancel_deliveries()
    await OutgoingEmail.objects.aupdate(due_at=timezone.now())
    await sync_to_async(admin_client.get)(reverse_admin("inbox_status"))
    await wait_until(OutgoingEmail.objects.exclude(sent_at=None).exists)
    assert len(mail.outbox) == 1


@pytest.mark.parametrize("transport", ["socket", "http"], indirect=True)
async def test_guest_leaves_an_address_while_the_mail_server_hangs(
    visitor, model, admin_user, override_config, monkeypatch
):
    override_config(SUPPORT={"NOTIFY": ["team@example.com"], "EMAIL_DELAY_SECONDS": 0.1})
    entered, released, send_messages = (
        threading.Event(),
        threading.Event(),
        EmailBackend.send_messages,
    )

    def send_when_released(backend, messages):
        entered.set()
        assert released.wait(45)
        return send_messages(backend, messages)

    monkeypatch.setattr(EmailBackend, "send_messages", send_when_released)
    model.will_say("Hello.").will_say("Still here.")
    async with visitor.open_tab() as tab:
        await tab.send_message("My parcel is lost")
        await tab.wait_for_reply("Hello.")
        session = await AgentSession.objects.aget()
        await sync_to_async(escalate_session)(session, "Lost parcel")
        await tab.wait_for_text("Get the reply by email")
        await wait_until(entered.is_set)
        await sync_to_async(takeover.add_note)(session, admin_user, "Private remark")
        for address in ("x", "a@b.test\nBcc: c@d.test", "a@b.test, c@d.test", '"spam"@b.test'):
            await tab.send_frame("contact", session=tab.session, fields={"email": address})
            assert (await Case.objects.aget()).guest_email == ""
        fields = {"name": "Ann", "email": f" {GUEST_ADDRESS} "}
        assert await tab.send_frame("contact", session=tab.session + 1, fields=fields)
        assert await tab.send_frame("contact", session=tab.session, fields=fields) is None
        await tab.send_message("Anyone?")
        await tab.wait_for_reply("Still here.")
    assert "Private" not in f"{tab.frames}{model.requests}"
    assert GUEST_ADDRESS not in str(model.requests)
    released.set()
    await sync_to_async(takeover.send_staff_reply)(session, admin_user, "Found it.")
    await wait_until(lambda: OutgoingEmail.objects.exclude(sent_at=None).count() == 2)
    assert [message.to for message in mail.outbox] == [["team@example.com"], [GUEST_ADDRESS]]
