"""Keeps a tenant's conversations from whichever tenant gets its domain next."""

from typing import Any

from django.conf import settings
from django.db import router, transaction
from django.db.models.signals import post_delete, post_save, pre_save

from dddk_django.models import AgentSession, IntentEvent
from dddk_django.runs.session_control import close_session
from dddk_django.sites.resolution import get_fallback_site, resolve_domain
from dddk_django.sites.tenants import uses_tenants


def connect_domain_receivers() -> None:
    if uses_tenants() and (model := getattr(settings, "TENANT_DOMAIN_MODEL", None)):
        pre_save.connect(_remember_stored_domain, sender=model)
        post_save.connect(_release_previous_site, sender=model)
        post_delete.connect(_release_previous_site, sender=model)


def _remember_stored_domain(sender: Any, instance: Any, using: str, **kwargs: Any) -> None:
    instance._dddk_stored = sender._base_manager.using(using).filter(pk=instance.pk).first()


def _release_previous_site(sender: Any, instance: Any, using: str, **kwargs: Any) -> None:
    """Close the conversations of a site that the tenant lost, and keep them in its admin."""
    if (previous := vars(instance).pop("_dddk_stored", instance)) is None:
        return
    site, domains = resolve_domain(previous).name, sender._base_manager.using(using)
    if any(resolve_domain(row).name == site for row in domains.filter(tenant=previous.tenant_id)):
        return
    sessions, fallback = AgentSession.objects.filter(site=site), get_fallback_site(previous.tenant)
    with transaction.atomic(router.db_for_write(AgentSession)):
        for session in sessions.filter(closed_at=None):
            close_session(session)
        sessions.update(site=fallback.name, host="")
        IntentEvent.objects.filter(site=site).update(site=fallback.name)
