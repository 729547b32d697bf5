import asyncio

import pytest
from asgiref.sync import sync_to_async

from dddk_django import AgentSession, IntentEvent, LLMError
from dddk_django.models import Turn
from dddk_django.models.quotas import QuotaCounter
from dddk_django.testing.model import Gate
from tests.admin.helpers import reverse_admin
from tests.client import wait_until
from tests.runs.history.helpers import (
    count_prefix_changes,
    fetch_report,
    join_texts,
    send_report_turns,
)

pytestmark = pytest.mark.database


@pytest.fixture
def agent(agent_factory, customer):
    return agent_factory(fetch_report, session=AgentSession.objects.named("support", customer))


def insert_exchanges(user, exchange_count):
    """Store a conversation without a compaction, as version 0.1.0 did."""
    session = AgentSession.objects.named("support", user)
    Turn.objects.bulk_create(
        Turn(session=session, number=2 * index + offset, kind=kind, text=f"Old {index}. " * 100)
        for index in range(exchange_count)
        for offset, kind in ((1, "user"), (2, "assistant"))
    )
    AgentSession.objects.update(last_turn=2 * exchange_count)


def test_requests_are_append_only_between_summaries(agent, model, admin_client):
    model.summary = "They are <b>Ada</b>."
    send_report_turns(model, agent, range(30))
    assert count_prefix_changes(model.requests) == len(model.summary_requests) == 2
    first_text, second_text = map(join_texts, model.summary_requests)
    assert "Question 0?" in first_text and "report7" in first_text and "Answer 8." not in first_text
    assert model.summary in second_text and "Question 8?" in second_text
    text = join_texts(model.requests[-1])
    assert model.summary in text and "Question 18?" not in text and "Question 19?" in text
    assert text.count("[Today:") == 1

    assert IntentEvent.objects.filter(kind="agent_llm_call").count() == 62
    assert 62 * 120 in QuotaCounter.objects.values_list("amount", flat=True)
    html = admin_client.get(reverse_admin("agentsession_change", agent.session.pk)).text
    assert html.count("They are &lt;b&gt;Ada&lt;/b&gt;.") == 2


@pytest.mark.parametrize("summary", [LLMError("Down."), " "])
def test_failed_summary_loses_nothing_and_is_retried_later(agent, model, summary):
    model.summary = summary
    send_report_turns(model, agent, range(18))
    assert (len(model.summary_requests), count_prefix_changes(model.requests)) == (1, 0)
    model.summary = "Recovered."
    send_report_turns(model, agent, range(18, 20))
    assert "Question 0?" in join_texts(model.summary_requests[-1])
    assert "Recovered." in join_texts(model.requests[-1])


def test_excerpt_replaces_old_exchanges_until_a_summary_succeeds(agent, model, customer):
    insert_exchanges(customer, 40)
    model.summary, model.otherwise = LLMError("Down."), "Yes."
    for _ in range(3):
        agent.ask("Hello")
        assert "Old 0." in model.requests[-1].messages[0].text
    model.summary = "Recovered."
    agent.ask("Hello")
    assert all(f"Old {n}." in join_texts(model.summary_requests[-1]) for n in range(32))
    agent.ask("Hello")
    assert "Old 0." not in join_texts(model.requests[-1])


def test_python_caller_does_not_wait_for_a_hung_summary(agent, model, customer, monkeypatch):
    async def block_summary():
        yield await asyncio.Event().wait()

    insert_exchanges(customer, 20)
    monkeypatch.setattr(model, "_stream_summary", block_summary)
    agent.llm_timeout, model.otherwise = 1, "Yes."
    assert agent.ask("Hello") == "Yes."
    assert Turn.objects.latest("number").typed_data.has_failed


async def test_visitor_continues_while_a_long_session_is_summarized(
    model, authenticated_visitor, customer, monkeypatch
):
    gate, stream_summary = Gate(), model._stream_summary

    async def hold_summary():
        await gate.wait()
        async for event in stream_summary():
            yield event

    monkeypatch.setattr(model, "_stream_summary", hold_summary)
    await sync_to_async(insert_exchanges)(customer, 500)
    model.will_say("First.").will_say("Second.").will_say("Third.")
    async with authenticated_visitor.open_tab() as tab:
        for text in ("First.", "Second."):
            await tab.send_message("Hello")
            await tab.wait_for_reply(text)
        gate.set()
        await wait_until(Turn.objects.filter(data__has_key="summary").exists)
        await tab.send_message("Hello")
        await tab.wait_for_reply("Third.")
    assert len(model.summary_requests) == 1
    assert model.summary in join_texts(model.requests[-1])
    assert model.summary not in tab.html
