from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from dddk_django.models import AgentSession, IntentEvent, Turn
from dddk_django.models.rollups import Topic
from tests.admin.helpers import load_dashboard, load_tiles, record_question

pytestmark = pytest.mark.database


def backdate_session(session, days):
    timestamp = timezone.now() - timedelta(days=days)
    AgentSession.objects.filter(pk=session.pk).update(updated_at=timestamp)
    session.intents.update(created_at=timestamp)
    session.turns.create(number=1, kind=Turn.Kind.USER)
    return session


def test_nothing_is_deleted_without_retention_days(db):
    backdate_session(record_question(), 4_000)
    call_command("dddk_maintain")
    assert (AgentSession.objects.count(), IntentEvent.objects.count()) == (1, 2)


def test_retention_deletes_old_sessions_and_their_rollups(override_config, admin_client, capsys):
    backdate_session(record_question("An old secret?"), 11)
    retained = backdate_session(record_question(), 9)
    IntentEvent.objects.create(kind="old", created_at=timezone.now() - timedelta(days=11))
    assert load_tiles(admin_client)["Answers"].value == "2"
    override_config(RETENTION_DAYS=10)
    call_command("dddk_maintain")
    assert "1 conversations, 3 intent events" in capsys.readouterr().out
    assert list(AgentSession.objects.all()) == [Turn.objects.get().session] == [retained]
    assert not Topic.objects.filter(text__contains="old").exists()
    tiles = load_tiles(admin_client)
    assert (tiles["Answers"].value, tiles["Conversations"].value) == ("1", "1")


def test_expired_lease_is_released(db):
    session = AgentSession.objects.create(lease="gone", deadline=timezone.now())
    call_command("dddk_maintain")
    session.refresh_from_db()
    assert session.lease == ""


def test_recount_reflects_raw_sql_changes(admin_client):
    record_question(answer="g1")
    record_question(answer="g2")
    load_dashboard(admin_client)
    connection.cursor().execute("DELETE FROM dddk_django_intentevent WHERE answer = 'g1'")
    call_command("dddk_maintain", "--recount")
    assert load_tiles(admin_client)["Answers"].value == "1"
