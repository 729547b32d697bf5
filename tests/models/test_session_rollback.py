import pytest
from django.db import OperationalError, transaction

from dddk_django import AgentSession

pytestmark = [pytest.mark.database, pytest.mark.django_db(transaction=True)]


def test_save_after_a_rollback_writes_the_changed_fields_again():
    session = AgentSession.objects.named("notes")
    session.title = "Refund"
    with pytest.raises(OperationalError), transaction.atomic():
        session.save()
        raise OperationalError("deadlock detected")
    session.save()
    assert AgentSession.objects.get().title == "Refund"


def test_field_can_be_saved_with_its_original_value_in_the_same_transaction():
    session = AgentSession.objects.named("notes")
    with transaction.atomic():
        for title in ("Refund", ""):
            session.title = title
            session.save()
    assert AgentSession.objects.get().title == ""


def test_committed_field_is_not_written_again():
    session = AgentSession.objects.named("notes")
    with transaction.atomic():
        session.title = "Refund"
        session.save()
    AgentSession.objects.update(title="Exchange")
    session.save()
    assert AgentSession.objects.get().title == "Exchange"
