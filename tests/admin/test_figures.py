"""Every figure on the dashboard opens a list whose total and number of rows equal it."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from html import unescape
from random import Random
from zoneinfo import ZoneInfo

import pytest
from django.contrib import admin
from django.test import RequestFactory
from django.urls import resolve
from django.utils import timezone, translation
from django.utils.html import strip_tags
from django.utils.translation import gettext

from dddk_django.analytics import aggregation, drilldown
from dddk_django.conversations.retention import apply_retention
from dddk_django.models import AgentSession, Case, Intent, IntentEvent
from dddk_django.testing import Conversation
from tests.admin.helpers import load_dashboard, load_tiles, record_question, reverse_admin
from tests.site.agents import support
from tests.site.models import Product

pytestmark = pytest.mark.database
PRODUCTS = [("g1", "Kit"), ("g2", "Mühle"), ("1", "Kettle"), ("1", "Order 1")]
FIGURE_LINK = re.compile(r'<a [^>]*href="([^"]*figure=[^"]*)"[^>]*>(.*?)</a>', re.S)


def get_one_site(request):
    return ["a.test"]


def store_conversation(random, midnight):
    """Store a session that starts up to three minutes before one of three midnights."""
    time = midnight - timedelta(days=random.randrange(3), seconds=random.randrange(180))
    source = {"agent": random.choice(["support", "billing"]), "site": random.choice("ab") + ".test"}
    session, events = AgentSession.objects.create(**source), []

    def add_event(kind, **fields):
        nonlocal time
        events.append(IntentEvent(kind=kind, session=session, created_at=time, **source, **fields))
        time += timedelta(seconds=random.randrange(50))

    for turn in range(1, random.randrange(2, 4)):
        question, options = random.choice(["Which?", "Pick"]), dict(random.sample(PRODUCTS, 3))
        payload = {"turn": turn, "options": [{"value": v, "label": x} for v, x in options.items()]}
        add_event(Intent.ASKED, question=question, payload=payload)
        answer = random.choice([*options, "", "", "submitted", None])
        if answer is not None:
            via = random.choice(["gesture", "text"] if answer else ["gesture", "text", ""])
            fields = {"answer": answer, "via": via, "latency_ms": random.randrange(9_000)}
            add_event(Intent.ANSWERED, question=question, payload=payload, **fields)
        usage = {"model": "m", "cost": random.choice([None, "0.5"]), "ok": random.random() < 0.7}
        add_event(Intent.LLM_CALL, payload=usage, latency_ms=5)
        add_event(Intent.KNOWLEDGE_CITED, question="Returns", answer="/r/", payload={"turn": turn})
        add_event(Intent.FEEDBACK, answer=random.choice(["up", "down"]), payload={"turn": turn})
        kind = random.choice(
            [Intent.RUN_COMPLETED, Intent.RUN_STOPPED, Intent.TOOL_FAILED, Intent.KNOWLEDGE_GAP]
        )
        add_event(kind, question=random.choice(["Gift wrap?", "gift wrapping"]), answer="error")
        if random.random() < 0.3:
            add_event(random.choice([Intent.ESCALATED, "custom"]))
            reply_time = random.choice([None, time + timedelta(minutes=9)])
            Case.objects.create(
                session=session, reason="Help", opened_at=time, first_reply_at=reply_time
            )
    random.shuffle(events)
    IntentEvent.objects.bulk_create(events)


def find_counts(html):
    """Yield the URL and the number of each link that displays a count."""
    for url, content in FIGURE_LINK.findall(html):
        strong = re.search("<strong>(.*?)</strong>", content)
        text = strip_tags(strong[1] if strong else content).rpartition(": ")[2].strip()
        if text.isdecimal() and "<title>" not in content:
            yield unescape(url), int(text)


def load_list(url, user):
    """Return a list's totals, and its rows. Rendering hundreds of lists would be slow."""
    request = RequestFactory().get(url)
    request.user, request.resolver_match = user, resolve(request.path)
    changelist = request.resolver_match.func.model_admin.get_changelist_instance(request)
    assert set(changelist.result_list) == set(changelist.queryset)
    return changelist.describe_totals(), changelist.result_list


@pytest.mark.parametrize(
    ("zone_name", "config", "params"),
    [
        ("UTC", {}, {"days": 1}),
        ("Asia/Kathmandu", {"ADMIN_SITES": f"{__name__}.get_one_site"}, {"days": 2}),
        ("America/Los_Angeles", {"RETENTION_DAYS": 1}, {"days": 3, "agent": "billing"}),
    ],
)
def test_each_count_equals_its_list(
    admin_client, admin_user, override_config, monkeypatch, zone_name, config, params
):
    override_config(KNOWLEDGE={"help": "tests.knowledge.conftest.policies"}, **config)
    monkeypatch.setattr(aggregation, "BATCH_SIZE", 45)
    monkeypatch.setattr(drilldown, "PREFETCHED_ROWS", 8)
    for model_admin in admin.site._registry.values():
        monkeypatch.setattr(model_admin, "list_per_page", 1_000)
    random, midnight = Random(zone_name), datetime(2026, 3, 9, tzinfo=ZoneInfo(zone_name))
    for _ in range(2):
        for _ in range(18):
            store_conversation(random, midnight)
        aggregation.aggregate_new_events()
    with monkeypatch.context() as patch:  # The cutoff is between questions and their answers.
        patch.setattr(timezone, "now", lambda: midnight.astimezone(UTC) - timedelta(seconds=60))
        apply_retention()
    with timezone.override(zone_name):
        html = admin_client.get(reverse_admin("dashboard"), {"end": "2026-03-08", **params}).text
        # In the table of models, only the first link is a count of calls.
        counts = set(find_counts(re.sub(r'<a [^>]*tabindex="-1">[^<]*</a>', "", html)))
        for url, count in counts:
            totals, rows = load_list(url, admin_user)
            assert (totals[0], len(rows)) == (f"Total: {count}", count) or (
                f"Tokens: {count}" in totals
            ), url
    assert sum(count > 0 for _url, count in counts) > 40
    assert Counter(re.search(r"django/(\w+)", url)[1] for url, _count in counts).keys() == {
        *("intentevent", "agentsession", "replyreview", "firstreply")
    }
    for picked, shown in re.findall(r"<strong>(\d+)</strong></a> / <a [^>]*>(\d+)", html):
        assert int(picked) <= int(shown)


def get_option_rows(client, **params):
    rows = load_dashboard(client, **params)[1]["options"]["rows"]
    return [(r["label"], strip_tags(r["shown"]), strip_tags(r["picked"]), r["rate"]) for r in rows]


def test_option_has_one_total_over_all_wordings_and_labels(admin_client):
    record_question("Which gift?", "g2")
    record_question("Pick a present", "g2")
    record_question("Any of these?", "")
    record_question("Welches?", "g1", options=[{"value": "g1", "label": "Filter-Set"}])
    record_question("Your details", "submitted", options=[])
    for label, answer in (("Kettle", "7"), ("Order 7", "")):  # Two models can share a key.
        record_question(f"{label}?", answer, options=[{"value": "7", "label": label}])
    assert get_option_rows(admin_client) == [
        ("Burr grinder", "3", "2", "66.7%"),
        ("Pour-over kit", "4", "1", "25.0%"),
        ("Kettle", "1", "1", "100.0%"),
        ("Order 7", "1", "0", "0.0%"),
    ]
    html = admin_client.get(reverse_admin("dashboard")).text
    assert html.index("Burr grinder") < html.index("dddk-tile")


def test_translated_product_with_a_numeric_key_has_one_total(admin_client, model, monkeypatch):
    product = Product.objects.create(sku="7", title="Kettle", price=5)
    monkeypatch.setattr(Product, "__str__", lambda self: gettext("Monday"))
    surface = {"root": {"kind": "OptionGroup", "options": [{"sku": product.sku}]}}
    for language in ("en", "de", "de"):
        model.will_call("present_surface", surface=surface).will_say("Good choice.")
        with translation.override(language):
            conversation = Conversation(support)
            conversation.say("A gift, please")
            conversation.pick(product.sku)
    assert get_option_rows(admin_client) == [("Monday", "3", "3", "100.0%")]
    response = admin_client.get(reverse_admin("intentevent_changelist"), {"q": "Montag"})
    assert len(response.context["cl"].result_list) == 4


def test_answer_after_midnight_counts_on_the_day_of_its_question(admin_client):
    session = record_question(created_at=datetime(2026, 5, 1, 23, 59, tzinfo=UTC))
    answers = session.intents.filter(kind=Intent.ANSWERED)
    answers.update(created_at=datetime(2026, 5, 2, 0, 1, tzinfo=UTC))

    def get_rows_by_day():
        return [get_option_rows(admin_client, end=f"2026-05-0{day}", days=1) for day in (1, 2)]

    rows = [("Burr grinder", "1", "1", "100.0%"), ("Pour-over kit", "1", "0", "0.0%")]
    with timezone.override("UTC"):
        assert get_rows_by_day() == [rows, []]
        session.intents.filter(kind=Intent.ASKED).delete()  # As retention does.
        assert get_rows_by_day() == [[], rows]


def test_staff_figures_ignore_takeovers_and_count_a_conversation_once(admin_client):
    start = timezone.now() - timedelta(days=2)
    sessions = [record_question(created_at=start) for _ in range(6)]
    for index, reason, minutes in [(0, "a", 2), (0, "b", 4), (1, "c", 600), (2, "", 0)]:
        times = {"opened_at": start, "first_reply_at": start + timedelta(minutes=minutes)}
        Case.objects.create(session=sessions[index], reason=reason, **times)
    sessions[3].staff_approvals.create(turn_number=1)
    tiles = load_tiles(admin_client)
    resolved, first_reply = tiles["Resolved without staff"], tiles["Time to first staff reply"]
    assert (resolved.value, first_reply.value) == ("33.3%", "4.0 min")
    assert set(admin_client.get(resolved.url).context["cl"].result_list) == set(sessions[4:])
    html = admin_client.get(first_reply.url).text
    assert all(text in html for text in ("Total: 3", "Median: 4.0 min", "10.0 h"))


def test_total_covers_all_pages_and_is_hidden_by_another_filter(admin_client):
    for _ in range(52):
        record_question()
    url = load_tiles(admin_client)["Picked"].url
    assert "Total: 52" in (response := admin_client.get(f"{url}&p=2")).text
    assert len(response.context["cl"].result_list) == 2
    assert "Total:" not in admin_client.get(f"{url}&q=gift").text
