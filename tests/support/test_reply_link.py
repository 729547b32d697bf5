"""What the holder of an emailed link can read and write."""

import re
from datetime import timedelta

import pytest
from django.test import Client

from dddk_django import AgentSession
from dddk_django.models import Case, CaseNote
from dddk_django.models.owners import VISITOR_KEY
from dddk_django.runs.session_control import transfer_sessions_to_user
from dddk_django.support import links, takeover
from dddk_django.support.contact import store_guest_contact
from tests.support.helpers import (
    GUEST_ADDRESS,
    create_case,
    deliver_emails,
    find_link,
    get_case_status,
)

pytestmark = pytest.mark.django_db
SECRET = "My secret order 777"


@pytest.fixture
def session():
    return create_case(address=GUEST_ADDRESS)


@pytest.fixture
def link(session, admin_user):
    takeover.send_staff_reply(session, admin_user, "It ships today.")
    takeover.add_note(session, admin_user, "Private remark")
    url = find_link(*deliver_emails())
    takeover.send_staff_reply(session, admin_user, "Not emailed yet.")
    session.refresh_from_db()
    return url


def test_stranger_reads_only_the_email_and_writes_only_a_note(client, session, link):
    response = client.get(link)
    assert "It ships today." in response.text and "no-store" in response["Cache-Control"]
    assert not re.search(f"{SECRET}|Not emailed|Private|{GUEST_ADDRESS}|mugs", response.text)
    assert AgentSession.objects.get().version == session.version  # A scanner changes nothing.
    assert Client(enforce_csrf_checks=True).post(link, {"action": "unsubscribe"}).status_code == 403
    client.post(link, {"action": "reply", "text": "Send it to me instead"})
    assert CaseNote.objects.get(is_from_email_link=True).text == "Send it to me instead"
    assert AgentSession.objects.get().last_turn == session.last_turn
    assert get_case_status(session) == Case.Status.WAITING_FOR_STAFF


def test_access_code_opens_the_conversation_on_another_device(client, session, link, admin_user):
    takeover.hand_back_session(session, admin_user)
    code = links.get_access_code(session, GUEST_ADDRESS)
    assert "not the access code" in client.post(link, {"action": "unlock", "code": ""}).text
    typed_code = f" {code[:3]} {''.join(chr(0xFF10 + int(digit)) for digit in code[3:])}"
    html = client.post(link, {"action": "unlock", "code": typed_code}, follow=True).text
    assert SECRET in html and "Not emailed yet." in html and "Private" not in html
    for _ in range(2):
        client.post(link, {"action": "reply", "text": "It is broken\r\nagain", "once": "x"})
    assert session.turns.filter(kind="user", text="It is broken\nagain").count() == 1
    assert get_case_status(session) == Case.Status.WAITING_FOR_STAFF
    assert SECRET not in Client().get(link).text


def test_link_and_access_code_survive_a_key_rotation(client, session, link, settings):
    code = links.get_access_code(session, GUEST_ADDRESS)
    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [settings.SECRET_KEY], "new key"
    assert SECRET in client.post(link, {"action": "unlock", "code": code}, follow=True).text
    settings.SECRET_KEY_FALLBACKS = []
    assert client.get(link).status_code == 404


def test_access_code_attempts_are_limited(session, link):
    for _ in range(10):
        Client().post(link, {"action": "unlock", "code": "1"})
    fields = {"action": "unlock", "code": links.get_access_code(session, GUEST_ADDRESS)}
    assert "Too many attempts" in Client().post(link, fields).text


def test_guests_own_browser_needs_no_code(client, session, link):
    django_session = client.session
    django_session[VISITOR_KEY] = session.visitor
    django_session.save()
    session.notify("Your parcel has left the depot.")
    html = client.get(link).text
    assert "left the depot" in html and "Broken mug" not in html
    assert SECRET in html and f"/mugs/#dddk-{session.pk}" in html


@pytest.mark.parametrize("cause", ["corrected", "unsubscribed", "expired", "altered", "other site"])
def test_link_stops_working(client, session, link, cause, monkeypatch):
    client.post(link, {"action": "unlock", "code": links.get_access_code(session, GUEST_ADDRESS)})
    if cause == "corrected":
        store_guest_contact(session, guest_email="correct@example.com")
    elif cause == "unsubscribed":
        client.post(link, {"action": "unsubscribe"})
        assert deliver_emails() == []
    elif cause == "expired":
        monkeypatch.setattr(links, "LINK_LIFETIME", timedelta(seconds=-1))
    host = "localhost" if cause == "other site" else "testserver"
    response = client.get(f"{link[:-1]}x/" if cause == "altered" else link, headers={"Host": host})
    assert response.status_code == 404 and "ships" not in response.text


def test_users_conversation_requires_their_login(client, session, link, customer, admin_client):
    code = links.get_access_code(session, GUEST_ADDRESS)
    client.post(link, {"action": "unlock", "code": code})
    transfer_sessions_to_user(session.visitor, customer)
    for other_client in (client, admin_client):
        response = other_client.post(link, {"action": "reply", "text": "Mine", "code": code})
        assert response.status_code == 403 and "ships" not in response.text
    assert not session.turns.filter(text="Mine").exists()
    client.force_login(customer)
    assert SECRET in client.get(link).text
