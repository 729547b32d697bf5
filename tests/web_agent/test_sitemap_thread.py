"""A sitemap function runs on a tool thread, outside any transaction."""

import threading

import pytest
from django.db import connection

from dddk_django import AgentSession, TaskAgent, WebAgent
from dddk_django.errors import LLMError
from tests.client import wait_until
from tests.web_agent.page_requests import report_open_request, wait_for_open_turn
from tests.web_agent.scripted_model import build_action

EXPECTED_CALLS = {("dddk-tool", False)}


@pytest.fixture
def sitemap_calls():
    """The thread name and the transaction state of each call."""
    return set()


@pytest.fixture
def web_agent(site, sitemap_calls):
    def get_sitemap(ctx):
        sitemap_calls.add((threading.current_thread().name, connection.in_atomic_block))
        return {"home": "The start page"}

    return site.set_agent(sitemap=get_sitemap)


async def test_sitemap_runs_on_tool_thread_for_message_retry_and_queued_message(
    web_agent, sitemap_calls, model, visitor
):
    model.will_fail(LLMError("Unavailable."))
    gate = model.will_hold("Retried.")
    model.will_say("Dequeued.")
    async with visitor.open_tab() as tab:
        await tab.send_message("First")
        await tab.wait_for_run_end()
        await tab.send_frame("retry")
        await tab.send_message("Second")
        gate.set()
        await tab.wait_for_reply("Dequeued.")
    assert sitemap_calls == EXPECTED_CALLS


async def test_sitemap_runs_on_tool_thread_for_page_report_and_reload(
    web_agent, sitemap_calls, model, visitor
):
    model.queue_turn(build_action("click", 1)).queue_reply("will_say", "Reloaded.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Click", tab="task-tab")
        await report_open_request(tab)
        await report_open_request(tab, outcome="consent")
        turn_number = await wait_for_open_turn()
        await tab.send_frame(
            "left", session=tab.session, turn=turn_number, why="reloaded", tab="task-tab"
        )
        await wait_until(lambda: AgentSession.objects.get().waiting_on != turn_number)
        await report_open_request(tab)
        await tab.wait_for_reply("Reloaded.")
    assert "The start page" in repr(model.requests[0])
    assert sitemap_calls == EXPECTED_CALLS


async def test_sitemap_runs_on_tool_thread_for_delegation(
    site, web_agent, sitemap_calls, model, visitor
):
    site.set_agent(TaskAgent(system_prompt="Help.", tools=[web_agent.as_tool()]))
    model.will_call("operate_site", task="Go home").will_say("Arrived.").will_say("Delegated.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Go home")
        await tab.wait_for_reply("Delegated.")
    assert sitemap_calls == EXPECTED_CALLS


def test_sitemap_error_releases_the_lease(db, model):
    agent = WebAgent(sitemap=lambda ctx: {}["missing"])
    session = AgentSession.objects.named("support")
    with pytest.raises(KeyError, match="missing"):
        agent.ask("Hi", session=session, present=True)
    assert AgentSession.objects.get().lease == ""
