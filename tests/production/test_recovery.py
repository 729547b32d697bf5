"""Recovery from SIGTERM, SIGKILL and database outages."""

import asyncio
import secrets
import signal

import pytest
from django.db import OperationalError

from dddk_django.models import Turn
from dddk_django.runs import lease
from tests.client import wait_until
from tests.production.browser import Browser
from tests.production.deployment import DAPHNE, UVICORN


@pytest.mark.parametrize("command", [DAPHNE, UVICORN], ids=["daphne", "uvicorn"])
async def test_sigterm_drains_runs_and_marks_unfinished_runs_as_interrupted(
    deployment_factory, model_server, command
):
    site = deployment_factory(dddk={"LEASE_SECONDS": 15})
    [server] = site.start_servers(command)
    released_gate, blocked_gate = secrets.token_hex(4), secrets.token_hex(4)
    browsers = [await Browser.open_site(server.url) for _ in range(3)]
    async with (
        browsers[0].open_tab(server.url) as finishing_tab,
        browsers[1].open_tab(server.url) as stalled_tab,
        browsers[2].open_tab(server.url) as charging_tab,
    ):
        for tab, gate in ((finishing_tab, released_gate), (stalled_tab, blocked_gate)):
            await tab.send_message(f"hold {gate}")
            await tab.wait_for_text("First half")
        await charging_tab.send_message("charge 100")
        [turn] = (await charging_tab.wait_for_frame(lambda frame: frame.get("open")))["open"]
        await charging_tab.send_answer(turn, "approve")
        await wait_until(site.charge_log.read_text)
        stop_task = asyncio.create_task(asyncio.to_thread(server.stop_process))
        assert await finishing_tab.wait_for_close() in (4500, 1012)
        model_server.gates[released_gate].set()
        await stop_task

    def get_last_turns(tab):
        query = "SELECT coalesce(data->>'code', text) FROM dddk_django_turn WHERE session_id = %s"
        return [text for [text] in site.execute_sql(f"{query} ORDER BY number", tab.session)[-2:]]

    assert server.process.returncode != -signal.SIGKILL
    assert (
        get_last_turns(finishing_tab)[1]
        == f"First half, second half. Done with hold {released_gate}."
    )
    assert get_last_turns(stalled_tab) == ["First half", "interrupted"]
    assert ["unknown" in get_last_turns(charging_tab)[0], get_last_turns(charging_tab)[1]] == [
        True,
        "interrupted",
    ]
    assert site.execute_sql("SELECT id FROM dddk_django_agentsession WHERE lease <> ''") == []
    assert "Traceback" not in site.logs


async def test_a_tool_whose_process_was_killed_is_not_run_again(deployment_factory):
    site = deployment_factory(dddk={"LEASE_SECONDS": 3, "POLL_SECONDS": 0.2})
    killed_server, other_server = site.start_servers(DAPHNE, DAPHNE)
    browser = await Browser.open_site(killed_server.url)
    async with (
        browser.open_tab(killed_server.url) as first_tab,
        browser.open_tab(other_server.url) as second_tab,
    ):
        await first_tab.send_message("charge 100")
        [turn] = (await first_tab.wait_for_frame(lambda frame: frame.get("open")))["open"]
        await first_tab.send_answer(turn, "approve", id="approval")
        await wait_until(site.charge_log.read_text)
        killed_server.stop_process(signal.SIGKILL)
        await second_tab.wait_for_text("This reply was interrupted.")
        assert await second_tab.send_answer(turn, "approve", id="approval") is None
        await second_tab.send_frame("retry")
        await second_tab.wait_for_text("The outcome is unknown")
    assert len(site.charge_log.read_text().split()) == 1


async def test_reply_completed_during_a_database_outage_is_stored(
    deployment_factory, model_server, postgres
):
    site, gate = deployment_factory(dddk={"LEASE_SECONDS": 120}), secrets.token_hex(4)
    [server] = site.start_servers(DAPHNE)
    browser = await Browser.open_site(server.url)
    async with browser.open_tab(server.url) as tab:
        await tab.send_message(f"hold {gate}")
        await tab.wait_for_text("First half")
        await asyncio.to_thread(postgres.stop_process, signal.SIGQUIT)
        try:
            model_server.gates[gate].set()
            await wait_until(lambda: "Could not poll" in server.log)
        finally:
            await asyncio.to_thread(postgres.start_process)
    query = "SELECT kind, text FROM dddk_django_turn WHERE number > 1"
    expected_text = f"First half, second half. Done with hold {gate}."
    assert await wait_until(lambda: site.execute_sql(query)) == [("assistant", expected_text)]


@pytest.mark.parametrize("is_committed", [False, True])
async def test_write_with_an_unknown_commit_outcome_is_stored_exactly_once(
    visitor, model, monkeypatch, is_committed
):
    write, calls = lease.write_session, []

    def fail_alternate_writes(*args):
        calls.append(args)
        if len(calls) % 2 == 0:
            return write(*args)
        if is_committed:
            write(*args)
        raise OperationalError("The connection was lost.")

    monkeypatch.setattr(lease, "write_session", fail_alternate_writes)
    model.will_call("opening_hours").will_say("Nine to five.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hours?")
        await tab.wait_for_run_end()
        await wait_until(lambda: len(calls) % 2 == 0)
    kinds = [turn.kind async for turn in Turn.objects.order_by("number")]
    assert kinds == ["user", "assistant", "tool", "assistant"]
    assert len(calls) >= 4
