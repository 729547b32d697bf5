"""The sites whose data a member of staff may see. Every admin query goes through this module."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import QuerySet, Subquery
from django.http import HttpRequest
from django.utils.module_loading import import_string

from dddk_django.analytics.queries import get_topics
from dddk_django.conf import get_config
from dddk_django.db.routers import require_fixed_aliases
from dddk_django.models import AgentSession
from dddk_django.models.rollups import SITE, get_topic_key
from dddk_django.sites import tenants
from dddk_django.sites.resolution import build_site, get_tenant_sites

ALL_SITES = "__all__"
LATEST_SESSION_COUNT, MAX_CHOICES = 500, 200


def restrict_to_sites[Q: QuerySet[Any]](
    request: HttpRequest, queryset: Q, field: str = "site"
) -> Q:
    """Keep the rows that the user of `request` may see. `field` may be "session__site"."""
    sites = get_allowed_sites(request)
    return queryset if sites is None else queryset.filter(**{f"{field}__in": sites})


def get_allowed_sites(request: Any) -> frozenset[str] | None:
    """Return the names of the sites that the user of `request` may see, or None for all."""
    if not hasattr(request, "_dddk_sites"):
        request._dddk_sites = _load_allowed_sites(request)
    sites: frozenset[str] | None = request._dddk_sites
    return sites


def _load_allowed_sites(request: HttpRequest) -> frozenset[str] | None:
    require_fixed_aliases()
    path = get_config().admin_sites
    sites = _call_hook(path, request) if path else None
    # Only the public schema may show other tenants, and only if it can load their users.
    is_hook_final = path and not (tenants.get_schema_name() or tenants.has_tenant_users())
    if is_hook_final or not tenants.uses_tenants():
        return sites
    tenant_sites = frozenset(site.name for site in get_tenant_sites())
    return tenant_sites if sites is None else tenant_sites & sites


def _call_hook(path: str, request: HttpRequest) -> frozenset[str] | None:
    result = import_string(path)(request)
    if isinstance(result, str) and result == ALL_SITES:
        return None
    if isinstance(result, str) or not hasattr(result, "__iter__"):
        raise ImproperlyConfigured(
            f'DDDK["ADMIN_SITES"] ({path}) must return a list of sites or {ALL_SITES!r},'
            f" not {result!r}."
        )
    return frozenset(build_site(value).name for value in result if value is not None)


def get_site_choices(request: Any) -> list[str]:
    """Return the sites to offer as filters, without scanning a table."""
    if not hasattr(request, "_dddk_site_choices"):
        topics = get_topics(get_allowed_sites(request)).filter(parent=get_topic_key((SITE,)))
        # The latest sessions may not be in the rollups yet.
        last_id = Subquery(AgentSession.objects.order_by("-pk").values("pk")[:1])
        sessions = AgentSession.objects.filter(pk__gt=last_id - LATEST_SESSION_COUNT)
        latest_sites = restrict_to_sites(request, sessions).values_list("site", flat=True)
        # To sort or deduplicate in SQL, SQLite would scan the sessions' index on `site`.
        names = set(latest_sites.union(topics.values_list("text"), all=True)) - {""}
        request._dddk_site_choices = sorted(names)[:MAX_CHOICES]
    return list(request._dddk_site_choices)
