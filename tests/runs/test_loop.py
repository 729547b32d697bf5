from itertools import chain

import pytest

from dddk_django import AgentSession, LLMError, LLMTimeout, TaskAgent
from dddk_django.llm import Provider, Reply, ToolCall
from dddk_django.models import Turn
from tests.agent_fixtures import get_message_texts
from tests.site.agents import opening_hours

pytestmark = pytest.mark.database


def test_last_model_call_after_max_tool_rounds_has_no_tools(agent_factory, model):
    model.will_call("opening_hours").will_call("opening_hours")
    model.will_reply("Enough.", ("opening_hours", {}))
    assert agent_factory(opening_hours, max_tool_rounds=2).ask("Hours?") == "Enough."
    assert [len(request.tools) for request in model.requests] == [1, 1, 0]


def test_llm_timeout_applies_between_events_not_to_the_whole_reply(agent_factory, model):
    session = AgentSession.objects.named("a")
    model.will_hold("Um")
    with pytest.raises(LLMTimeout):
        agent_factory(llm_timeout=0.05).ask("Hi", session=session)
    model.will_say("word " * 60, pause=0.02)  # 1.2 seconds in total.
    assert agent_factory(llm_timeout=1).ask("Again", session=session) == "word " * 60
    assert get_message_texts(model.requests[-1]) == [
        "Hi",
        "Um [This reply was cut short.]",
        "Again",
    ]


def test_empty_or_oversized_reply_raises_llm_error(agent_factory, model, override_config):
    override_config(LIMITS={"REPLY_LENGTH": 20})
    model.will_say(" ").will_say("word " * 10)
    with pytest.raises(LLMError, match="empty"):
        agent_factory().ask("Hi")
    with pytest.raises(LLMError, match="REPLY_LENGTH"):
        agent_factory().ask("Hi")


def test_history_is_truncated_by_whole_exchanges(agent_factory, model, override_config):
    override_config(HISTORY_LENGTH=450)
    agent = agent_factory(opening_hours, session=AgentSession.objects.named("a"))
    for index in range(13):
        model.will_call("opening_hours").will_say(f"Answer {index}")
        agent.ask(f"Question {index}")
    first_text, *texts = get_message_texts(model.requests[-2])
    assert first_text.endswith("]\n\nQuestion 4")
    exchanges = [(f"Question {index}", "", "9 to 5", f"Answer {index}") for index in range(4, 12)]
    assert ["Question 4", *texts] == [*chain.from_iterable(exchanges), "Question 12"]


def test_provider_may_repeat_call_ids_and_omit_deltas(db):
    class NonStreamingProvider(Provider):
        async def stream(self, request):
            self.call_ids = [
                call.id for message in request.messages for call in getattr(message, "calls", ())
            ]
            calls = [ToolCall("0", "opening_hours", "")] if len(self.call_ids) < 2 else []
            yield Reply("" if calls else "All\x00 at once.", calls)

    llm = NonStreamingProvider()
    agent = TaskAgent(system_prompt="", llm=llm, tools=[opening_hours])
    *_, last_chunk = agent.stream_ask("Go\x00")
    assert last_chunk.text.endswith("at once.")
    assert len(set(llm.call_ids)) == 2
    assert Turn.objects.latest("number").text == "All\ufffd at once."


def test_call_ids_are_unique_across_truncated_history(db, override_config):
    class ConstantCallIdProvider(Provider):
        async def stream(self, request):
            is_user_message = request.messages[-1].text == "Pay"
            yield (
                Reply(calls=[ToolCall("c1", "pay_order", "")])
                if is_user_message
                else Reply("Paid.")
            )

    override_config(HISTORY_LENGTH=1)
    call_ids = set()

    def pay_order(ctx):
        call_ids.add(ctx.call_id)

    agent = TaskAgent(system_prompt="", llm=ConstantCallIdProvider(), tools=[pay_order])
    for _ in range(3):
        agent.ask("Pay", session=AgentSession.objects.named("a"))
    assert len(call_ids) == 3
