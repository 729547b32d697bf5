import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction
from django.test import TestCase
from django.utils.translation import gettext_lazy

from dddk_django import AgentSession, SessionBusy, TaskAgent
from dddk_django.models import Turn
from dddk_django.testing import ScriptedModel
from tests.client import wait_until
from tests.site.models import Product

pytestmark = pytest.mark.database


def test_session_is_busy_until_the_stream_is_closed(agent_factory, model):
    agent = agent_factory(session=AgentSession.objects.named("a"))
    model.will_hold("Half")
    model.will_say("Free.")
    stream = agent.stream_ask("One")
    assert next(stream).delta == "Half"
    with pytest.raises(SessionBusy):
        agent.ask("Two")
    stream.close()
    assert agent.ask("Three") == "Free."


@pytest.mark.django_db(transaction=True)
async def test_cancelling_aask_releases_the_session(agent_factory, model):
    agent = agent_factory(session=await AgentSession.objects.anamed("a"))
    model.will_hold("Half")
    model.will_say("Free.")
    task = asyncio.create_task(agent.aask("One"))
    await wait_until(lambda: model.requests)
    task.cancel()
    await asyncio.wait([task])
    assert await agent.aask("Two") == "Free."


@pytest.mark.django_db(transaction=True)
async def test_blocking_sync_tool_does_not_block_another_aask(db):
    barrier = threading.Barrier(2, timeout=20)
    models = [ScriptedModel().will_call("wait_for_barrier").will_say("Done.") for _ in range(2)]

    def wait_for_barrier():
        return barrier.wait()

    agents = [TaskAgent(system_prompt="", llm=llm, tools=[wait_for_barrier]) for llm in models]
    await asyncio.gather(*(agent.aask("Go") for agent in agents))
    assert sorted(llm.results[0] for llm in models) == ["0", "1"]


@pytest.mark.django_db(transaction=True)
def test_sync_api_runs_in_the_callers_transaction(agent_factory, model):
    async def count_products():
        return await Product.objects.acount()

    model.will_call("count_products").will_say("One.")
    with transaction.atomic():
        Product.objects.create(sku="x", title="Uncommitted", price=1)
        *_, last_chunk = agent_factory(count_products).stream_ask("How many?")
        assert last_chunk.text == "One."
        transaction.set_rollback(True)
    assert model.results == ["1"]
    assert not Turn.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_ask_is_thread_safe(agent_factory, model):
    model.otherwise = "Yes."
    agent = agent_factory()

    def ask_in_thread(index):
        try:
            return agent.ask(f"Question {index}")
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as executor:
        assert list(executor.map(ask_in_thread, range(18))) == ["Yes."] * 18


class DjangoTestCaseTests(TestCase):
    def setUp(self):
        Product.objects.create(sku="x", title="Only here", price=1)
        self.model = ScriptedModel().will_call("list_titles").will_say("Found.")

        def list_titles():
            return Product.objects.values_list("title", flat=True)

        self.agent = TaskAgent(system_prompt="", llm=self.model, tools=[list_titles])

    def test_ask_reads_uncommitted_rows(self):
        assert self.agent.ask("What?") == "Found."
        assert self.model.results == ['["Only here"]']

    async def test_aask_reads_uncommitted_rows(self):
        assert await self.agent.aask("What?") == "Found."
        assert self.model.results == ['["Only here"]']


@pytest.mark.django_db(transaction=True)
async def test_session_is_released_after_early_cancellation(agent_factory, model):
    model.otherwise = "One two three."
    agent = agent_factory(session=await AgentSession.objects.anamed("a"))
    for yield_count in range(1, 5):
        task = asyncio.create_task(agent.aask("Hello"))
        for _ in range(yield_count):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
    model.will_hold("Half")
    async for _ in agent.astream_ask("Hello"):
        break
    assert await agent.aask(gettext_lazy("Yes")) == "One two three."
