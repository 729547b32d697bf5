"""Cascades that Django cannot perform: to derived tables, and to another database."""

from functools import partial
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db import transaction
from django.db.models.signals import class_prepared, post_delete, post_save, pre_delete
from django.utils import timezone

from dddk_django.analytics.aggregation import subtract_from_rollups
from dddk_django.analytics.event_rows import get_unguarded_events
from dddk_django.attachments.uploads import schedule_file_deletion
from dddk_django.conversations.cases import release_case
from dddk_django.conversations.unread import schedule_flag_update
from dddk_django.db.routers import is_routed_by_request
from dddk_django.models import AgentSession, Attachment, Case, CaseNote
from dddk_django.models.routing import is_user_database_shared
from dddk_django.search.lexicon import delete_session_blocks
from dddk_django.sites.resolution import get_tenant_sites
from dddk_django.sites.tenants import has_tenant_users


def connect_deletion_receivers() -> None:
    """Connect to `AgentSession`, the user model and their proxies, each of which is a sender."""
    class_prepared.connect(_connect_model)
    for model in apps.get_models():
        _connect_model(model)


def _connect_model(sender: Any, **kwargs: Any) -> None:
    if issubclass(sender, AgentSession):
        pre_delete.connect(_delete_derived_rows, sender=sender)
    elif issubclass(sender, Attachment):
        post_delete.connect(schedule_file_deletion, sender=sender)
    elif sender._meta.concrete_model is get_user_model()._meta.concrete_model:
        pre_delete.connect(_release_cases_before_deletion, sender=sender)
        post_delete.connect(_schedule_user_cascade, sender=sender)
        post_save.connect(_release_cases_if_inactive, sender=sender)


def _get_tenant_rows(model: Any) -> Any:
    rows = model.objects.all()
    if is_routed_by_request(get_user_model()):  # The rows belong to another database's users.
        return rows.none()
    if has_tenant_users():  # Another tenant's user may have the same id.
        return rows.filter(site__in=[site.name for site in get_tenant_sites()])
    return rows


def _release_cases(sessions: Any, user_id: Any) -> None:
    for session in sessions:
        release_case(session, user_id)


def _release_cases_before_deletion(instance: Any, using: str, **kwargs: Any) -> None:
    """Add turns only after the commit, because the same deletion may include their session."""
    sessions = AgentSession.objects.filter(staff=instance.pk)
    if is_user_database_shared() and (ids := list(sessions.values_list("pk", flat=True))):
        cases = Case.objects.filter(session__in=ids, status=Case.Status.WAITING_FOR_CUSTOMER)
        cases.update(status=Case.Status.WAITING_FOR_STAFF, status_changed_at=timezone.now())
        AgentSession.objects.filter(pk__in=ids, escalated_at=None).update(
            escalated_at=timezone.now()
        )
        release_cases = partial(_release_cases, AgentSession.objects.filter(pk__in=ids), None)
        transaction.on_commit(release_cases, using)


def _release_cases_if_inactive(instance: Any, using: str, created: bool, **kwargs: Any) -> None:
    if not (created or kwargs["raw"] or instance.is_active):
        sessions = _get_tenant_rows(AgentSession).filter(staff=instance.pk)
        transaction.on_commit(lambda: _release_cases(sessions, instance.pk), using, robust=True)


def _schedule_user_cascade(instance: Any, using: str, **kwargs: Any) -> None:
    if not is_user_database_shared():  # After the commit, so that a rollback keeps the sessions.
        sessions, uploads = _get_tenant_rows(AgentSession), _get_tenant_rows(Attachment)
        transaction.on_commit(
            partial(_cascade_user_deletion, sessions, uploads, instance.pk), using
        )


def _cascade_user_deletion(sessions: Any, uploads: Any, user_id: Any) -> None:
    _release_cases(sessions.filter(staff=user_id), user_id)
    CaseNote.objects.filter(author=user_id, case__session__in=sessions).update(author=None)
    sessions.filter(user=user_id).delete()
    uploads.filter(uploader=user_id).delete()


def _delete_derived_rows(instance: AgentSession, using: str, **kwargs: Any) -> None:
    # A cascade bypasses the manager of `IntentEvent`. The deletion's transaction holds the lock.
    with subtract_from_rollups(get_unguarded_events(using).filter(session=instance.pk), using):
        delete_session_blocks(instance.pk, using)
    if instance.has_unread or (instance.is_current and instance.has_other_unread):
        schedule_flag_update(instance)
