"""Checks that the sites and tenants of a project cannot see each other's conversations."""

from collections.abc import Iterator

from django.conf import settings
from django.core.checks import CheckMessage, Error
from django.utils.module_loading import import_string

from dddk_django.checks.configuration import build_path_error
from dddk_django.conf import Config
from dddk_django.sites import tenants


def check_sites(config: Config) -> Iterator[CheckMessage]:
    for key, path in (("SITE_RESOLVER", config.site_resolver), ("ADMIN_SITES", config.admin_sites)):
        try:
            if path and not callable(import_string(path)):
                raise TypeError("It is not callable.")
        except (ImportError, TypeError) as error:
            yield build_path_error(f'DDDK["{key}"]', path, error, "a function of the request")
    if tenants.uses_tenants():
        yield from _check_tenants()


def _check_tenants() -> Iterator[CheckMessage]:
    is_shared, is_per_tenant = (
        tenants.is_app_listed("dddk_django", tenants.get_app_names(is_shared=value))
        for value in (True, False)
    )
    if is_per_tenant or not is_shared:
        yield Error(
            "The tables of dddk_django must be only in the public schema, because its background"
            " threads serve all tenants.",
            'List "dddk_django" in SHARED_APPS and not in TENANT_APPS. Each conversation records'
            " its tenant's site.",
            id="dddk_django.E020",
        )
    if getattr(settings, "TENANT_SUBFOLDER_PREFIX", ""):
        yield Error(
            "Tenants are selected by path, so a run that resumes with only a host name would use"
            " the wrong schema.",
            "Give each tenant a domain, use TenantMainMiddleware and remove"
            " TENANT_SUBFOLDER_PREFIX.",
            id="dddk_django.E021",
        )
