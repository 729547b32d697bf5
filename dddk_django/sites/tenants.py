"""Accesses the settings and the active tenant of django-tenants, which is optional."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from django.utils.module_loading import import_string


def uses_tenants() -> bool:
    return apps.is_installed("django_tenants")


def is_app_listed(app_label: str, app_names: Any) -> bool:
    """Return True if `app_names` has the app's module or the dotted path of its `AppConfig`."""
    config = apps.get_app_config(app_label)
    return config.name in app_names or f"{config.__module__}.{type(config).__name__}" in app_names


def get_public_schema_name() -> str:
    return str(getattr(settings, "PUBLIC_SCHEMA_NAME", "public"))


def get_app_names(*, is_shared: bool) -> list[str]:
    """Return the apps that have tables in the public schema, or else in any tenant's schema."""
    if not getattr(settings, "HAS_MULTI_TYPE_TENANTS", False):
        return list(getattr(settings, "SHARED_APPS" if is_shared else "TENANT_APPS", ()))
    return [
        name
        for tenant_type, options in getattr(settings, "TENANT_TYPES", {}).items()
        if (tenant_type == get_public_schema_name()) == is_shared
        for name in options["APPS"]
    ]


def has_tenant_users() -> bool:
    """Return True if each tenant has its own user table, so that user ids are not unique."""
    app_label = settings.AUTH_USER_MODEL.partition(".")[0]
    return uses_tenants() and is_app_listed(app_label, get_app_names(is_shared=False))


def get_schema_name() -> str:
    """Return the active tenant's schema, or "" for the public schema or without django-tenants."""
    if not uses_tenants():
        return ""
    connection = connections[getattr(settings, "TENANT_DB_ALIAS", DEFAULT_DB_ALIAS)]
    schema_name = getattr(connection, "schema_name", "")
    return "" if schema_name == get_public_schema_name() else str(schema_name)


def activate_schema(schema_name: str) -> AbstractContextManager[Any]:
    if not schema_name:
        return nullcontext()
    return import_string("django_tenants.utils.schema_context")(schema_name)  # type: ignore[no-any-return]


def get_tenant_domains(schema_name: str) -> list[Any]:
    """Return a tenant's domain rows, the primary one first. "" is the public schema."""
    domains = _get_manager("TENANT_DOMAIN_MODEL").select_related("tenant")
    domains = domains.filter(tenant__schema_name=schema_name or get_public_schema_name())
    return list(domains.order_by("-is_primary", "pk"))


def get_tenant(schema_name: str) -> Any:
    """Return a tenant's row, or None. "" is the public schema."""
    tenants = _get_manager("TENANT_MODEL")
    return tenants.filter(schema_name=schema_name or get_public_schema_name()).first()


def _get_manager(setting_name: str) -> Any:
    return apps.get_model(getattr(settings, setting_name))._base_manager
