"""The inbox section in which staff approve or decline tool calls."""

import json
from datetime import timedelta
from hashlib import sha256
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.db import connections, transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.text import capfirst
from django.views.decorators.http import require_POST

from dddk_django.admin.base import PageAdmin, can_view_sessions
from dddk_django.admin.site_access import get_site_choices, restrict_to_sites
from dddk_django.concurrency.executors import get_atomic_connections
from dddk_django.errors import InvalidAnswer
from dddk_django.models import StaffApproval, Turn, Wait
from dddk_django.models.owners import VISITOR_KEY
from dddk_django.runs.agent_registry import get_configured_agents
from dddk_django.runs.staff_follow_up import start_follow_up
from dddk_django.runs.staff_outcomes import Status, expire_running_approvals
from dddk_django.runs.supervisor import launch_run
from dddk_django.runs.triggers import LeasedRun
from dddk_django.support.staff_approvals import MAX_REASON_LENGTH, approve_call, decline_call
from dddk_django.transports.http.background_loop import submit_coroutine

MAX_OPEN_ROWS, MAX_DECIDED_ROWS = 100, 10
RECENT_PERIOD = timedelta(days=7)
RESULT_TIMEOUT_SECONDS = 5
"""How long the approver's request waits for the tool. The inbox shows a later outcome."""
PROBLEM_STATUSES = (Status.FAILED, Status.UNKNOWN)
FINAL_STATUSES = (*PROBLEM_STATUSES, Status.SUCCEEDED, Status.DECLINED)


def _get_site_approvals(request: HttpRequest) -> QuerySet[StaffApproval]:
    return restrict_to_sites(request, StaffApproval.objects.all(), "session__site")


def _get_listed_approvals(request: HttpRequest) -> QuerySet[StaffApproval]:
    is_recent = Q(status__in=FINAL_STATUSES, status_changed_at__gt=timezone.now() - RECENT_PERIOD)
    return _get_site_approvals(request).filter(
        Q(status__in=StaffApproval.OPEN_STATUSES) | is_recent
    )


def get_held_permissions(request: Any) -> list[str]:
    """Return those permissions of open and recent requests that the user of `request` has."""
    if not hasattr(request, "_dddk_approval_permissions"):
        names = _get_listed_approvals(request).values_list("permission", flat=True).distinct()
        request._dddk_approval_permissions = list(filter(request.user.has_perm, names))
    return list(request._dddk_approval_permissions)


def _has_declared_permission(request: HttpRequest) -> bool:
    """Return True for the approver of a tool, whose badge must poll before the first request."""
    agents = get_configured_agents().values()
    tools = (tool for agent in agents for tool in getattr(agent, "tools", {}).values())
    names = {tool.staff_approval for tool in tools if isinstance(tool.staff_approval, str)}
    return any(map(request.user.has_perm, names))


def get_decidable_approvals(request: HttpRequest) -> QuerySet[StaffApproval]:
    """Return the requests that wait for the user of `request`."""
    approvals = _get_site_approvals(request).filter(
        status=Status.WAITING, permission__in=get_held_permissions(request)
    )
    return approvals.exclude(session__user=request.user.pk)


def _is_own_request(request: HttpRequest, approval: StaffApproval) -> bool:
    session = approval.session
    is_own_guest = bool(session.visitor) and session.visitor == request.session.get(VISITOR_KEY)
    return is_own_guest or session.user_id == request.user.pk


def _format_argument(value: Any) -> str:
    is_plain = isinstance(value, str) and value and value == value.strip() and value.isprintable()
    return value if is_plain else json.dumps(value, ensure_ascii=False, indent=2)


def _load_rows(request: HttpRequest, approvals: QuerySet[StaffApproval]) -> list[dict[str, Any]]:
    rows = list(approvals.select_related("session").prefetch_related("session__user"))
    turns = Wait.objects.filter(
        session__in={row.session_id for row in rows}, number__in={row.turn_number for row in rows}
    )
    waits = {(wait.session_id, wait.number): wait for wait in turns}
    return [
        {
            "approval": approval,
            "wait": wait,
            "arguments": [(name, _format_argument(v)) for name, v in wait.arguments.items()],
            "is_decidable": approval.status in StaffApproval.DECIDABLE_STATUSES,
            "is_own": _is_own_request(request, approval),
            "is_permitted": approval.permission in get_held_permissions(request),
            "has_problem": approval.status in PROBLEM_STATUSES,
        }
        for approval in rows
        if (wait := waits.get((approval.session_id, approval.turn_number)))
    ]


def build_approvals_context(request: HttpRequest) -> dict[str, Any]:
    """Staff who can read the conversations also see the requests that they cannot decide."""
    approvals, shows_all = _get_listed_approvals(request), can_view_sessions(request)
    expire_running_approvals(approvals)
    if not shows_all:
        approvals = approvals.filter(permission__in=get_held_permissions(request))
    open_approvals = approvals.filter(status__in=StaffApproval.OPEN_STATUSES)
    decided_approvals = approvals.filter(status__in=FINAL_STATUSES).order_by("-status_changed_at")
    # The rows that the user may decide come first, so that the limit cannot hide them.
    is_permitted = Q(permission__in=get_held_permissions(request))
    open_rows = _load_rows(
        request, open_approvals.filter(is_permitted).order_by("pk")[:MAX_OPEN_ROWS]
    )
    if shows_all:
        others = open_approvals.exclude(is_permitted).order_by("pk")
        open_rows += _load_rows(request, others[: MAX_OPEN_ROWS - len(open_rows)])
    problems = decided_approvals.filter(status__in=PROBLEM_STATUSES)[:MAX_OPEN_ROWS]
    completed = decided_approvals.exclude(status__in=PROBLEM_STATUSES)[:MAX_DECIDED_ROWS]
    decided_rows = _load_rows(request, problems) + _load_rows(request, completed)
    open_count = open_approvals.count() if len(open_rows) == MAX_OPEN_ROWS else len(open_rows)
    states = [(row["approval"].pk, row["approval"].status) for row in open_rows + decided_rows]
    return {
        "open_rows": open_rows,
        "decided_rows": decided_rows,
        "open_count": open_count,
        "unlisted_count": open_count - len(open_rows),
        "has_problems": any(row["has_problem"] for row in decided_rows),
        "digest": sha256(repr((states, open_count)).encode()).hexdigest()[:16],
        "can_view_sessions": shows_all,
        "shows_site": bool(states) and len(get_site_choices(request)) > 1,
        "max_reason_length": MAX_REASON_LENGTH,
    }


def _launch_follow_up(wait: Wait, notice: Turn) -> None:
    async def launch_on_loop(leased_run: LeasedRun) -> None:
        launch_run(leased_run)

    # The background loop could not read the rows of a `TestCase`.
    if not get_atomic_connections() and (leased_run := start_follow_up(wait, notice)):
        submit_coroutine(launch_on_loop(leased_run))


def _apply_decision(request: HttpRequest, wait: Wait) -> Turn | None:
    match request.POST.get("decision"):
        case "decline":
            return decline_call(wait, request.user, request.POST.get("reason", ""))
        case "approve":
            future = approve_call(wait, request.user)
            try:
                return future.result(RESULT_TIMEOUT_SECONDS)
            except TimeoutError:
                return None
    raise BadRequest("decision must be approve or decline.")


class StaffApprovalViews(PageAdmin):
    """The section's views. A user needs only the permission that a request names."""

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        is_permitted = can_view_sessions(request) or _has_declared_permission(request)
        return is_permitted or bool(get_held_permissions(request))

    def render_approvals_page(self, request: HttpRequest) -> HttpResponse:
        context = {"approvals": build_approvals_context(request)}
        title = capfirst(self.opts.verbose_name)
        return self.render_page(request, "approvals/page.html", context | {"title": title})

    def get_urls(self) -> list[URLPattern]:
        decide = self.admin_site.admin_view(require_POST(self.decision_view))
        for alias in connections:  # A rollback must not let the tool run again.
            decide = transaction.non_atomic_requests(alias)(decide)
        poll = self.require_view_permission(self.approvals_view)
        return [
            path("approvals/", poll, name="dddk_django_approvals"),
            path("approvals/<int:pk>/", decide, name="dddk_django_approval_decide"),
            *super().get_urls(),
        ]

    def approvals_view(self, request: HttpRequest) -> HttpResponse:
        context = build_approvals_context(request)
        if request.GET.get("seen") == context["digest"]:
            return HttpResponse(status=204)
        return self.render_page(request, "approvals/section.html", {"approvals": context})

    def decision_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        approval = get_object_or_404(_get_site_approvals(request), pk=pk)
        if _is_own_request(request, approval):
            raise PermissionDenied
        wait = approval.load_wait()
        try:
            notice = _apply_decision(request, wait)
        except InvalidAnswer as error:
            messages.error(request, f"{wait.text}: {error}")
        else:
            if notice:
                _launch_follow_up(wait, notice)
            if current := StaffApproval.objects.filter(pk=pk).first():
                is_final = current.status in (Status.SUCCEEDED, Status.DECLINED)
                level = messages.SUCCESS if is_final else messages.WARNING
                messages.add_message(request, level, f"{wait.text}: {current.get_status_display()}")
        return redirect(self.reverse_url("inbox"))
