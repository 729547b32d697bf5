"""The states of a case, the inbox and the badge, through the admin."""

import random
from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Permission, User
from django.db import connection
from django.test import Client
from django.urls import include, path
from django.utils import timezone

from dddk_django import AgentSession, signals
from dddk_django.models import Case, CaseNote
from dddk_django.support.escalation import escalate_session
from tests.admin.helpers import create_staff_client, reverse_admin
from tests.support.helpers import create_case, get_case_status, post_action, send_visitor_message

pytestmark = [pytest.mark.django_db, pytest.mark.database]
FOR_STAFF, FOR_CUSTOMER, RESOLVED = Case.Status

other_site = admin.AdminSite(name="other")
other_site.register(User)
urlpatterns = [path("other/", other_site.urls), path("", include("tests.site.urls"))]


@pytest.fixture
def colleague():
    user = User.objects.create_user("colleague", is_staff=True)
    user.user_permissions.add(Permission.objects.get(codename="take_over_agentsession"))
    user.client = Client()
    user.client.force_login(user)
    return user


def get_badge_count(client):
    return client.get(reverse_admin("inbox_status")).json()["count"]


def get_inbox_reasons(client, **params):
    sections = client.get(reverse_admin("inbox"), params).context["sections"]
    return [[case.reason for case in section["cases"]] for section in sections]


def test_case_follows_the_conversation(
    admin_client, admin_user, django_capture_on_commit_callbacks
):
    received = []

    def record_signal(signal, case, session, **kwargs):
        received.append((signal, kwargs.get("user"), kwargs.get("text")))

    for signal in (signals.escalated, signals.staff_replied, signals.case_resolved):
        signal.connect(record_signal)
    with django_capture_on_commit_callbacks(execute=True):
        session = create_case()
        for action, expected_status in [
            ("reply", FOR_CUSTOMER),
            ("message", FOR_STAFF),
            ("resolve", RESOLVED),
            ("message", FOR_STAFF),
            ("hand_back", RESOLVED),
            ("message", RESOLVED),
        ]:
            if action == "message":
                send_visitor_message(session, "And another thing")
            else:
                assert post_action(admin_client, session, action, text="Sorry.") == ""
            assert get_case_status(session) == expected_status
            assert get_badge_count(admin_client) == (expected_status == FOR_STAFF)
    assert Case.objects.get().first_reply_at is not None
    assert received == [
        (signals.escalated, None, None),
        (signals.staff_replied, admin_user, "Sorry."),
        (signals.case_resolved, admin_user, None),
        (signals.escalated, None, None),
        (signals.case_resolved, admin_user, None),
    ]


def test_message_does_not_reopen_a_case_after_the_reopen_period(admin_client):
    post_action(admin_client, session := create_case(), "resolve")
    AgentSession.objects.update(reopenable_until=timezone.now() - timedelta(seconds=1))
    send_visitor_message(session, "Do you sell teapots?")
    assert get_case_status(session) == RESOLVED


def test_inbox_sorts_by_waiting_time_and_filters(admin_client):
    first, second, third = (create_case(visitor=name, reason=name) for name in "abc")
    send_visitor_message(second, "Hello?")  # It keeps its position.
    post_action(admin_client, first, "reply", text="Which mug?")
    assert get_inbox_reasons(admin_client) == [["b", "c"], ["a"]]
    send_visitor_message(first, "The blue one")
    assert get_inbox_reasons(admin_client) == [["b", "c", "a"], []]
    post_action(admin_client, third, "resolve")
    assert get_inbox_reasons(admin_client, tab="mine") == [["a"], []]
    assert get_inbox_reasons(admin_client, tab="unassigned") == [["b"], []]
    assert get_inbox_reasons(admin_client, tab="resolved") == [["c"]]
    assert get_inbox_reasons(admin_client, page="2") == [[], []]


def test_two_staff_cannot_act_unknowingly(admin_client, colleague):
    session = create_case()
    seen = session.last_turn
    assert post_action(colleague.client, session, "reply", text="Mine", seen=seen) == ""
    assert post_action(colleague.client, session, "reply", text="Still mine", seen=seen) == ""
    assert "colleague is handling" in post_action(admin_client, session, "reply", text="No")
    for action in ("take_over", "resolve", "hand_back"):
        assert "has just acted" in post_action(admin_client, session, action, seen=seen)
    post_action(colleague.client, session, "release")
    assert "has just acted" in post_action(admin_client, session, "reply", text="No", seen=seen)
    session.refresh_from_db()
    seen = session.last_turn
    assert post_action(admin_client, session, "reply", text="Now mine", seen=seen) == ""
    send_visitor_message(session, "Wait!")
    assert "has just written" in post_action(admin_client, session, "resolve", seen=seen)
    replies = session.turns.filter(kind="staff").order_by("number")
    assert [turn.text for turn in replies] == ["Mine", "Still mine", "Now mine"]


def test_case_is_assigned_only_to_staff_who_may_reply(admin_client, colleague, customer):
    session = create_case()
    create_staff_client("view_agentsession")
    html = admin_client.get(reverse_admin("transcript_colleagues", session.pk)).text
    assert html.count("<option") == 1 and "colleague" in html
    assert "cannot reply" in post_action(admin_client, session, "assign", assignee=customer.pk)
    assert post_action(admin_client, session, "assign", assignee=colleague.pk) == ""
    assert get_inbox_reasons(colleague.client, tab="mine") == [["Broken mug"], []]


@pytest.mark.parametrize("removal", ["delete", "deactivate"])
def test_case_of_removed_staff_returns_to_the_queue(
    admin_client, colleague, removal, django_capture_on_commit_callbacks
):
    sessions = [create_case(), AgentSession.objects.named("never escalated")]
    for session in sessions:
        post_action(colleague.client, session, "reply", text="On it.")
        post_action(colleague.client, session, "note", text="Kept.")
    with django_capture_on_commit_callbacks(execute=True):
        colleague.is_active = False
        colleague.delete() if removal == "delete" else colleague.save()
    assert get_inbox_reasons(admin_client, tab="unassigned") == [["Broken mug", ""], []]
    assert CaseNote.objects.count() == 2
    assert post_action(admin_client, sessions[1], "resolve") == ""
    assert get_badge_count(admin_client) == 1


def test_deleting_a_customer_together_with_the_assignee_leaves_no_rows(
    admin_client, customer, django_capture_on_commit_callbacks
):
    post_action(admin_client, create_case(customer), "reply", text="On it.")
    with django_capture_on_commit_callbacks(execute=True):
        User.objects.all().delete()
    assert not Case.objects.exists()


def test_transcript_shows_the_case_and_notes_change_no_session(admin_client):
    session = create_case(address="guest@example.com")
    params = {"after": session.last_turn, "version": session.version, "notes": 0}
    poll_url = reverse_admin("transcript_news", session.pk)
    assert admin_client.get(poll_url, params).status_code == 204
    assert post_action(admin_client, session, "note", text="<b>Rude</b> customer") == ""
    assert "&lt;b&gt;Rude" in admin_client.get(poll_url, params).text
    assert AgentSession.objects.get().version == session.version
    html = admin_client.get(reverse_admin("agentsession_change", session.pk)).text
    for text in ("Buy pills", "guest@example.com", 'href="http://testserver/mugs/"', "Rude"):
        assert text in html
    for url in ("javascript:alert(1)", "https://elsewhere.example/"):
        Case.objects.update(page_url=url)
        html = admin_client.get(reverse_admin("agentsession_change", session.pk)).text
        assert url in html and f'href="{url}' not in html


@pytest.mark.urls(__name__)
def test_badge_is_on_every_admin_page_of_permitted_staff(admin_client, admin_user):
    paths = ["/admin/", "/admin/auth/user/", f"/admin/auth/user/{admin_user.pk}/change/"]
    paths += ["/admin/password_change/", reverse_admin("dashboard"), "/other/", "/other/auth/user/"]
    for url in paths:
        html = admin_client.get(url).text
        assert html.count(f'data-status-url="{reverse_admin("inbox_status")}"') == 1, url
    unauthorized_client = create_staff_client("view_user")
    assert "dddk-staff" not in unauthorized_client.get("/admin/auth/user/").text
    assert unauthorized_client.get(reverse_admin("inbox_status")).status_code == 403
    assert "dddk-staff" not in admin_client.get("/admin/auth/user/?_popup=1").text
    assert "dddk-staff" not in Client().get("/admin/login/").text


def test_badge_poll_does_not_extend_the_login(admin_client, settings):
    settings.SESSION_SAVE_EVERY_REQUEST = True
    assert not admin_client.get(reverse_admin("inbox_status")).cookies


@pytest.mark.parametrize("seed", range(3))
def test_migration_restores_the_cases_of_any_log(admin_client, seed):
    """The actions are those of version 0.1.0, and the live transitions are the reference."""
    generator, session = random.Random(seed), create_case()
    for action in generator.choices(
        ["escalate", "message", "reply", "take_over", "hand_back"], k=30
    ):
        if action == "escalate":
            escalate_session(session, f"Reason {generator.random()}")
        elif action == "message":
            send_visitor_message(session, "Hello")
        else:
            post_action(admin_client, session, action, text="Hello")

    def describe_cases():
        return [(c.reason, c.status, bool(c.first_reply_at)) for c in Case.objects.order_by("pk")]

    expected = describe_cases()
    assert all(status == RESOLVED for _reason, status, _has_reply in expected[:-1])
    Case.objects.all().delete()
    migration = import_module("dddk_django.migrations.0011_restore_cases")
    migration.create_cases(apps, SimpleNamespace(connection=connection))
    assert describe_cases() == expected
