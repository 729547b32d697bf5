"""Compare the database and the tool's call log with the acknowledgements that clients received."""

from collections import Counter
from collections.abc import Iterable

from benchmarks.fault_injection.clients import Conversation
from tests.production.deployment import Deployment


def _count_duplicates(items: Iterable[object]) -> int:
    return sum(count - 1 for count in Counter(items).values())


def audit_consistency(
    site: Deployment, conversations: list[Conversation]
) -> tuple[dict[str, int], dict[str, int]]:
    """Return the violation counts, which must be zero, and the activity counts."""
    turns = site.execute_sql("SELECT session_id, kind, text, data FROM dddk_django_turn")

    def get_turns(kind: str) -> list[tuple[int, str, dict[str, object]]]:
        return [
            (session, text, data) for session, turn_kind, text, data in turns if turn_kind == kind
        ]

    messages = [text for _, text, _ in get_turns("user")]
    answers = [(session, data["turn"]) for session, _, data in get_turns("answer")]
    replies = [text for _, text, data in get_turns("assistant") if text and not data.get("partial")]
    results = [(session, data["call"]) for session, _, data in get_turns("tool")]
    approved = Counter(str(session) for session, _, _ in get_turns("started"))
    tool_calls = site.charge_log.read_text().split()
    unapproved = Counter(line.partition("/")[0] for line in tool_calls) - approved
    acknowledged = {text for conversation in conversations for text in conversation.acknowledged}
    acknowledged_answers = {
        answer for conversation in conversations for answer in conversation.answers
    }
    [[answer_event_count, busy_count]] = site.execute_sql(
        "SELECT (SELECT count(*) FROM dddk_django_intentevent"
        "  WHERE kind IN ('agent_answered', 'confirm_action')),"
        " (SELECT count(*) FROM dddk_django_agentsession"
        "  WHERE lease <> '' OR waiting_on IS NOT NULL OR queued <> '[]')"
    )
    counts = sum((conversation.counts for conversation in conversations), Counter[str]())
    notices = Counter(data["code"] for _, _, data in get_turns("notice"))
    violations = {
        "Acknowledged messages lost": len(acknowledged - set(messages))
        + len(acknowledged_answers - set(answers)),
        "Answers recorded twice": sum(map(_count_duplicates, (messages, answers, replies, results)))
        + max(0, answer_event_count - len(answers)),
        "Approved tools run twice": max(_count_duplicates(tool_calls), unapproved.total()),
        "Conversations left stuck": max(
            busy_count, sum(not conversation.finished for conversation in conversations)
        ),
        "Frames sent to the wrong owner": counts["misdelivered"],
    }
    activity = {
        "Messages acknowledged": len(acknowledged),
        "Questions answered": len(acknowledged_answers),
        "Approved tools run": len(tool_calls),
        "Connections opened": counts["sockets"],
        "Replies interrupted": notices["interrupted"],
        "Replies failed": notices["failed"],
    }
    return violations, activity
