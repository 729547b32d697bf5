import csv
import json
import re
from datetime import UTC, datetime, timedelta
from html import unescape
from io import StringIO

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from dddk_django.admin.dashboard import export, views
from dddk_django.analytics import aggregation
from dddk_django.analytics.recording import track
from dddk_django.models import Intent, IntentEvent
from dddk_django.quotas import charge_tokens
from dddk_django.testing import Conversation
from tests.admin.helpers import (
    create_staff_client,
    load_dashboard,
    load_sessions,
    load_tiles,
    record_question,
    reverse_admin,
)
from tests.site.agents import support

pytestmark = pytest.mark.database


def test_dashboard_and_index_link_require_event_permission(db, client):
    event_viewer, session_viewer = (
        create_staff_client("view_intentevent"),
        create_staff_client("view_agentsession"),
    )
    link = f'href="{reverse_admin("dashboard")}"'
    assert link in event_viewer.get(reverse("admin:index")).text
    assert link not in session_viewer.get(reverse("admin:index")).text
    for path in (reverse_admin("dashboard"), reverse_admin("export", "csv")):
        assert [
            requester.get(path).status_code for requester in (event_viewer, session_viewer, client)
        ] == [200, 403, 302]


def test_choices_and_surfaces_from_runs_are_counted_equally(model, products, admin_client):
    options = [{"sku": "g1"}, {"sku": "g2"}]
    root = {"kind": "OptionGroup", "bind": "pick", "label": "Which?", "options": options}
    model.will_call("present_surface", surface={"root": root}).will_say("Good.")
    model.will_call("ask_user_choice", question="Wrap it?", options=["Yes", "No"]).will_say("OK.")
    conversation = Conversation(support)
    for message, option in [("A gift", "g2"), ("More", "No")]:
        conversation.say(message)
        conversation.pick(option)
    tiles, context = load_dashboard(admin_client)
    assert {
        question["text"]: [
            (option["label"], option["picked"], option["shown"]) for option in question["options"]
        ]
        for question in context["answers"]["questions"]
    } == {
        "Which?": [("Burr grinder", "1", "1"), ("Pour-over kit", "0", "1")],
        "Wrap it?": [("No", "1", "1"), ("Yes", "0", "1")],
    }
    assert (tiles["Conversations"].value, tiles["Model calls"].value) == ("1", "4")


def test_each_rate_links_to_its_sessions(admin_client):
    picked = record_question(latency_ms=1_000)
    typed = record_question(answer="g1", via="text", latency_ms=3_000)
    dismissed = record_question(answer="")
    expired = record_question(answer="", via="")
    unanswered = record_question(via=None)
    tiles, context = load_dashboard(admin_client)

    def load_session_set(link):
        return set(load_sessions(admin_client, link))

    assert {
        name: (tiles[name].value, load_session_set(tiles[name].url)) for name in list(tiles)[:4]
    } == {
        "Answers": ("4", {picked, typed, dismissed, expired}),
        "Picked": ("40.0%", {picked, typed}),
        "Dismissed": ("20.0%", {dismissed}),
        "Unanswered": ("40.0%", {expired, unanswered}),
    }
    assert tiles["Time to answer"].value == "2.0 s"
    (question,) = context["answers"]["questions"]
    assert [load_session_set(option["url"]) for option in question["options"]] == [
        {typed},
        {picked},
    ]
    assert len(load_session_set(question["shown_url"])) == 5
    for session in (typed, dismissed):
        session.turns.create(number=1, kind="user", text="Hello")
    assert load_session_set(tiles["Picked"].url + "&q=hello") == {typed}


def test_topic_links_are_escaped_and_list_their_sessions(admin_client):
    session = record_question(agent="support")
    for kind in (
        Intent.TOOL_FAILED,
        Intent.RUN_STOPPED,
        Intent.CONFIRMED,
        Intent.PALETTE,
        "custom",
    ):
        track(kind, session=session, question="<b>name", answer="<b>why")
    track(Intent.LLM_CALL, session=session, model="<b>model", cost="0.25")
    html = admin_client.get(reverse_admin("dashboard"), {"days": 1}).text
    assert not re.search("<b>(name|why|model)", html)
    assert all(text in html for text in ("Top palette commands", "Your own events", "0.25"))
    links = re.findall(r'href="([^"]*figure=-?\d[^"]*)"[^<]*(?:<[^/a][^>]*>\s*)*&lt;b&gt;', html)
    links += re.findall(r'&lt;b&gt;model</th><td><a [^>]*href="([^"]*)"', html)
    assert len(links) == 5
    for link in links:
        assert load_sessions(admin_client, unescape(link)) == [session]


def test_new_event_appears_immediately_and_default_period_is_30_days(admin_client):
    for days in (29, 30):
        record_question(created_at=timezone.now() - timedelta(days=days))
    assert load_tiles(admin_client)["Answers"].value == "1"
    record_question(agent="billing")
    assert load_tiles(admin_client)["Answers"].value == "2"
    assert load_tiles(admin_client)["Answers"].trend == "↑ 100.0%"
    assert load_tiles(admin_client, agent="billing")["Answers"].value == "1"
    for days in (31, 365, 3_660):
        tiles, context = load_dashboard(admin_client, days=days)
        assert tiles["Answers"].value == "3"
        assert sum(sum(series.values) for series in context["answers"]["chart"]["series"]) == 3


def test_days_follow_active_time_zone(admin_client):
    record_question(created_at=datetime(2026, 5, 1, 18, 15, tzinfo=UTC))
    for zone, count in [("Asia/Kathmandu", "1"), ("Asia/Kolkata", "0")]:
        with timezone.override(zone):
            assert (
                load_tiles(admin_client, start="2026-05-02", end="2026-05-02")["Answers"].value
                == count
            )


def test_dashboard_and_export_work_without_use_tz(settings, admin_client):
    settings.USE_TZ = False
    session = record_question()
    tiles = load_tiles(admin_client)
    assert load_sessions(admin_client, tiles["Answers"].url) == [session]
    assert b"g2" in admin_client.get(reverse_admin("export", "csv")).getvalue()


def test_dashboard_queries_only_unaggregated_events(admin_client):
    record_question()
    load_dashboard(admin_client)
    with CaptureQueriesContext(connection) as queries:
        load_dashboard(admin_client)
    (sql,) = [query["sql"] for query in queries if "dddk_django_intentevent" in query["sql"]]
    assert f"{connection.ops.quote_name('tallied')} = 0" in sql


def test_metrics_are_hidden_until_backlog_is_aggregated(admin_client, monkeypatch):
    monkeypatch.setattr(aggregation, "BATCH_SIZE", 4)
    monkeypatch.setattr(views, "AGGREGATION_TIMEOUT_SECONDS", 0)
    for _ in range(3):
        record_question()
    first_html = admin_client.get(reverse_admin("dashboard")).text
    assert "still being counted" in first_html and "Which gift?" not in first_html
    assert admin_client.get(reverse_admin("dashboard")).context["answers"]["tiles"][0].value == "3"


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"start": "soon"}, "From: Enter a valid date."),
        ({"start": "2026-02-02", "end": "2026-02-01"}, "The first day is after the last day."),
        ({"end": "9999-12-31"}, "between the years"),
        ({"start": "1991-01-01"}, "ten years or less"),
        ({"days": "0"}, "Days: "),
        ({"agent": "a\x00"}, "Agent: "),
    ],
)
def test_invalid_filter_reports_error(admin_client, params, message):
    assert message in admin_client.get(reverse_admin("dashboard"), params).text
    response = admin_client.get(reverse_admin("export", "csv"), params)
    assert response.status_code == 400 and message in response.text


def test_localized_numbers_stay_out_of_svg_attributes(admin_client, settings):
    settings.USE_THOUSAND_SEPARATOR = True
    for answer in ("g2", "", ""):
        record_question(answer=answer)
    html = admin_client.get(reverse_admin("dashboard"), headers={"accept-language": "de"}).text
    assert "33,3\u00a0%" in html
    assert not re.search(r'\b(x|y|width|height)="[^"]*,', html)


def test_dashboard_shows_anonymous_budget_and_sample_data_notice(override_config, admin_client):
    override_config(LIMITS={"ANONYMOUS_TOKENS_PER_DAY": 4_000})
    charge_tokens("visitor:guest", 1_000)
    record_question(agent="sample-data")
    html = admin_client.get(reverse_admin("dashboard")).text
    assert "1,000 of 4,000" in html and "Sample data." in html
    assert (
        "Sample data."
        not in admin_client.get(reverse_admin("dashboard"), {"agent": "support"}).text
    )


def test_exports_contain_each_event_once_and_escape_formulas(admin_client, monkeypatch):
    monkeypatch.setattr(export, "PAGE_SIZE", 2)
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "＝1", "\r=1"]
    texts, now = [*formulas, 'Ça va, "你好"\n=1'], timezone.now()
    IntentEvent.objects.bulk_create(
        IntentEvent(kind="k", answer=text, created_at=now) for text in texts
    )
    IntentEvent.objects.create(kind="old", created_at=now - timedelta(days=40))

    def download_export(format):
        return admin_client.get(reverse_admin("export", format)).getvalue().decode("utf-8-sig")

    rows = csv.DictReader(StringIO(download_export("csv"), newline=""))
    assert [row["answer"] for row in rows] == [*(f"'{text}" for text in formulas), texts[-1]]
    assert [json.loads(line)["answer"] for line in download_export("jsonl").splitlines()] == texts
