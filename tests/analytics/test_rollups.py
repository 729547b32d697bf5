"""Compares the rollups with a naive count of the events."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random
from threading import Event
from zoneinfo import ZoneInfo

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dddk_django.analytics import aggregation, queries
from dddk_django.analytics.aggregation import aggregate_new_events
from dddk_django.analytics.drilldown import NAMED_DRILLDOWNS, get_drilldown_name, resolve_drilldown
from dddk_django.analytics.increments import ANSWERS, CONVERSATIONS, LLM_CALLS
from dddk_django.analytics.labels import get_option_labels
from dddk_django.analytics.queries import RollupQuery
from dddk_django.analytics.recording import track
from dddk_django.analytics.scope import ReportScope
from dddk_django.analytics.time_cells import decompose_range, get_cell, get_spans
from dddk_django.models import AgentSession, Intent, IntentEvent
from dddk_django.models.admin_pages import Inbox
from dddk_django.models.lexicon import EventLexicon
from dddk_django.models.rollups import Rollup, Topic
from tests.admin.helpers import load_tiles, record_question

pytestmark = pytest.mark.database

# In the test period, these have DST shifts of an hour, of half an hour and at midnight.
TIME_ZONES = ["UTC", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Santiago", "Pacific/Chatham"]
START_DATE = date(2026, 3, 31)


def build_random_event(random, sessions, is_aware):
    timestamp = datetime(2026, 3, 30) + timedelta(minutes=15 * random.randrange(96 * 9))
    timestamp -= timedelta(microseconds=random.choice([0, 1, 400_000_000]))
    options = [{"value": value, "label": value.upper()} for value in random.sample("abcde", 3)]
    cost = random.choice([None, "0.0000175", "1.5"])
    return IntentEvent(
        kind=random.choice(
            [Intent.ASKED, Intent.ANSWERED, Intent.ANSWERED, Intent.LLM_CALL, "custom"]
        ),
        session=random.choice([None, *sessions]),
        agent=random.choice(["support", "billing"]),
        question=f"q{int(random.paretovariate(0.6))}",
        answer=random.choice(["", *"aabc"]),
        via=random.choice(["", "gesture", "text"]),
        latency_ms=random.choice([None, 0, 2_000, random.randrange(400_000)]),
        payload={"options": options, "cost": cost, "input_tokens": random.randrange(99)},
        created_at=timestamp.replace(tzinfo=UTC) if is_aware else timestamp,
    )


def mutate_events(random, sessions, is_aware):
    """Apply one random ORM operation that a host could apply to stored events."""
    subset = IntentEvent.objects.filter(question=f"q{random.randrange(1, 4)}", via="text")
    event = random.choice(list(IntentEvent.objects.order_by("pk")))
    template = build_random_event(random, sessions, is_aware)
    match random.randrange(7):
        case 0:
            random.choice([AgentSession, Inbox]).objects.filter(pk=sessions.pop().pk).delete()
        case 1:
            subset.delete()
        case 2:
            subset.update(created_at=template.created_at, answer=template.answer)
        case 3:
            event.delete()
        case 4:
            event.question, event.session = template.question, template.session
            event.save()
        case 5:
            event.pk = None
            IntentEvent.objects.bulk_create([event])
        case 6:
            event.agent = template.agent
            IntentEvent.objects.bulk_update([event], ["agent"])


def find_questions(events):
    """Map each answer in a session to the same question if that directly precedes it, or None."""
    questions, previous_events = {}, {}
    for event in events:
        if event.session_id and event.kind in (Intent.ASKED, Intent.ANSWERED):
            previous = previous_events.get(key := (event.session_id, event.question, event.agent))
            previous_events[key] = event
            if event.kind == Intent.ANSWERED:
                questions[event] = previous if previous and previous.kind == Intent.ASKED else None
    return questions


def get_offered_values(event):
    return {option["value"] for option in event.payload["options"]}


def assert_rollups_match_events(scope, zone):
    all_events = list(IntentEvent.objects.order_by("-created_at", "-pk"))
    questions = find_questions(all_events[::-1])

    def get_local_date(event, is_paired=True):
        time = ((is_paired and questions.get(event)) or event).created_at
        return (time.astimezone(zone) if zone else time).date()

    def is_in_scope(event, is_paired=True):
        is_in_period = scope.start <= get_local_date(event, is_paired) <= scope.end
        return is_in_period and scope.agent in ("", event.agent)

    events = list(filter(is_in_scope, all_events))
    answers, impressions, calls = (
        [event for event in events if event.kind == kind]
        for kind in (Intent.ANSWERED, Intent.ASKED, Intent.LLM_CALL)
    )
    impressions += [event for event in answers if questions.get(event, event) is None]
    query = RollupQuery(scope)
    sums = query.get_totals([ANSWERS, LLM_CALLS, CONVERSATIONS])

    assert sums[ANSWERS][:4] == (
        len(answers),
        len(impressions),
        sum(bool(event.answer) for event in answers),
        sum(bool(event.via and not event.answer) for event in answers),
    )
    assert sums[LLM_CALLS].nanocost == sum(Decimal(e.payload["cost"] or 0) for e in calls) * 10**9
    assert sums[LLM_CALLS].input_tokens == sum(event.payload["input_tokens"] for event in calls)
    assert sums[LLM_CALLS].latency_ms == sum(event.latency_ms or 0 for event in calls)
    first_events = {event.session_id: event for event in all_events if event.session_id}
    assert sums[CONVERSATIONS].events == sum(is_in_scope(e, False) for e in first_events.values())

    counts_by_date, intervals = Counter(map(get_local_date, answers)), scope.split_into_intervals()
    series = query.get_series([ANSWERS], intervals)[ANSWERS]
    assert [sums.events for sums in series] == [
        counts_by_date[interval.start] for interval in intervals
    ]

    def assert_ranking_matches(parent, counts, impression_counts):
        ranking = query.get_ranking(parent, 3)
        expected = {
            text: (counts[text], impression_counts[text]) for text in counts | impression_counts
        }
        assert [sums[:2] for sums in ranking.values()] == sorted(expected.values(), reverse=True)[
            :3
        ]
        assert all(expected[text] == sums[:2] for text, sums in ranking.items())

    assert_ranking_matches(
        ANSWERS, Counter(e.question for e in answers), Counter(e.question for e in impressions)
    )
    assert_ranking_matches(
        (*ANSWERS, "q1"),
        Counter(e.answer for e in answers if e.question == "q1" and e.answer),
        Counter(v for e in impressions if e.question == "q1" for v in get_offered_values(e))
        + Counter(  # A value that was picked was also available.
            e.answer
            for e in answers
            if e.question == "q1" and e.session_id
            if e.answer not in {"", *get_offered_values(questions[e] or e)}
        ),
    )

    for drilldown in [
        *NAMED_DRILLDOWNS.values(),
        resolve_drilldown(get_drilldown_name((*ANSWERS, "q2", "a"))),
    ]:
        session_ids = list(drilldown.get_events(scope).values_list("session", flat=True))
        assert sorted(drilldown.iterate_ids(scope, "session")) == sorted(set(session_ids) - {None})
        assert drilldown.get_total(scope) == len(session_ids)


@pytest.mark.parametrize("zone_name", [*TIME_ZONES, None])
def test_rollups_equal_naive_count_after_random_mutations(db, settings, monkeypatch, zone_name):
    monkeypatch.setattr(aggregation, "BATCH_SIZE", 37)
    monkeypatch.setattr(queries, "EXTRA_CANDIDATES", 0)
    monkeypatch.setattr("dddk_django.analytics.drilldown.PREFETCHED_ROWS", 5)
    monkeypatch.setattr(queries, "MAX_CANDIDATES", 8)
    settings.USE_TZ = is_aware = zone_name is not None
    random, zone = Random(zone_name or "naive"), ZoneInfo(zone_name) if is_aware else None
    sessions = [AgentSession.objects.create() for _ in range(40)]
    with timezone.override(zone):
        for _ in range(6):
            IntentEvent.objects.bulk_create(
                build_random_event(random, sessions, is_aware) for _ in range(90)
            )
            for _ in range(6):
                mutate_events(random, sessions, is_aware)
                aggregate_new_events(timeout_seconds=0)
            aggregate_new_events()
            start = START_DATE + timedelta(days=random.randrange(5))
            end = start + timedelta(days=random.randrange(7))
            assert_rollups_match_events(
                ReportScope(start, end, random.choice(["", "", "billing"])), zone
            )

    IntentEvent.objects.all().delete()
    assert not any(model.objects.exists() for model in (Topic, Rollup, EventLexicon))


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_decomposed_range_covers_each_slot_once(depth):
    random, spans = Random(depth), get_spans(depth)
    for _ in range(100):
        start = random.randrange(5_000)
        end, slots = start + random.randrange(random.choice([9, 200, 3_000])), Counter()
        for first, last, sign in decompose_range(start, end, spans):
            span = max(span for span in spans if get_cell(0, span) <= first)
            for slot in range(
                (first - get_cell(0, span)) * span, (last + 1 - get_cell(0, span)) * span
            ):
                slots[slot] += sign
        assert slots == Counter(range(start, end))


def test_unique_questions_are_ranked_without_summing_all(db, monkeypatch):
    monkeypatch.setattr(queries, "MAX_CANDIDATES", 5)
    for number in range(80):
        agent = "billing" if number % 10 == 0 else "support"
        record_question(f"q{number}", agent=agent, created_at=datetime(2026, 3, 31, 12, tzinfo=UTC))
    aggregate_new_events()
    with CaptureQueriesContext(connection) as captured:
        ranking = RollupQuery(
            ReportScope(START_DATE, START_DATE + timedelta(days=1), "billing")
        ).get_ranking(ANSWERS, 6)
    assert [(text[-1], sums.events) for text, sums in ranking.items()] == [("0", 1)] * 6
    assert not any("ORDER BY SUM" in query["sql"] for query in captured)


def test_deleting_user_removes_their_text_from_topics(customer):
    record_question("Deliver where?", "1", options=[{"value": "1", "label": "The shop"}])
    for question in ("Deliver where?", "Deliver where?", "Is it for Ada?"):
        record_question(
            question, "1", user=customer, options=[{"value": "1", "label": "Ada's house"}]
        )
    aggregate_new_events()
    customer.delete()
    assert not Topic.objects.filter(text__contains="Ada").exists()
    option = (*ANSWERS, "Deliver where?", "1")
    assert get_option_labels([option]) == {option: "The shop"}


@pytest.mark.parametrize(
    "payload",
    [
        [],
        "text",
        {"options": 3, "cost": "NaN", "input_tokens": "many", "model": 1, "label": []},
        {"options": [1, {}, {"value": None}], "cost": "1e999", "input_tokens": 2**63},
    ],
)
def test_malformed_payload_is_counted_without_error(db, admin_client, payload):
    IntentEvent.objects.bulk_create(
        IntentEvent(kind=kind, answer="a", latency_ms=2**63 - 1, payload=payload)
        for kind in [Intent.ASKED, Intent.ANSWERED, Intent.LLM_CALL] * 2
    )
    tiles = load_tiles(admin_client)
    assert [tiles[name].value for name in ("Answers", "Model calls", "Tokens")] == ["2", "2", "0"]


def test_track_runs_one_query(db, django_assert_num_queries):
    with django_assert_num_queries(1):
        track("newsletter")


def run_and_close_connection(function):
    try:
        function()
    finally:
        connection.close()


def count_answers():
    aggregate_new_events()
    return RollupQuery(ReportScope.from_day_count(2)).get_totals([ANSWERS])[ANSWERS].events


def test_concurrent_maintenance_and_deletion_count_each_event_once(transactional_db, monkeypatch):
    monkeypatch.setattr(aggregation, "BATCH_SIZE", 20)
    sessions = [record_question(f"q{number % 9}") for number in range(120)]

    def run_maintenance():
        call_command("dddk_maintain", verbosity=0)

    def delete_sessions():
        for session in sessions[:20]:
            AgentSession.objects.filter(pk=session.pk).delete()

    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                run_and_close_connection,
                [run_maintenance, run_maintenance, delete_sessions, delete_sessions],
            )
        )
    assert count_answers() == 100
    assert Topic.objects.get(text="conversations").events == 100


def test_event_that_commits_late_is_counted(transactional_db):
    if connection.vendor == "sqlite":  # SQLite has one writer, so assign the lower id explicitly.
        IntentEvent.objects.bulk_create([IntentEvent(pk=9, kind=Intent.ANSWERED)])
        assert count_answers() == 1
        IntentEvent.objects.bulk_create([IntentEvent(pk=8, kind=Intent.ANSWERED)])
    else:
        inserted, aggregated = Event(), Event()

        def insert_in_open_transaction():
            with transaction.atomic():
                track(Intent.ANSWERED)
                inserted.set()
                aggregated.wait(30)

        with ThreadPoolExecutor(1) as pool:
            pool.submit(run_and_close_connection, insert_in_open_transaction)
            assert inserted.wait(30)
            track(Intent.ANSWERED)
            assert count_answers() == 1
            aggregated.set()
    assert count_answers() == 2
