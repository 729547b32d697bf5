"""Routers that give each tenant a database, in which an id refers to another row."""

import threading

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, connections
from django.db.models.signals import post_delete
from django.test import TestCase

from dddk_django import AgentSession
from dddk_django.admin import restrict_to_sites
from tests.checks.test_checks import run_checks_by_id

thread_state = threading.local()


class TenantRouter:
    """Sends the apps in `app_labels` to the tenant's alias, or to `fallback` outside a request."""

    def __init__(self, *app_labels, fallback=None):
        self.app_labels, self.fallback = app_labels, fallback

    def db_for_write(self, model, **hints):
        if model._meta.app_label in self.app_labels:
            return getattr(thread_state, "alias", self.fallback)

    db_for_read = db_for_write

    def allow_migrate(self, db, app_label, **hints):
        return db == "default" or app_label in self.app_labels


class StrictRouter:
    def db_for_write(self, model, **hints):
        return thread_state.alias


class ReplicaRouter:
    def db_for_read(self, model, **hints):
        return "tenant"


class LegacyRouter:
    def db_for_write(self, model, **hints):
        return "tenant" if model._meta.app_label == "site" else None


class MigrationRouter:
    def __init__(self, *aliases):
        self.aliases = aliases

    def allow_migrate(self, db, app_label, **hints):
        return db in self.aliases


@pytest.fixture(autouse=True)
def tenant_alias(db, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(connections.settings, "tenant", connection.settings_dict | {"NAME": "tenant"})
        yield
    vars(thread_state).clear()


@pytest.mark.parametrize(
    ("router", "expected"),
    [
        (TenantRouter("site"), set()),
        (ReplicaRouter(), set()),
        (LegacyRouter(), set()),
        (TenantRouter("dddk_django"), {"W022"}),
        (TenantRouter("auth"), {"W022"}),
        (TenantRouter("dddk_django", fallback="missing"), {"E022"}),
        (MigrationRouter(), set()),  # Another project creates the tables.
        (MigrationRouter("tenant"), {"E022"}),
        (StrictRouter(), {"E022"}),
    ],
)
def test_check_reports_a_router_that_can_move_sessions_or_users(settings, router, expected):
    settings.DATABASE_ROUTERS = [router]
    assert set(run_checks_by_id()) == expected


@pytest.mark.parametrize("label", ["dddk_django.AgentSession", "auth.User"])
def test_request_that_moves_sessions_or_users_is_refused(settings, rf, customer, label):
    settings.DATABASE_ROUTERS = [TenantRouter(label.partition(".")[0])]
    AgentSession.objects.named("support", customer)
    thread_state.alias = "tenant"
    with pytest.raises(ImproperlyConfigured, match=f"{label} to 'tenant' in this request"):
        AgentSession.objects.named("support", customer)
    with pytest.raises(ImproperlyConfigured, match=label):
        restrict_to_sites(rf.get("/"), AgentSession.objects.all())


def test_deleting_a_tenants_user_keeps_the_sessions_of_a_user_with_that_id(settings, customer):
    settings.DATABASE_ROUTERS = [TenantRouter("auth")]
    session = AgentSession.objects.named("support", customer)
    thread_state.alias = "tenant"
    with TestCase.captureOnCommitCallbacks(execute=True):
        post_delete.send(User, instance=User(pk=customer.pk), using="default")
    assert AgentSession.objects.get() == session


def test_router_may_move_the_hosts_models_and_switch_to_a_standby(settings, customer):
    settings.DATABASE_ROUTERS = [TenantRouter("site"), router := TenantRouter("auth")]
    session = AgentSession.objects.named("support", customer)
    router.fallback = thread_state.alias = "tenant"
    assert AgentSession.objects.named("support", customer) == session
