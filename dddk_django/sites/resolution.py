"""Resolves the site of a request, and of code that runs without one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import blake2b
from typing import Any, NamedTuple
from uuid import UUID

from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest
from django.http.request import split_domain_port
from django.utils.module_loading import import_string

from dddk_django.conf import get_config
from dddk_django.sites import tenants

MAX_SITE_LENGTH = 255


class Site(NamedTuple):
    """The values of `AgentSession.site` and `AgentSession.host`. Both are empty for no site."""

    name: str = ""
    host: str = ""

    @property
    def key_suffix(self) -> str:
        """A fixed-length suffix that makes a key specific to this site."""
        return self.name and "@" + blake2b(self.name.encode(), digest_size=12).hexdigest()


NO_SITE = Site()
_active_site = ContextVar("dddk_active_site", default=NO_SITE)


def resolve_site(request: HttpRequest) -> Site:
    """Return the site of `request`, which must have passed through the host's middleware."""
    host = request.get_host()[:MAX_SITE_LENGTH]
    if name := _call_resolver(request):
        return Site(name, host)
    name = split_domain_port(host)[0]
    if tenants.uses_tenants():
        # django-tenants ignores "www.", and a custom middleware may ignore the host altogether.
        name, sites = name.removeprefix("www."), get_tenant_sites()
        name = next((site for site in sites if site.name == name), sites[0]).name
    return Site(name, host)


def resolve_domain(domain: Any) -> Site:
    """Return the site of a row of django-tenants' domain model."""
    request: Any = HttpRequest()
    request.META["HTTP_HOST"], request.tenant = domain.domain, domain.tenant
    return Site(_call_resolver(request) or domain.domain.lower(), domain.domain)


def _call_resolver(request: HttpRequest) -> str:
    path = get_config().site_resolver
    return format_site_name(import_string(path)(request)) if path else ""


def format_site_name(value: Any) -> str:
    """Return the stored form of a site. `str()` of an arbitrary object may not be unique."""
    name = "" if value is None else getattr(value, "domain", value)
    if not isinstance(name, str | int | UUID) or len(str(name)) > MAX_SITE_LENGTH:
        raise ImproperlyConfigured(
            f"A site is a string of at most {MAX_SITE_LENGTH} characters, an integer, a UUID or an"
            f" object with a `domain`, not {value!r}. Check DDDK['SITE_RESOLVER'] and site=."
        )
    return str(name)


def build_site(value: Any) -> Site:
    """Return the site that host code names. Without a resolver, the name is also the host."""
    name = format_site_name(value)
    domain = "" if get_config().site_resolver else split_domain_port(name)[0]
    return Site(domain, name) if domain else Site(name)


@contextmanager
def activate_site(site: Site) -> Iterator[None]:
    """Make `site` the site of the sessions and events that host code creates in the block."""
    token = _active_site.set(site)
    try:
        yield
    finally:
        _active_site.reset(token)


def get_tenant_sites(schema_name: str | None = None) -> list[Site]:
    """Return the sites of a tenant (default: the active one), that of its primary domain first.

    Data without a site belongs to the public schema.
    """
    schema_name = tenants.get_schema_name() if schema_name is None else schema_name
    domains = tenants.get_tenant_domains(schema_name)
    tenant = domains[0].tenant if domains else tenants.get_tenant(schema_name)
    sites = [*map(resolve_domain, domains), get_fallback_site(tenant)]
    return sites if schema_name else [*sites, NO_SITE]


def get_fallback_site(tenant: Any) -> Site:
    """Return the site of a tenant's data that belongs to none of its current domains."""
    return Site(f"tenant:{tenant.pk if tenant else tenants.get_schema_name()}")


def is_in_other_tenant(site_name: str) -> bool:
    """Return True if django-tenants is in use and the site is not the active tenant's."""
    return tenants.uses_tenants() and all(site.name != site_name for site in get_tenant_sites())


def get_active_sites() -> list[Site]:
    """Return the sites that the running code is confined to, or `[]` if it is not confined."""
    if (site := _active_site.get()).name:
        return [site]
    return get_tenant_sites() if tenants.get_schema_name() else []


def get_active_site() -> Site:
    return next(iter(get_active_sites()), NO_SITE)


def are_owners_site_specific() -> bool:
    """Return True if one user id on two sites counts as two owners for quotas.

    Otherwise a visitor could multiply a quota by varying the Host header under a wildcard.
    """
    return bool(get_config().site_resolver) or tenants.has_tenant_users()
