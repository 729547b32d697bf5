"""The count of waiting cases on every page of every admin site.

Django has no hook for this: an app can override `admin/base.html` only if it precedes the admin in
`INSTALLED_APPS`. `AdminSite.admin_view`, through which every admin view passes, is wrapped instead.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.contrib.admin import AdminSite
from django.contrib.admin.sites import all_sites
from django.db.models import Count, Max, QuerySet
from django.http import HttpRequest, HttpResponse
from django.middleware.csp import get_nonce
from django.template.response import SimpleTemplateResponse
from django.urls import NoReverseMatch, reverse

from dddk_django.admin.base import can_view_sessions
from dddk_django.admin.site_access import restrict_to_sites
from dddk_django.admin.staff_approvals import get_decidable_approvals
from dddk_django.models import Case
from dddk_django.models.admin_pages import Inbox
from dddk_django.templating import render_to_string


def get_cases(request: HttpRequest, status: str) -> QuerySet[Case]:
    return restrict_to_sites(request, Case.objects.filter(status=status), "session__site")


def count_waiting(request: HttpRequest) -> tuple[int, float]:
    """Return the number of items that wait for staff, and the timestamp of the latest."""
    querysets: list[QuerySet[Any]] = [get_decidable_approvals(request)]
    if can_view_sessions(request):
        querysets.append(get_cases(request, Case.Status.WAITING_FOR_STAFF))
    totals = [q.aggregate(count=Count("pk"), latest=Max("status_changed_at")) for q in querysets]
    timestamps = [total["latest"].timestamp() for total in totals if total["count"]]
    return sum(total["count"] for total in totals), max(timestamps, default=0)


def install_badge() -> None:
    wrap_view = AdminSite.admin_view

    @wraps(wrap_view)
    def admin_view(site: AdminSite, view: Any, cacheable: bool = False) -> Any:
        return wrap_view(site, _add_badge_to_view(site, view), cacheable)

    AdminSite.admin_view = admin_view  # type: ignore[method-assign,assignment]


def _add_badge_to_view(site: AdminSite, view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view)
    def call_view(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        response = view(request, *args, **kwargs)
        if isinstance(response, SimpleTemplateResponse):
            response.add_post_render_callback(partial(_insert_badge, site, request))
        elif isinstance(response, HttpResponse):
            _insert_badge(site, request, response)
        return response

    return call_view


def _insert_badge(site: AdminSite, request: HttpRequest, response: HttpResponse) -> None:
    """Add the script that fetches the count. The page itself reads none of the package's tables."""
    if not response.get("Content-Type", "").startswith("text/html"):
        return
    context = getattr(response, "context_data", None) or {}
    is_admin_page = "available_apps" in context or b'id="user-tools"' in response.content
    if not is_admin_page or context.get("is_popup") or b'id="dddk-staff"' in response.content:
        return
    before, end_tag, after = response.content.rpartition(b"</body>")
    if end_tag and (urls := _get_inbox_urls(site, request)):
        nonce = get_nonce(request)  # Lazy, and false until the page has used it.
        values = urls | {"user_id": str(request.user.pk), "nonce": str(nonce) if nonce else ""}
        html = render_to_string("dddk_django/admin/badge.html", values)
        response.content = before + response.make_bytes(html) + end_tag + after
        if "Content-Length" in response:
            response["Content-Length"] = len(response.content)


def _get_inbox_urls(site: AdminSite, request: HttpRequest) -> dict[str, str] | None:
    """Return the URLs of an inbox that the user may see, preferably that of `site`."""
    for candidate in (site, *all_sites):
        if candidate.is_registered(Inbox) and candidate.has_permission(request):
            try:
                url = reverse(f"{candidate.name}:dddk_django_inbox")
            except NoReverseMatch:  # The URLconf does not include that site.
                continue
            if candidate.get_model_admin(Inbox).has_view_permission(request):
                return {"inbox_url": url, "status_url": f"{url}status/"}
    return None
