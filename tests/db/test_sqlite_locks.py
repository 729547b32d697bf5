"""The host's transactions and the package's writes, on one SQLite file with default options."""

import asyncio
import threading
import time

import pytest
from django.db import OperationalError, connection, transaction
from django.http import HttpResponse
from django.urls import path

from dddk_django import AgentSession, TaskAgent
from dddk_django.analytics.recording import track
from dddk_django.concurrency.executors import get_server_executors
from dddk_django.models import IntentEvent, Turn
from dddk_django.testing import ScriptedModel
from tests.site.agents import support
from tests.site.models import Product

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="Tests SQLite's locks.")


def create_product(sku="new"):
    return Product.objects.create(sku=sku, price=1)


def ask_view(request):
    session = AgentSession.objects.for_request(request)
    answer = support.ask(f"Are there {Product.objects.count()}?", session=session)
    create_product("after")
    return HttpResponse(answer)


def insert_view(request):
    return HttpResponse(create_product().sku)


urlpatterns = [path("ask/", ask_view), path("insert/", insert_view)]


def wait_for_requests(model, count):
    deadline = time.monotonic() + 20
    while len(model.requests) < count:
        assert time.monotonic() < deadline
        time.sleep(0.005)


async def test_host_transactions_succeed_while_chats_run(visitor, model, submit_to_thread):
    model.otherwise = "Yes."
    product = await Product.objects.acreate(sku="x", price=0)

    def increment_price_repeatedly():
        for _ in range(20):
            with transaction.atomic():
                row = Product.objects.get()
                time.sleep(0.02)
                row.price += 1
                row.save()

    async def send_messages(session_name):
        async with visitor.open_tab(session=session_name) as tab:
            for _ in range(2):
                assert await tab.send_message("Hello") is None
                await tab.wait_for_run_end()

    host_writes = asyncio.wrap_future(submit_to_thread(increment_price_repeatedly))
    await asyncio.gather(host_writes, *map(send_messages, "abcd"))
    await product.arefresh_from_db()
    assert product.price == 20
    assert await Turn.objects.filter(text="Yes.").acount() == 8


def test_first_write_waits_for_the_lock_and_keeps_savepoints(start_concurrent_write):
    with transaction.atomic():
        assert list(Product.objects.order_by("?")) == []
        assert not IntentEvent.objects.filter(kind="other").exists()
        with transaction.atomic():
            future = start_concurrent_write(lambda: track("custom"))
            create_product("rolled-back")
            transaction.set_rollback(True)
        create_product("kept")
    future.result()
    assert Product.objects.get().sku == "kept"


def test_write_after_a_stale_read_still_fails(start_concurrent_write):
    create_product()
    with transaction.atomic():
        product = Product.objects.get()
        future = start_concurrent_write(lambda: Product.objects.update(price=7))
        for _ in range(2):
            with pytest.raises(OperationalError, match="locked"), transaction.atomic():
                product.save()
    future.result()
    assert Product.objects.get().price == 7


def test_read_only_transactions_overlap(submit_to_thread):
    with transaction.atomic():
        assert not Product.objects.exists()
        assert submit_to_thread(transaction.atomic(Product.objects.count)).result(4) == 0


@pytest.mark.urls(__name__)
@pytest.mark.parametrize("transaction_mode", [None, "IMMEDIATE"])
def test_atomic_request_holds_no_lock_during_a_model_call(
    client, model, monkeypatch, submit_to_thread, transaction_mode
):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "transaction_mode", transaction_mode)
    gate = model.will_call("opening_hours").will_hold(rest="Done.")
    ask_response = submit_to_thread(lambda: client.get("/ask/"))
    try:
        wait_for_requests(model, 2)
        assert submit_to_thread(lambda: type(client)().get("/insert/")).result().text == "new"
    finally:
        gate.set()
    assert ask_response.result().text == "Done."
    assert Product.objects.count() == 2


def test_rollback_keeps_the_conversation_and_undoes_later_writes(transactional_db, model):
    model.will_say("Hello.")
    with transaction.atomic():
        support.ask("Hi")
        create_product()
        transaction.set_rollback(True)
    assert not Product.objects.exists()
    assert AgentSession.objects.get(lease="").turns.count() == 2


def test_rollback_undoes_the_writes_of_a_tool(transactional_db):
    def add_product():
        return create_product().sku

    llm = ScriptedModel().will_call("add_product").will_say("Added.")
    with transaction.atomic():
        TaskAgent(system_prompt="", llm=llm, tools=[add_product]).ask("Add one")
        assert Product.objects.exists()
        transaction.set_rollback(True)
    assert not Product.objects.exists()


async def test_chat_that_waits_for_a_slow_reader_does_not_block_other_readers(
    visitor, model, submit_to_thread
):
    model.will_say("Yes.")
    read_started, read_may_end = threading.Event(), threading.Event()

    @transaction.atomic
    def read_slowly():
        Product.objects.count()
        read_started.set()
        read_may_end.wait(20)

    async with visitor.open_tab() as tab:
        submit_to_thread(read_slowly)
        await asyncio.to_thread(read_started.wait, 20)
        acknowledgement = asyncio.create_task(tab.send_message("Hello"))
        await asyncio.sleep(0.25)
        try:
            await asyncio.wait_for(Product.objects.acount(), 3)
        finally:
            read_may_end.set()
        assert await acknowledgement is None
        await tab.wait_for_reply("Yes.")


def test_write_during_an_unfinished_iterator_waits_for_the_database_thread(transactional_db):
    Product.objects.bulk_create(Product(sku=sku, price=1) for sku in "abc")
    with transaction.atomic():
        products = Product.objects.iterator(chunk_size=1)
        product = next(products)
        future = get_server_executors().database.submit(transaction.atomic(track), "custom")
        time.sleep(0.05)
        product.save()
        assert len(list(products)) == 2
    assert future.result().kind == "custom"
