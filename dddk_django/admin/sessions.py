"""The session admin: the list, the live transcript and the takeover actions."""

from copy import copy
from typing import Any

from django.contrib import admin
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _
from django_htmx.http import trigger_client_event

from dddk_django.admin import attachments, case_panel, transcript
from dddk_django.admin.base import TAKEOVER_PERMISSION
from dddk_django.admin.case_download import CaseDownloadAdmin
from dddk_django.admin.changelist import AppendOnlyAdmin
from dddk_django.admin.drilldown_filter import DrilldownFilter
from dddk_django.admin.filters import AgentFilter, SiteFilter
from dddk_django.admin.formatting import format_timestamp
from dddk_django.admin.search import build_session_filter
from dddk_django.admin.site_access import get_allowed_sites, get_site_choices, restrict_to_sites
from dddk_django.admin.status import StatusFilter, get_status, render_status
from dddk_django.errors import Refused
from dddk_django.models import AgentSession
from dddk_django.search.query import SearchTerm
from dddk_django.widget.assets import STATIC_DIRECTORY

PIECE_STYLESHEETS = sorted(f"dddk_django/{p.name}" for p in STATIC_DIRECTORY.glob("pieces*.css"))


@admin.register(AgentSession)
class AgentSessionAdmin(CaseDownloadAdmin, AppendOnlyAdmin):
    list_display = [
        "__str__",
        "owner_name",
        render_status,
        "agent",
        "last_turn",
        "render_timestamp",
    ]
    list_filter = [DrilldownFilter, StatusFilter, SiteFilter, AgentFilter, "updated_at"]
    search_fields = ["turns__text"]
    search_help_text = _("Finds words in any message, and users by name or email address.")
    ordering = ["-updated_at"]

    @admin.display(description=_("visitor"))
    def owner_name(self, session: AgentSession) -> str:
        return session.owner_name

    @admin.display(description=_("last activity"))
    def render_timestamp(self, session: AgentSession) -> str:
        return format_timestamp(session.updated_at)

    def get_queryset(self, request: HttpRequest) -> QuerySet[AgentSession]:
        return super().get_queryset(request).prefetch_related("user")

    def get_list_display(self, request: HttpRequest) -> Any:
        columns = list(super().get_list_display(request))
        return [*columns, "site"] if len(get_site_choices(request)) > 1 else columns

    def _get_session(self, request: HttpRequest, pk: int) -> AgentSession:
        return get_object_or_404(restrict_to_sites(request, AgentSession.objects.all()), pk=pk)

    def load_rows(self, queryset: Any, query: str, start: int, end: int) -> list[Any]:
        """Omit the sessions that "New conversation" has stored, until they have a turn."""
        sessions = queryset.exclude(last_turn=0, title="", address__isnull=False)
        return super().load_rows(sessions, query, start, end)

    def build_term_filter(self, term: SearchTerm) -> Q:
        return build_session_filter(term)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        can_view = super().has_view_permission(request, obj)
        return can_view or request.user.has_perm(TAKEOVER_PERMISSION)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # The page that confirms a user's deletion would list the titles of other sites' sessions.
        sites = get_allowed_sites(request) if obj is not None else None
        if sites is not None and obj.site not in sites:
            return False
        can_delete = admin.ModelAdmin.has_delete_permission(self, request, obj)
        return can_delete or super().has_delete_permission(request, obj)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        """Log only the id: a log entry outlives its session, and must not keep the title."""
        sessions = [copy(session) for session in queryset]
        for session in sessions:
            session.title = session.name = ""
        return super().log_deletions(request, sessions)  # type: ignore[arg-type]

    def get_urls(self) -> list[URLPattern]:
        views = {"news": self.poll_view, "earlier": self.earlier_view, "act": self.action_view}
        views["colleagues"] = self.colleagues_view
        views["test_case"] = self.test_case_view
        urls = attachments.build_attachment_urls(self)
        for name, view in views.items():
            view = self.require_view_permission(view)
            urls.append(path(f"<int:pk>/{name}/", view, name=f"dddk_django_transcript_{name}"))
        return urls + super().get_urls()

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        if not self.has_view_permission(request) or request.method not in ("GET", "HEAD"):
            raise PermissionDenied
        if (session := self.get_object(request, object_id)) is None:
            return super().change_view(request, object_id, *args, **kwargs)  # Reports the bad id.
        return self._render_transcript(request, session)

    def poll_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        session = self._get_session(request, pk)
        has_new_notes = "notes" in request.GET and (
            case_panel.count_notes(session) != _parse_integer(request, "notes")
        )
        if session.version == _parse_integer(request, "version") and not has_new_notes:
            return HttpResponse(status=204)
        context = _build_live_context(request, session, _parse_integer(request, "after"))
        return self.render_page(request, "transcript/page.html#update", context)

    def earlier_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        session, last = self._get_session(request, pk), _parse_integer(request, "upto")
        after = max(last - transcript.PAGE_SIZE, 0)
        entries = transcript.load_entries(session, after, last)
        context = {"session": session, "entries": entries, "earlier_count": after}
        return self.render_page(request, "transcript/entries.html", context)

    def colleagues_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not request.user.has_perm(TAKEOVER_PERMISSION):
            raise PermissionDenied
        context = {"colleagues": case_panel.get_colleagues(request, self._get_session(request, pk))}
        return self.render_page(request, "transcript/case.html#colleagues", context)

    def action_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if request.method != "POST":
            return HttpResponseNotAllowed(["POST"])
        if not request.user.has_perm(TAKEOVER_PERMISSION):
            raise PermissionDenied
        session, is_htmx = self._get_session(request, pk), "HX-Request" in request.headers
        text = request.POST.get("text", "").replace("\r\n", "\n")
        try:
            case_panel.apply_action(request, session, text)
        except Refused as error:
            if is_htmx:
                return self.render_page(request, "transcript/page.html#error", {"error": error})
            name = "note_draft" if request.POST.get("action") == "note" else "draft"
            return self._render_transcript(request, session, error=error, **{name: text})
        if is_htmx:
            return trigger_client_event(HttpResponse(), "dddk:acted")
        return redirect(self.reverse_url("agentsession_change", pk))

    def _render_transcript(self, request: Any, session: AgentSession, **extra: Any) -> HttpResponse:
        after = max(session.last_turn - transcript.PAGE_SIZE, 0)
        context = _build_live_context(request, session, after) | {
            "title": str(session),
            "earlier_count": after,
            "piece_stylesheets": PIECE_STYLESHEETS,
            "can_delete": self.has_delete_permission(request, session),
            **attachments.build_upload_context(),
        }
        return self.render_page(request, "transcript/page.html", context | extra)


def _build_live_context(request: HttpRequest, session: AgentSession, after: int) -> dict[str, Any]:
    return {
        "session": session,
        "entries": transcript.load_entries(session, after, session.last_turn),
        "status": get_status(session),
        "status_badge": render_status(session),
        "usage_totals": transcript.get_usage_totals(session),
        "can_take_over": request.user.has_perm(TAKEOVER_PERMISSION),
        "is_assignee": session.staff_id == request.user.pk,
    } | case_panel.build_case_context(session)


def _parse_integer(request: HttpRequest, name: str) -> int:
    text = request.GET.get(name, "")
    if not (text.isdecimal() and len(text) < 10):
        raise BadRequest(f"{name} must be a non-negative integer of at most 9 digits.")
    return int(text)
