"""The stored rows survive the migrations, and the admin reads them."""

import re
from html import unescape

import pytest
from django.apps import apps
from django.core.management import call_command
from django.urls import reverse
from django.utils.html import strip_tags

from dddk_django.models import AgentSession, Case, Notice, Turn, Wait
from tests.upgrade.database import FIXTURE_DIRECTORY, get_models_by_table, read_fixture, select_rows
from tests.upgrade.transcripts import ADMIN_ONLY_TEXT, TRANSCRIPT_TEXT, assert_text_in_order
from tests.upgrade.widget import create_http_client

pytestmark = pytest.mark.database


@pytest.fixture
def staff_client(upgraded_database):
    return create_http_client("staff")


def test_migrations_preserve_every_row_and_value(upgraded_database):
    models = get_models_by_table(apps)
    tables = [path.stem for path in FIXTURE_DIRECTORY.glob("dddk_django_*.json")]
    assert len(tables) == 9
    for table in tables:
        expected_rows = read_fixture(table)
        assert select_rows(models[table], expected_rows[0].keys()) == expected_rows


def test_fixture_has_every_turn_kind_notice_and_wait_type(upgraded_database):
    assert {turn.kind for turn in Turn.objects.all()} == {
        *("user", "queued", "assistant", "tool", "started", "wait"),
        *("surface", "answer", "notice", "staff", "feedback"),
    }
    notices = {Notice(turn.data["code"]) for turn in Turn.objects.filter(kind="notice")}
    assert notices == {"stopped", "failed", "interrupted", "escalated", "joined", "left"}
    open_waits = [wait for wait in Wait.objects.all() if wait.session.waiting_on == wait.number]
    wait_types = {wait.data.get("read_as", wait.type) for wait in open_waits}
    assert wait_types == {"surface", "choice", "approval", "form", "page", "reply"}


def test_escalations_and_takeovers_become_cases(staff_client):
    cases = {case.session.name: case for case in Case.objects.all()}
    assert {name: (case.reason, case.summary, case.status) for name, case in cases.items()} == {
        "staff": ("Damaged parcel", "My parcel is damaged", "resolved"),
        "taken_over": ("Refund request", "I want a refund", "waiting_for_staff"),
    }
    assert cases["staff"].first_reply_at == Turn.objects.get(kind="staff").created_at
    assert cases["staff"].opened_at < cases["staff"].first_reply_at
    assert cases["taken_over"].session.staff is not None
    inbox = staff_client.get(reverse("admin:dddk_django_inbox")).text
    assert "Refund request" in inbox and "Damaged parcel" not in inbox


def test_admin_renders_every_transcript(staff_client):
    sessions = AgentSession.objects.all()
    assert {session.name for session in sessions} == TRANSCRIPT_TEXT.keys()
    for session in sessions:
        url = reverse("admin:dddk_django_agentsession_change", args=[session.pk])
        html = staff_client.get(url).text
        assert_text_in_order(html, TRANSCRIPT_TEXT[session.name])
        assert_text_in_order(html, ADMIN_ONLY_TEXT.get(session.name, []))


def test_dashboard_adds_new_events_to_stored_rollups(staff_client):
    def get_dashboard():
        period = {"start": "2025-03-03", "end": "2025-03-04"}
        return staff_client.get(reverse("admin:dddk_django_dashboard"), period).text

    def extract_words(html):
        return unescape(strip_tags(html)).split()

    html = get_dashboard()
    tiles = dict(re.findall(r'dddk-label">([^<]+)</span>\s*<span[^>]*><strong>([^<]+)', html))
    expected_tiles = {
        "Answers": "7",
        "Picked": "33.3%",
        "Dismissed": "16.7%",
        "Conversations": "20",
        "Rated helpful": "50.0%",
        "Asked for a person": "2",
        "Resolved without staff": "90.0%",
        "Replies to review": "1",
        "Tool failures": "2",
        "Spend": "0.99",
        "Model calls": "41",
        "Tokens": "6,710",
    }
    assert {label: tiles[label] for label in expected_tiles} == expected_tiles
    # SQLite rounds both times to milliseconds before it subtracts them.
    assert tiles["Time to first staff reply"] in ("220 ms", "221 ms")
    assert_text_in_order(html, ["Which gift?", "Kettle"])

    # The stored rollups have no totals by option, so they are rebuilt.
    options = ["Kettle kettle 5 2 40.0%", "Standard 4 1 25.0%", "Grinder grinder 5 0 0.0%"]
    assert " ".join(options) in " ".join(extract_words(html))

    # A change to the topic keys would split a question into a stored row and a new row.
    call_command("dddk_maintain", recount=True, verbosity=0)
    assert extract_words(get_dashboard()) == extract_words(html)


def test_admin_search_finds_indexed_and_unindexed_turns(staff_client):
    def search_sessions(query):
        url = reverse("admin:dddk_django_agentsession_changelist")
        results = staff_client.get(url, {"q": query}).context["cl"].result_list
        return {session.name for session in results}

    (index_row,) = read_fixture("dddk_django_lexicon")
    assert "teapot" in index_row["words"]
    assert "replacement" not in index_row["words"]
    assert search_sessions("teapot") == {"closed"}
    assert search_sessions("CAFE 注文") == {"tools"}
    assert search_sessions("balanc") == {"tools"}
    assert search_sessions("replacement") == {"staff"}
    assert len(search_sessions("Express")) >= 3  # An option that was shown, but never picked.
    assert search_sessions("bicycle") == set()


def test_typed_data_declares_and_round_trips_every_stored_key(upgraded_database):
    turns = list(Turn.objects.all())
    assert len(turns) > 100
    for turn in turns:
        assert turn.typed_data.model_extra == {}
        dumped_data = turn.typed_data.model_dump(mode="json", by_alias=True, exclude_unset=True)
        assert dumped_data == turn.data
