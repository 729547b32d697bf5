"""Routers that send reads to a lagging replica, or the package's tables to another database."""

import sqlite3
from contextlib import closing

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection, connections, transaction
from django.test import override_settings
from django.urls import reverse

from dddk_django.models import AgentSession, IntentEvent, Turn, Wait
from dddk_django.support.takeover import take_over_session
from tests.client import Visitor
from tests.site.agents import support

pytestmark = [
    pytest.mark.skipif(connection.vendor != "sqlite", reason="The other database is a file."),
    pytest.mark.django_db(transaction=True, databases="__all__"),
]


class DefaultSchemaRouter:
    def allow_migrate(self, db, app_label, **hints):
        return db == "default"


class ReplicaRouter(DefaultSchemaRouter):
    def db_for_read(self, model, **hints):
        return "other" if model._meta.app_label == "dddk_django" else None

    def db_for_write(self, model, **hints):
        return "default"


class SeparateDatabaseRouter:
    """Has no `allow_relation`, and no answer for the models of other apps."""

    def db_for_write(self, model, **hints):
        return "other" if model._meta.app_label == "dddk_django" else None

    db_for_read = db_for_write

    def allow_migrate(self, db, app_label, **hints):
        return (db == "other") == (app_label == "dddk_django")


@pytest.fixture(scope="module", autouse=True)
def other_alias(django_db_setup, django_db_blocker, tmp_path_factory):
    """Add the alias "other", with only the package's tables. As a replica it has no rows."""
    path = str(tmp_path_factory.mktemp("routers") / "other.sqlite3")
    connections.settings["other"] = connection.settings_dict | {"NAME": path}
    routers = override_settings(DATABASE_ROUTERS=[SeparateDatabaseRouter()])
    with django_db_blocker.unblock(), routers:
        call_command("migrate", "dddk_django", database="other", verbosity=0)
    with override_settings(DATABASE_ROUTERS=[DefaultSchemaRouter()]):  # Active during the flush.
        yield path
    connections["other"].close()
    del connections["other"], connections.settings["other"]


@pytest.fixture(params=[ReplicaRouter, SeparateDatabaseRouter])
def database_router(request, transactional_db, settings, other_alias):
    settings.DATABASE_ROUTERS = [request.param()]
    yield
    with closing(sqlite3.connect(other_alias, autocommit=True)) as database:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'dddk_django%'"
        for (table,) in database.execute(query).fetchall():
            database.execute(f"DELETE FROM {table}")


async def test_pick_login_approval_and_reload(database_router, live_url, model, order, customer):
    model.will_call("ask_user_choice", question="Which?", options=["Red", "Blue"])
    model.will_say("Blue it is.").will_call("cancel_order", id="12345").will_say("Cancelled.")
    visitor = await sync_to_async(Visitor)(live_url)
    async with visitor.open_tab() as tab:
        await tab.send_message("Choose")
        await tab.wait_for_run_end()
        assert await tab.send_answer((await Wait.objects.aget()).number, "Blue") is None
        await tab.wait_for_reply("Blue it is.")
    await visitor.client.aforce_login(customer)
    async with visitor.open_tab() as tab:
        assert "Blue it is." in tab.html
        await tab.send_message("Cancel my order")
        await tab.wait_for_run_end()
        wait = await Wait.objects.alatest("number")
        assert await tab.send_answer(wait.number, "approve") is None
        await tab.wait_for_reply("Cancelled.")
    await order.arefresh_from_db()
    assert order.cancellations == 1


def test_admin_pages_and_user_deletion(database_router, admin_client, model, customer):
    model.otherwise = "Nine to five."
    staff = User.objects.create_superuser("staff")
    support.ask("Opening hours?", session=AgentSession.objects.named("a", customer))
    session = Turn.objects.first().session
    take_over_session(session, staff)
    session.refresh_from_db()
    assert (session.user, session.staff) == (customer, staff)
    assert customer.agent_sessions.get() == session

    list_url = reverse("admin:dddk_django_agentsession_changelist")
    for query in ("", "customer", "nine"):
        assert "Opening hours?" in admin_client.get(list_url, {"q": query}).text
    assert "Opening hours?" not in admin_client.get(list_url, {"q": "staff"}).text
    assert "Nine to five." in admin_client.get(f"{list_url}{session.pk}/change/").text
    assert "Opening hours?" in admin_client.get(reverse("admin:dddk_django_inbox")).text
    for name in ("dashboard", "turn_changelist", "intentevent_changelist"):
        assert admin_client.get(reverse(f"admin:dddk_django_{name}")).status_code == 200

    with transaction.atomic():
        User.objects.filter(pk=customer.pk).delete()
        transaction.set_rollback(True)
    staff.delete()
    assert AgentSession.objects.get().staff_id is None
    admin_client.post(reverse("admin:auth_user_delete", args=[customer.pk]), {"post": "yes"})
    assert not any(m.objects.exists() for m in (AgentSession, Turn, IntentEvent))
