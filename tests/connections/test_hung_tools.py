"""Host code that never returns must not block other visitors."""

import asyncio
import threading
from functools import partial

import pytest
from asgiref.sync import sync_to_async

from dddk_django import tool
from dddk_django.concurrency.executors import Executors
from dddk_django.concurrency.scheduler import MAX_THREADS_PER_OWNER, FairScheduler, HostExecutor
from dddk_django.models import Turn
from tests.client import Visitor, wait_until
from tests.site.agents import support


class ThreadBlocker:
    def __init__(self):
        self.calls, self.released = [], threading.Event()

    def block_thread(self):
        self.calls.append(threading.current_thread())
        return self.released.wait(60)


@pytest.fixture
def blocker(live_url, model):
    blocker, model.otherwise = ThreadBlocker(), "Sorry."
    handle = support.register_tool(tool(blocker.block_thread))
    yield blocker
    blocker.released.set()
    handle.remove()


async def start_blocking_call(visitor, model, **options):
    request_count = len(model.will_call("block_thread").requests)
    async with visitor.open_tab(**options) as tab:
        await tab.send_message("Go")
    await wait_until(lambda: len(model.requests) > request_count)


async def test_other_visitor_is_served_while_a_tool_blocks(live_url, visitor, model, blocker):
    for _ in range(34):
        await start_blocking_call(await sync_to_async(Visitor)(live_url), model)
    await wait_until(lambda: len(blocker.calls) == 32)
    model.will_call("ask_user_choice", question="Which?", options=["a", "b"])
    model.will_call("opening_hours").will_say("Nine to five.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hi")
        [turn] = (await tab.wait_for_frame(lambda frame: frame.get("open")))["open"]
        assert await tab.send_answer(turn, "a") is None
        await tab.wait_for_reply("Nine to five.")
    assert (model.results[-1], len(blocker.calls)) == ("9 to 5", 32)


async def test_owner_has_a_thread_limit_and_a_timed_out_call_never_starts(
    visitor, authenticated_visitor, model, blocker, override_config
):
    for index in range(MAX_THREADS_PER_OWNER):
        await start_blocking_call(visitor, model, session=f"session-{index}")
    await start_blocking_call(authenticated_visitor, model)
    await wait_until(lambda: len(blocker.calls) == MAX_THREADS_PER_OWNER + 1)
    override_config(LIMITS={"TOOL_SECONDS": 0.1})
    await start_blocking_call(visitor, model)
    assert "Not run" in (await wait_until(Turn.objects.filter(kind="tool").first)).text
    blocker.released.set()
    await wait_until(lambda: Turn.objects.filter(text="Sorry.").count() == len(blocker.calls) + 1)
    assert len(blocker.calls) == MAX_THREADS_PER_OWNER + 1


def test_threads_are_bounded_and_a_new_job_type_always_starts():
    blocker, scheduler = ThreadBlocker(), FairScheduler("test", 8)
    executors = [HostExecutor(scheduler, f"type-{index}") for index in range(6)]
    futures = [executor.submit(blocker.block_thread) for executor in executors for _ in range(20)]
    assert HostExecutor(scheduler, "other").submit(int).result(20) == 0
    assert sum(thread.name == "test" for thread in threading.enumerate()) == 4 + 2 + 4 * 1 + 1
    blocker.released.set()
    assert all(future.result(20) for future in futures)


async def test_abandoned_async_call_counts_as_a_thread():
    blocker = ThreadBlocker()
    executors = Executors(host=HostExecutor(FairScheduler("test-async", 2), "tool"))
    call = asyncio.create_task(executors.await_host_code(sync_to_async(blocker.block_thread)()))
    await wait_until(partial(len, blocker.calls))
    call.cancel()
    await asyncio.wait([call])
    future = executors.host.submit(blocker.released.is_set)
    await asyncio.sleep(0.05)
    blocker.released.set()
    assert await asyncio.wrap_future(future) is True


async def test_blocking_system_prompt_fails_the_run(visitor, blocker, monkeypatch, override_config):
    override_config(LIMITS={"TOOL_SECONDS": 0.1})
    monkeypatch.setattr(support, "system_prompt", lambda ctx: blocker.block_thread())
    async with visitor.open_tab() as tab:
        await tab.send_message("Go")
        await tab.wait_for_frame(lambda frame: frame.get("retry"))
    assert "something went wrong" in tab.html
