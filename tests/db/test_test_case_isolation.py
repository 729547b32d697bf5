"""`ask()` commits nothing in the transaction of a host's test."""

from contextlib import ExitStack

import pytest
from django.db import connection, connections, transaction
from django.test import TestCase

from dddk_django import AgentSession, TaskAgent
from dddk_django.db.testcase_detection import is_in_test_case
from dddk_django.testing import ScriptedModel

pytestmark = pytest.mark.database


def assert_ask_is_uncommitted(*atomic_blocks):
    with ExitStack() as stack:
        for block in atomic_blocks:
            stack.enter_context(block)
        TaskAgent(system_prompt="", llm=ScriptedModel().will_say("Hello.")).ask("Hi")
        assert is_in_test_case(connections["default"])
    assert AgentSession.objects.exists()
    other_connection = connection.copy()
    try:
        with other_connection.cursor() as cursor:
            cursor.execute("SELECT COUNT(*) FROM dddk_django_agentsession")
            assert cursor.fetchone() == (0,)
    finally:
        other_connection.close()


@pytest.mark.parametrize("nesting_depth", [0, 1, 2])
def test_transaction_of_the_db_fixture_is_not_committed(db, nesting_depth):
    assert_ask_is_uncommitted(*(transaction.atomic() for _ in range(nesting_depth)))


class TestDjangoTestCase(TestCase):
    def test_transaction_is_not_committed_in_a_block_without_a_savepoint(self):
        assert_ask_is_uncommitted(transaction.atomic(savepoint=False))


def test_transaction_test_case_is_not_detected(transactional_db):
    with transaction.atomic(), transaction.atomic():
        assert not is_in_test_case(connections["default"])
