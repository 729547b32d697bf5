"""The figures that come from cases and staff approvals, which are too few to need rollups."""

from datetime import timedelta
from statistics import median
from typing import Any, NamedTuple

from django.db.models import Count, DurationField, Exists, F, Func, OuterRef, Q, QuerySet

from dddk_django.analytics.scope import ReportScope
from dddk_django.models import Case, IntentEvent, StaffApproval
from dddk_django.models.intents import RollupState


class ReplyTimes(NamedTuple):
    case_count: int
    median_ms: float | None


class _Duration(Func):
    """`end - start`. On SQLite, Django would subtract in Python for each row."""

    output_field = DurationField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **kwargs: Any) -> Any:
        start, end = self.get_source_expressions()
        return compiler.compile((end - start).resolve_expression(compiler.query))

    def as_sqlite(self, compiler: Any, connection: Any, **extra_context: Any) -> Any:
        start, end = (compiler.compile(column)[0] for column in self.get_source_expressions())
        return f"CAST((JULIANDAY({end}) - JULIANDAY({start})) * 86400e6 AS INTEGER)", ()


def get_replied_cases(scope: ReportScope) -> QuerySet[Case]:
    """Return the requests for a person that were made in `scope` and have a reply."""
    start, end = scope.time_range
    cases = Case.objects.filter(opened_at__gte=start, opened_at__lt=end)
    if scope.agent:
        cases = cases.filter(session__agent=scope.agent)
    if scope.sites is not None:
        cases = cases.filter(session__site__in=scope.sites)
    return cases.exclude(first_reply_at=None).exclude(reason="")  # Nobody waits for a takeover.


def get_reply_times(scope: ReportScope) -> ReplyTimes:
    duration = _Duration(F("opened_at"), F("first_reply_at"))
    durations = list(get_replied_cases(scope).values_list(duration, flat=True))
    median_ms = median(durations) / timedelta(milliseconds=1) if durations else None
    return ReplyTimes(len(durations), median_ms)


def _get_staff_requests(scope: ReportScope) -> tuple[QuerySet[Any], ...]:
    """Return the cases and approvals that can belong to a session that started in `scope`."""
    start = scope.time_range[0]
    approvals = StaffApproval.objects.filter(requested_at__gte=start)
    return Case.objects.filter(opened_at__gte=start), approvals


def build_without_staff_filter(scope: ReportScope) -> Q:
    """Match the events whose session `count_sessions_with_staff` does not count."""
    requests = _get_staff_requests(scope)
    return Q(*(~Exists(rows.filter(session=OuterRef("session"))) for rows in requests))


def count_sessions_with_staff(scope: ReportScope) -> int:
    first_events = IntentEvent.objects.filter(scope.event_filter, tallied=RollupState.SESSION_START)
    is_in_scope = Exists(first_events.filter(session=OuterRef("session")))
    cases, approvals = _get_staff_requests(scope)
    approvals = approvals.exclude(Exists(cases.filter(session=OuterRef("session"))))
    return sum(
        rows.filter(is_in_scope).aggregate(count=Count("session", distinct=True))["count"]
        for rows in (cases, approvals)
        if rows.exists()
    )
