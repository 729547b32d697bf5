"""Time the admin pages over many intent events, relative to one scan of the event table.

    python -m benchmarks.dashboard [--events 1000000] [--wording mixed even free] [--keep]

It uses SQLite, or the PostgreSQL server on DDDK_TEST_POSTGRES_PORT. All events are from the last
29 days, ten per conversation. One
conversation in twenty has a case, and one rating in ten is negative. The dashboard's cost depends
on the distribution of question texts, so each `--wording` gets its own database:

    mixed   One question per conversation. A few texts are common, and one in five is unique.
    free    One question per conversation, and every text is unique.
    even    Every event is an answer to one of 2,000 uniformly distributed questions.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from datetime import timedelta
from math import inf
from pathlib import Path
from statistics import median
from time import perf_counter, time

import django
lazy from django.contrib.auth.models import User
lazy from django.db import connection
lazy from django.test import Client, override_settings

lazy from dddk_django.analytics.aggregation import aggregate_new_events
lazy from dddk_django.analytics.drilldown import get_drilldown_name
lazy from dddk_django.analytics.recording import track
lazy from dddk_django.models import AgentSession, Case, IntentEvent
lazy from dddk_django.search.lexicon import index_complete_blocks

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()


PERIOD_SECONDS = 29 * 86_400
SCAN_SQL = "SELECT COUNT(*), SUM(latency_ms) FROM dddk_django_intentevent"
"""The cheapest query that reads every row. A GROUP BY takes several times as long."""
OPTIONS_JSON = (
    '[{"value": "g1", "label": "Pour-over kit"}, {"value": "g2", "label": "Burr grinder"},'
    ' {"value": "g3", "label": "Single-origin sampler"}]'
)
EVENT_KINDS = (
    *("agent_run_started", "agent_llm_call", "agent_llm_call", "agent_asked"),
    *("agent_run_completed", "agent_answered", "agent_run_started", "agent_llm_call"),
    "agent_run_completed",
)
QUESTION_ID_SQL = {
    "mixed": "CASE c % 5 WHEN 0 THEN c ELSE -1 - c * c % 53 END",
    "free": "c",
    "even": "i * i % 999999937 * 48271 % 2147483647 % 2000",
}


def generate_events(event_count: int, wording: str) -> None:
    """Insert the rows with raw SQL, since the ORM would take a hundred times as long."""
    is_postgres = connection.vendor == "postgresql"
    session_count, start = event_count // 10, int(time()) - PERIOD_SECONDS
    json_type = "jsonb" if is_postgres else "text"
    epoch_seconds = f"{start} + c * {PERIOD_SECONDS} / {session_count}"
    timestamp = (
        f"to_timestamp({epoch_seconds})"
        if is_postgres
        else f"datetime({epoch_seconds}, 'unixepoch')"
    )
    agent = "CASE WHEN c % 7 < 5 THEN 'support' WHEN c % 7 = 5 THEN 'billing' ELSE 'sales' END"
    kind_cases = " ".join(f"WHEN {step} THEN '{kind}'" for step, kind in enumerate(EVENT_KINDS))
    fixed_step = str(EVENT_KINDS.index("agent_answered")) if wording == "even" else ""

    def build_cte(step_count: int, step: str = "") -> str:
        """Return a CTE `r` with `step_count` rows for each conversation `c`."""
        row_count = session_count * step_count
        return f"""WITH RECURSIVE n(i) AS (
            SELECT CAST(0 AS bigint) UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {row_count}
        ), r AS (SELECT i / {step_count} AS c, {step or f"i % {step_count}"} AS step, i FROM n)"""

    with connection.cursor() as cursor:
        cursor.execute(f"""{build_cte(1)} INSERT INTO dddk_django_agentsession (
            id, name, visitor, agent, title, created_at, updated_at, version, last_turn, lease,
            stopping, queued, pinned
        ) SELECT c + 1, 'support', 'v' || c, {agent}, 'Where is order ' || c, {timestamp},
            {timestamp}, 1, 4, '', false, '[]', '{{}}' FROM r""")
        cursor.execute(f"""{build_cte(4)} INSERT INTO dddk_django_turn (
            session_id, number, kind, agent, text, data, created_at
        ) SELECT c + 1, step + 1, CASE step % 2 WHEN 0 THEN 'user' ELSE 'assistant' END, {agent},
            'Where is order ' || c, '{{}}', {timestamp} FROM r""")
        cursor.execute(f"""{build_cte(10, fixed_step)} INSERT INTO dddk_django_intentevent (
            session_id, agent, created_at, kind, question, answer, via, latency_ms, payload
        ) SELECT c + 1, {agent}, {timestamp},
            CASE WHEN step = 5 AND c % 19 = 0 THEN 'left_page' ELSE CASE step {kind_cases}
                ELSE CASE c % 11 WHEN 0 THEN 'agent_tool_failed' ELSE 'agent_feedback' END END END,
            CASE WHEN step IN (3, 5) THEN 'Which one suits visitor ' || ({QUESTION_ID_SQL[wording]})
                WHEN step = 9 AND c % 11 = 0 THEN 'tool_' || (c % 4) ELSE '' END,
            CASE WHEN step = 5 AND c % 13 > 1 THEN 'g' || (1 + c % 3)
                WHEN step = 9 AND c % 11 = 0 THEN 'timeout' WHEN step = 9 AND c % 10 = 0 THEN 'down'
                WHEN step = 9 THEN 'up' ELSE '' END,
            CASE WHEN step <> 5 THEN '' WHEN c % 17 < 3 THEN 'text' ELSE 'gesture' END,
            CASE WHEN step = 5 THEN c * 7919 % 40000 WHEN step IN (1, 2, 7) THEN 300 + c % 500 END,
            CAST(CASE WHEN step IN (3, 5) THEN '{{"turn": 2, "options": {OPTIONS_JSON}}}'
                WHEN step IN (1, 2, 7) THEN '{{"model": "small", "input_tokens": ' || (900 + c % 99)
                    || ', "output_tokens": 60, "cost": "0.00042", "ms": 900, "ok": true}}'
                WHEN step = 9 THEN '{{"turn": 4}}' ELSE '{{}}' END AS {json_type})
        FROM r""")
    sessions = AgentSession.objects.order_by("pk").values_list("pk", "created_at")
    Case.objects.bulk_create(
        Case(
            session_id=pk,
            status=Case.Status.RESOLVED,
            reason="A damaged parcel",
            opened_at=created_at,
            first_reply_at=created_at + timedelta(seconds=pk % 997),
        )
        for pk, created_at in sessions[::20]
    )


DASHBOARD_PATHS = {
    "dashboard": "dashboard/",
    "dashboard, one agent": "dashboard/?agent=billing",
    "dashboard, the busiest agent": "dashboard/?agent=support",
    "dashboard, today": "dashboard/?days=1",
    "dashboard, a week": "dashboard/?days=7",
    "dashboard, all but the first days": "dashboard/?days=25",
    "dashboard, a year": "dashboard/?days=365",
}


def get_list_paths() -> dict[str, str]:
    last_session_id = AgentSession.objects.latest("pk").pk
    rare_topic = get_drilldown_name(("kind", "agent_answered", "Which one suits visitor 500"))
    option = get_drilldown_name(("option", "all", "g2"), "shown")
    return {
        "events": "intentevent/",
        "events of a kind": "intentevent/?kind=agent_answered",
        "events of an unused kind": "intentevent/?kind=agent_escalated",
        "events of a conversation": "intentevent/?session=5",
        "events of an option": f"intentevent/?figure={option}",
        "events left unanswered": "intentevent/?figure=unanswered",
        "event search, a common word": "intentevent/?q=suits",
        "event search, a rare word": "intentevent/?q=4325",
        "event search, an absent word": "intentevent/?q=zebra",
        "event search, an option's label": "intentevent/?q=burr+grinder",
        "event search, an event's label": 'intentevent/?q="timed+out"',
        "event search, within a kind": "intentevent/?q=4325&kind=agent_answered",
        "review queue": "replyreview/",
        "first staff replies": "firstreply/",
        "conversations without staff": "agentsession/?figure=without-staff",
        "turns": "turn/",
        "conversations": "agentsession/",
        "waiting conversations": "agentsession/?status=waiting",
        "conversations with a pick": "agentsession/?figure=picked",
        "conversations of a rare question": f"agentsession/?figure={rare_topic}",
        "conversations left unanswered": "agentsession/?figure=unanswered",
        "search for a common word": "agentsession/?q=order",
        "search for a rare word": "agentsession/?q=4321",
        "search for an absent word": "agentsession/?q=zebra",
        "search for an option's label": "agentsession/?q=grinder",
        "transcript": f"agentsession/{last_session_id}/change/",
        "inbox": "inbox/",
    }


def measure_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    def time_call() -> float:
        start = perf_counter()
        function()
        return perf_counter() - start

    return median(time_call() for _ in range(repeat_count))


def print_duration(label: str, function: Callable[[], object]) -> None:
    print(f"{label:40}{measure_seconds(function):8.1f} s", flush=True)


def measure_pages(pages: dict[str, str]) -> None:
    client = Client()
    staff, _ = User.objects.get_or_create(username="staff", is_staff=True, is_superuser=True)
    client.force_login(staff)

    def measure_page(name: str, path: str, prepare: Callable[[], object] = lambda: None) -> None:
        def load_page() -> None:
            prepare()
            assert client.get(f"/admin/dddk_django/{path}").status_code == 200

        load_page()
        elapsed = measure_seconds(load_page, 7)
        print(
            f"{name:40}{elapsed * 1000:8.0f} ms {elapsed / scan_seconds:7.2f} of a scan", flush=True
        )

    with connection.cursor() as cursor:
        scan_seconds = measure_seconds(lambda: cursor.execute(SCAN_SQL).fetchall(), 5)
    print(f"{'one scan':40}{scan_seconds * 1000:8.0f} ms")
    for name, path in pages.items():
        measure_page(name, path)
    with override_settings(TIME_ZONE="Asia/Kathmandu"):
        measure_page("dashboard at UTC+5:45", "dashboard/")
    measure_page("dashboard, with a new event", "dashboard/", lambda: track("benchmark"))


def run_benchmark(event_count: int, wording: str, *, keep: bool) -> None:
    name, is_postgres = f"dddk_dashboard_{event_count}_{wording}", connection.vendor == "postgresql"
    test_database = name if is_postgres else str(Path(tempfile.gettempdir(), f"{name}.sqlite3"))
    connection.settings_dict["TEST"] |= {"NAME": test_database, "MIGRATE": False}
    original_name = connection.settings_dict["NAME"]
    connection.creation.create_test_db(verbosity=0, autoclobber=True, keepdb=keep)
    try:
        print(
            f"\n{event_count:,} events on {connection.display_name}, {wording} wording", flush=True
        )
        if not IntentEvent.objects.exists():
            print_duration("generate events", lambda: generate_events(event_count, wording))
            print_duration("build rollups", aggregate_new_events)
            print_duration("build search index", lambda: index_complete_blocks(inf))
            if is_postgres:  # Autovacuum would have run during the month.
                connection.cursor().execute("VACUUM ANALYZE")
        measure_pages(DASHBOARD_PATHS | (get_list_paths() if wording == "mixed" else {}))
    finally:
        connection.creation.destroy_test_db(original_name, verbosity=0, keepdb=keep)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", dest="event_count", type=int, default=1_000_000)
    parser.add_argument("--wording", nargs="+", choices=QUESTION_ID_SQL, default=QUESTION_ID_SQL)
    parser.add_argument("--keep", action="store_true", help="reuse and keep the databases")
    args = parser.parse_args()
    for wording in args.wording:
        run_benchmark(args.event_count, wording, keep=args.keep)


if __name__ == "__main__":
    main()
