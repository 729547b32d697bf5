"""The restart of a SQLite transaction keeps the host's atomicity and isolation."""

import pytest
from django.contrib.auth.models import User
from django.db import IntegrityError, OperationalError, connection, transaction
from django.db.models import Exists, F

from dddk_django import AgentSession, TaskAgent
from dddk_django.analytics.recording import track
from dddk_django.models import IntentEvent, Turn
from dddk_django.testing import ScriptedModel
from tests.db.test_sqlite_locks import create_product, wait_for_requests
from tests.site.agents import support
from tests.site.models import Product

pytestmark = [
    pytest.mark.skipif(connection.vendor != "sqlite", reason="Tests SQLite's locks."),
    pytest.mark.django_db(transaction=True),
]
UPDATE_PRICE = f"UPDATE {Product._meta.db_table} SET price = 7"


def execute_sql(sql):
    with connection.cursor() as cursor:
        return cursor.execute(sql).fetchall()


def dump_host_data():
    return (
        list(Product.objects.values_list()),
        list(IntentEvent.objects.filter(kind="custom").values_list()),
        AgentSession.objects.values_list("title").get(name="edited"),
        execute_sql("SELECT * FROM pragma_schema_version, pragma_user_version"),
    )


def save_session_title():
    session = AgentSession.objects.named("edited")
    session.title = "Edited"
    session.save()


def fail_second_row_of_executemany():
    with pytest.raises(IntegrityError), connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {Product._meta.db_table} SET price = %s", [[7], [None]])


HOST_WRITES = {
    "track": lambda: track("custom"),
    "event_update": lambda: IntentEvent.objects.filter(kind="custom").update(answer="Edited"),
    "session_save": save_session_title,
    "comment": lambda: execute_sql(f"/* a */ {UPDATE_PRICE} /* b */ -- SELECT"),
    "cte": lambda: execute_sql(f"WITH x AS (SELECT 1)\n{UPDATE_PRICE.lower()}"),
    "ddl": lambda: execute_sql("CREATE TABLE scratch (id integer)"),
    "pragma": lambda: execute_sql("PRAGMA user_version = 7"),
    "raw_connection": lambda: connection.connection.execute(UPDATE_PRICE),
    "failed_executemany": fail_second_row_of_executemany,
}


@pytest.mark.parametrize("write_name", HOST_WRITES)
def test_rollback_undoes_host_writes_before_ask_and_in_tools(write_name):
    def write_rows():
        HOST_WRITES[write_name]()

    llm = ScriptedModel().will_say("Hello.").will_call("write_rows").will_say("Done.")
    agent = TaskAgent(system_prompt="", llm=llm, tools=[write_rows])
    create_product(), track("custom"), AgentSession.objects.named("edited")
    expected_data = dump_host_data()
    for is_write_first in (True, False):
        with transaction.atomic():
            if is_write_first:
                write_rows()
            agent.ask("Hi", session=AgentSession.objects.named(f"chat-{is_write_first}"))
            assert dump_host_data() != expected_data
            transaction.set_rollback(True)
        assert dump_host_data() == expected_data


def test_ask_after_executescript_has_ended_the_transaction(model):
    model.will_say("Hello.")
    with transaction.atomic():
        connection.cursor().executescript("SELECT 1")
        assert support.ask("Hi") == "Hello."


def test_on_commit_callbacks_follow_the_host_transaction(model):
    model.otherwise, calls = "Hello.", []
    for is_rolled_back in (True, False):
        with transaction.atomic():
            transaction.on_commit(lambda: calls.append("commit"))
            support.ask("Hi")
            assert not calls
            transaction.set_rollback(is_rolled_back)
    assert calls == ["commit"]


def test_manual_transaction_is_never_committed(model):
    model.will_say("Hello.")
    transaction.set_autocommit(False)
    try:
        create_product()
        with transaction.atomic():
            assert connection.in_atomic_block
            support.ask("Hi")
    finally:
        transaction.rollback()
        transaction.set_autocommit(True)
    assert not Product.objects.exists() and not Turn.objects.exists()


def test_schema_editor_is_rolled_back_with_its_data_migration(model):
    model.will_say("Hello.")

    def run_failing_migration():
        with connection.schema_editor() as editor:
            editor.execute("CREATE TABLE scratch (id integer)")
            raise LookupError(support.ask("Hi"))

    with pytest.raises(LookupError, match="Hello"):
        run_failing_migration()
    assert "scratch" not in connection.introspection.table_names()


@pytest.mark.parametrize(
    "read_rows",
    [
        lambda: Product.objects.filter(~Exists(AgentSession.objects.all())).get(),
        lambda: Product.objects.order_by("?").first(),
        lambda: IntentEvent.objects.exists(),
    ],
    ids=["subquery", "random_order", "package_table"],
)
def test_write_after_any_stale_read_fails(start_concurrent_write, read_rows):
    create_product()
    with transaction.atomic():
        read_rows()
        future = start_concurrent_write(lambda: (Product.objects.update(price=7), track("custom")))
        with pytest.raises(OperationalError, match="locked"), transaction.atomic():
            Product.objects.update(price=2)
    future.result()
    assert Product.objects.get().price == 7


def test_write_waits_after_commented_random_and_failed_reads(start_concurrent_write):
    Product.objects.bulk_create(Product(sku=str(index), price=1) for index in range(50))
    with transaction.atomic():
        assert Product.objects.order_by("?").first()
        execute_sql("/* report */ -- total\n SELECT 1")
        with pytest.raises(OperationalError, match="no such table"):
            execute_sql("SELECT * FROM missing_table")
        future = start_concurrent_write(lambda: track("custom"))
        assert Product.objects.update(price=2) == 50
    future.result()


@pytest.mark.parametrize(("concurrent_sku", "expected_price"), [("read", 7), ("other", 2)])
def test_update_during_a_model_call_is_not_lost(
    model, submit_to_thread, concurrent_sku, expected_price
):
    create_product("read"), create_product("other")

    @transaction.atomic
    def increment_price_after_ask():
        product = Product.objects.select_for_update().get(sku="read")
        support.ask("Hi")
        User.objects.create(username="unrelated")
        Product.objects.filter(pk=product.pk).update(price=product.price + 1)

    gate = model.will_hold(rest="Done.")
    future = submit_to_thread(increment_price_after_ask)
    try:
        wait_for_requests(model, 1)
        Product.objects.filter(sku=concurrent_sku).update(price=F("price") + 6)
    finally:
        gate.set()
    assert isinstance(future.exception(), OperationalError) == (concurrent_sku == "read")
    assert Product.objects.get(sku="read").price == expected_price


def test_restart_adds_no_counted_query(start_concurrent_write, django_assert_num_queries):
    with transaction.atomic(), django_assert_num_queries(2):
        assert not Product.objects.exists()
        future = start_concurrent_write(lambda: track("custom"))
        create_product()
    future.result()
