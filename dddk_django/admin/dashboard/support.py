"""The dashboard section on the work that reaches staff."""

from typing import Any

from django.utils.translation import gettext as _

from dddk_django.admin.dashboard.report import DashboardReport
from dddk_django.admin.first_replies import FIGURE
from dddk_django.admin.formatting import format_duration
from dddk_django.analytics.cases import count_sessions_with_staff, get_reply_times
from dddk_django.analytics.increments import CONVERSATIONS, DOWNVOTES
from dddk_django.models import Intent
from dddk_django.models.rollups import KIND, OUTCOME


def build_section(report: DashboardReport) -> dict[str, Any]:
    scope, session_count = report.query.scope, report.totals[CONVERSATIONS].events
    resolved_count = session_count - count_sessions_with_staff(scope)
    times = get_reply_times(scope)
    median = report.render_caption(_("Median. Cases: %(count)s"), times.case_count, FIGURE)
    downvote_count = report.totals[DOWNVOTES].events
    downvotes = report.render_caption(_("Not helpful: %(count)s"), downvote_count, "downvotes")
    tiles = [
        report.build_rate_tile(
            _("Resolved without staff"),
            (resolved_count, "without-staff"),
            (session_count, CONVERSATIONS),
        ),
        report.build_count_tile(
            _("Asked for a person"), _("Sent to the inbox"), (KIND, Intent.ESCALATED)
        ),
        report.build_tile(
            _("Time to first staff reply"), format_duration(times.median_ms), median, FIGURE
        ),
        report.build_count_tile(_("Replies to review"), downvotes, (OUTCOME, "unreviewed")),
    ]
    return {"tiles": tiles}
