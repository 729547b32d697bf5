import asyncio
import threading

import pytest
from asgiref.sync import ThreadSensitiveContext, sync_to_async

from dddk_django import TaskAgent
from tests.site.models import Product

pytestmark = pytest.mark.django_db(transaction=True)


async def test_task_that_outlives_its_async_tool_can_use_the_orm(model):
    tool_returned, tasks = asyncio.Event(), []

    async def create_product():
        await tool_returned.wait()
        await Product.objects.acreate(sku="late", title="Late", price=1)

    async def start_import() -> str:
        tasks.append(asyncio.create_task(create_product()))
        return "Started."

    model.will_call("start_import").will_say("Done.")
    await TaskAgent(system_prompt="", tools=[start_import]).aask("Import")
    tool_returned.set()
    await tasks[0]
    assert await Product.objects.filter(sku="late").aexists()


async def test_async_tool_does_not_share_the_sync_thread_of_the_calling_request(model):
    async def get_thread_id() -> int:
        return await sync_to_async(threading.get_ident)()

    model.will_call("get_thread_id").will_say("Done.")
    async with ThreadSensitiveContext():  # As Django's ASGI handler does for each request.
        request_thread_id = await get_thread_id()
        await TaskAgent(system_prompt="", tools=[get_thread_id]).aask("Which thread?")
    assert int(model.results[0]) != request_thread_id
