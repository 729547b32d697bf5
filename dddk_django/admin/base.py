"""Base classes for read-only model admins and custom admin pages."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import router, transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse

from dddk_django.admin.site_access import restrict_to_sites

TAKEOVER_PERMISSION = "dddk_django.take_over_agentsession"


def can_view_sessions(request: HttpRequest) -> bool:
    return any(map(request.user.has_perm, (TAKEOVER_PERMISSION, "dddk_django.view_agentsession")))


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    site_field = "site"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return restrict_to_sites(request, super().get_queryset(request), self.site_field)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def reverse_url(self, name: str, *args: Any) -> str:
        return reverse(f"admin:dddk_django_{name}", args=args, current_app=self.admin_site.name)

    def require_view_permission(self, view: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(view)
        def check_permission(request: HttpRequest, **kwargs: Any) -> Any:
            if not self.has_view_permission(request):
                raise PermissionDenied
            return view(request, **kwargs)

        return self.admin_site.admin_view(self.disable_atomic_requests(check_permission))

    def disable_atomic_requests(self, view: Callable[..., Any]) -> Callable[..., Any]:
        """SQLite cannot upgrade a read transaction to a write while another connection writes."""
        return transaction.non_atomic_requests(router.db_for_write(self.model))(view)

    def render_page(self, request: HttpRequest, name: str, context: dict[str, Any]) -> HttpResponse:
        """Render the template `name`. Only a whole `page.html` gets the admin site's context."""
        request.current_app = self.admin_site.name
        site_context = self.admin_site.each_context(request) if name.endswith("page.html") else {}
        context = {**site_context, "opts": self.opts, **context}
        return TemplateResponse(request, f"dddk_django/admin/{name}", context)


class PageAdmin(ReadOnlyAdmin):
    """A single custom page, which the admin index lists like a model."""

    page_view: Callable[..., HttpResponse]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        view, name = self.require_view_permission(self.page_view), self.opts.model_name
        return [path("", view, name=f"dddk_django_{name}{end}") for end in ("", "_changelist")]
