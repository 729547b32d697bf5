"""The page that lists cases, and the endpoints that every admin page polls."""

from hashlib import sha256
from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.template.loader import render_to_string
from django.urls import URLPattern, path
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from dddk_django.admin.badge import count_waiting, get_cases
from dddk_django.admin.base import can_view_sessions
from dddk_django.admin.site_access import get_site_choices
from dddk_django.admin.staff_approvals import StaffApprovalViews, build_approvals_context
from dddk_django.models import Case, Turn
from dddk_django.models.admin_pages import Inbox
from dddk_django.support.mail.scheduler import schedule_next_delivery
from dddk_django.transports.decorators import keep_session_cookie

PAGE_SIZE = 100
TABS = frozendict(
    open=_("Open cases"), mine=_("Mine"), unassigned=_("Unassigned"), resolved=_("Resolved")
)


@admin.register(Inbox)
class InboxAdmin(StaffApprovalViews):
    def get_urls(self) -> list[URLPattern]:
        status_view = self.require_view_permission(self.status_view)
        token_view = self.admin_site.admin_view(self.disable_atomic_requests(serve_csrf_token))
        return [
            path("status/", status_view, name="dddk_django_inbox_status"),
            path("csrf-token/", token_view, name="dddk_django_csrf_token"),
            *super().get_urls(),
        ]

    def status_view(self, request: HttpRequest) -> HttpResponse:
        keep_session_cookie(request)  # An open tab must not keep an idle login from expiring.
        schedule_next_delivery()  # The process that queued an email may have exited.
        count, latest = count_waiting(request)
        return JsonResponse({"count": count, "latest": latest})

    def page_view(self, request: HttpRequest) -> HttpResponse:
        if not can_view_sessions(request):
            return self.render_approvals_page(request)
        tab = name if (name := request.GET.get("tab", "")) in TABS else "open"
        text = request.GET.get("page", "")
        page = max(int(text), 1) if text.isdecimal() and len(text) < 6 else 1
        statuses = [s for s in Case.Status if (s == Case.Status.RESOLVED) == (tab == "resolved")]
        sections = [_build_section(request, status, tab, page) for status in statuses]
        context: dict[str, Any] = {
            "title": capfirst(self.opts.verbose_name),
            "tabs": TABS.items(),
            "tab": tab,
            "page": page,
            "sections": sections,
            "has_next_page": any(section["count"] > page * PAGE_SIZE for section in sections),
            "shows_site": len(get_site_choices(request)) > 1,
        }
        html = render_to_string("dddk_django/admin/inbox/lists.html", context, request)
        digest, is_poll = sha256(html.encode()).hexdigest()[:16], "HX-Request" in request.headers
        if is_poll and request.GET.get("seen") == digest:
            return HttpResponse(status=204)
        context["approvals"] = None if is_poll else build_approvals_context(request)
        name = "inbox/page.html#poller" if is_poll else "inbox/page.html"
        return self.render_page(request, name, context | {"lists_html": html, "digest": digest})


def serve_csrf_token(request: HttpRequest) -> HttpResponse:
    """A login in another tab invalidates the token in the forms of an open page."""
    return JsonResponse({"token": get_token(request)})


def _build_section(request: Any, status: Case.Status, tab: str, page: int) -> dict[str, Any]:
    cases = get_cases(request, status)
    if tab in ("mine", "unassigned"):
        cases = cases.filter(session__staff=request.user.pk if tab == "mine" else None)
    ordering = ("-status_changed_at", "-pk") if tab == "resolved" else ("status_changed_at", "pk")
    rows = _annotate_rows(cases.order_by(*ordering))[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    return {"status": status, "count": cases.count(), "cases": rows}


def _annotate_rows(cases: QuerySet[Case]) -> QuerySet[Case]:
    kinds = (Turn.Kind.USER, Turn.Kind.QUEUED, Turn.Kind.STAFF)
    messages = Turn.objects.filter(session=OuterRef("session"), kind__in=kinds).order_by("-number")
    cases = cases.select_related("session").prefetch_related("session__user", "session__staff")
    return cases.annotate(last_message_text=Subquery(messages.values("text")[:1]))
