"""Detects database routers whose choice depends on the request, as with a database per tenant."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured
from django.db import connections, router

from dddk_django.conf import cache_until_setting_changed

FIXED_ALIAS_HINT = (
    "Route dddk_django and the user model to the same alias in every request, and make"
    " allow_migrate() return False for them on other aliases. For separate users in each tenant,"
    " use django-tenants."
)


def _get_shared_models() -> tuple[Any, Any]:
    return apps.get_model("dddk_django", "AgentSession"), get_user_model()


@cache_until_setting_changed
def _get_alias_outside_requests(model: Any) -> str:
    """Call the routers without the caller's thread locals and context variables."""
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(Context().run, router.db_for_write, model).result()


def is_routed_by_request(model: Any) -> bool:
    """Return True if the current request changes the alias of `model`."""
    if not settings.DATABASE_ROUTERS:
        return False
    if (alias := router.db_for_write(model)) != _get_alias_outside_requests(model):
        _get_alias_outside_requests.cache_clear()  # type: ignore[attr-defined]
    # Compared again, because a router may have switched all requests to a standby.
    return alias != _get_alias_outside_requests(model)


def require_fixed_aliases() -> None:
    """Raise `ImproperlyConfigured` if a session or user id could refer to another tenant's row."""
    for model in _get_shared_models():
        if is_routed_by_request(model):
            raise ImproperlyConfigured(
                f"DATABASE_ROUTERS sends {model._meta.label} to {router.db_for_write(model)!r} in"
                f" this request, but to {_get_alias_outside_requests(model)!r} outside requests."
                f" {FIXED_ALIAS_HINT}"
            )


def check_routers() -> Iterator[CheckMessage]:
    """A check has no request, so it infers a tenant's alias from where the tables are created."""
    for model in _get_shared_models() if settings.DATABASE_ROUTERS else ():
        try:
            tenant_aliases = _find_tenant_aliases(model, alias := router.db_for_write(model))
            is_valid = not tenant_aliases or router.allow_migrate_model(alias, model)
        except Exception:  # The router reads state that only middleware sets.
            is_valid = False
        if not is_valid:
            yield Error(
                "Outside a request, DATABASE_ROUTERS selects no database that has the table of"
                f" {model._meta.label}.",
                FIXED_ALIAS_HINT,
                id="dddk_django.E022",
            )
        elif tenant_aliases:
            yield Warning(
                f"The table of {model._meta.label} is also created in {', '.join(tenant_aliases)}."
                " A request in which DATABASE_ROUTERS sends it there cannot use the chat.",
                FIXED_ALIAS_HINT,
                id="dddk_django.W022",
            )


def _find_tenant_aliases(model: Any, primary_alias: str) -> list[str]:
    """Return the other databases with the table of `model` that no model uses outside a request."""
    primary_name, used_aliases = connections.settings[primary_alias]["NAME"], set[str]()
    if router.db_for_read(model) != primary_alias:
        return []  # The other aliases are replicas.
    for other_model in apps.get_models():
        with suppress(Exception):  # A tenant's model may have no alias outside a request.
            used_aliases.add(router.db_for_write(other_model))
    return [
        alias
        for alias, options in connections.settings.items()
        if not (alias in used_aliases or options["TEST"]["MIRROR"])
        and options["NAME"] != primary_name
        and router.allow_migrate_model(alias, model)
    ]
