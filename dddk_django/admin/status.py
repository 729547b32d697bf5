"""The takeover status of a session."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from dddk_django.models import AgentSession

_LABELS = frozendict(
    waiting=_("Waiting for a person"),
    taken=pgettext_lazy("conversation", "Taken over"),
    open=_("With the agent"),
    closed=pgettext_lazy("conversation", "Closed"),
)
_CONDITIONS = frozendict(
    waiting=Q(closed_at=None, staff=None, escalated_at__isnull=False),
    taken=Q(closed_at=None, staff__isnull=False),
    open=Q(closed_at=None, staff=None, escalated_at=None),
    closed=Q(closed_at__isnull=False),
)


def get_status(session: AgentSession) -> str:
    if session.closed_at:
        return "closed"
    if session.staff_id is not None:
        return "taken"
    return "waiting" if session.escalated_at else "open"


@admin.display(description=_("status"))
def render_status(session: AgentSession) -> str:
    status = get_status(session)
    return format_html('<span class="dddk-badge dddk-{}">{}</span>', status, _LABELS[status])


def get_sessions_by_status(status: str) -> QuerySet[AgentSession]:
    """Filter in a subquery, so that ordering by another index does not cause a table scan."""
    return AgentSession.objects.filter(pk__in=AgentSession.objects.filter(_CONDITIONS[status]))


class StatusFilter(admin.SimpleListFilter):
    title, parameter_name = _("status"), "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(_LABELS.items())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (status := self.value() or "") in ("waiting", "taken"):
            return queryset & get_sessions_by_status(status)
        return queryset.filter(_CONDITIONS.get(status, Q()))
