import random
import re

import pytest

from dddk_django import AgentSession, LLMError, TaskAgent
from dddk_django.errors import ContextLengthExceeded
from dddk_django.models import Turn
from dddk_django.models.turn_data import SupplementData
from dddk_django.runs.history.supplements import supplement_sources
from dddk_django.testing import Conversation
from tests.llm.vendors import FakeReply, VendorServer
from tests.runs.history.helpers import (
    LimitedModel,
    count_prefix_changes,
    fetch_report,
    join_texts,
    measure_request,
    send_report_turns,
)

HISTORY_LENGTH = 48_000


@pytest.fixture
def session(db):
    return AgentSession.objects.named("a")


def find_stub_id(request):
    return int(re.search(r"read_stored_result\(id=(\d+)", join_texts(request))[1])


def test_question_survives_large_results_which_can_be_read_again(agent_factory, model, session):
    agent = agent_factory(fetch_report, session=session)
    calls = [("fetch_report", {"name": name, "length": 20_000}) for name in "abcd"]
    model.will_reply("", *calls).will_say("Shall I cancel it?").will_say("Cancelled.")
    agent.ask("Check my order")
    assert model.results[0].endswith("offset=12000) returns the rest.]")
    assert [tool.name for tool in model.requests[0].tools] == ["fetch_report"]
    agent.ask("Yes please")
    request = model.requests[-1]
    assert request.messages[0].text == "Check my order"
    assert [message.text for message in request.messages[-2:]] == [
        "Shall I cancel it?",
        "Yes please",
    ]
    assert measure_request(request) < HISTORY_LENGTH

    stub_id, calls = find_stub_id(request), []
    for arguments in ({"id": stub_id}, {"id": stub_id, "offset": 19_995}, {"id": 1}, {"id": 999}):
        calls.append(("read_stored_result", arguments))
    model.will_reply("", *calls).will_say("Read.")
    agent.ask("What did it say?")
    whole, rest, *errors = model.results[-4:]
    assert (len(whole), rest) == (20_000, "xxEND")
    assert all("No stored result" in error for error in errors)


def test_exchange_with_many_picks_is_bounded(agent_factory, model):
    conversation = Conversation(agent_factory(fetch_report, allow_present=True))
    for index in range(28):
        model.will_call("fetch_report", name=f"report{index}", length=10_000)
        model.will_call("ask_user_choice", question="Which?", options=[f"pick{index}", "other"])
    model.will_say("Done.")
    conversation.say("Guide me")
    for index in range(28):
        conversation.pick(f"pick{index}")
    assert max(map(measure_request, model.requests)) < HISTORY_LENGTH
    assert sum('"value":"pick' in result for result in model.results) == 28
    assert count_prefix_changes(model.requests) <= 9


@pytest.mark.parametrize("text", ["", "Still looking."])
def test_exchange_with_many_rounds_is_bounded(agent_factory, model, session, override_config, text):
    override_config(HISTORY_LENGTH=8_000)
    agent = agent_factory(fetch_report, session=session, max_tool_rounds=100)
    send_report_turns(model, agent, [0])
    for index in range(70):
        model.will_reply(text, ("fetch_report", {"name": f"round{index}", "length": 1_000}))
    model.will_say("Done.")
    agent.ask("Search everything")
    assert max(map(measure_request, model.requests)) < 8_000
    assert model.results[-1].startswith("round69:") and model.results[-1].endswith("END")
    for expected in ("Question 0?", "Answer 0.", "Search everything", "oldest calls"):
        assert expected in join_texts(model.requests[-1])


def test_recent_replies_that_end_with_a_choice_are_sent_whole(
    agent_factory, model, override_config
):
    override_config(HISTORY_LENGTH=8_000)
    conversation = Conversation(agent_factory(allow_present=True))
    replies = [f"Answer {index}.".ljust(1_500, "x") for index in range(12)]
    for index, reply in enumerate(replies):
        model.will_reply(reply, ("ask_user_choice", {"question": "?", "options": ["a", "b"]}))
        conversation.say("Tell me more")
        assert all(text in join_texts(model.requests[-1]) for text in replies[:index][-8:])


def test_unanswered_messages_are_all_sent(agent_factory, model, session, override_config):
    override_config(HISTORY_LENGTH=100)
    agent = agent_factory(session=session)
    for index in range(12):
        with pytest.raises(LLMError):
            agent.ask(f"Message {index}.")
    assert model.requests[-1].messages[0].text.count("Message") == 12


def test_overflow_is_retried_once_for_the_conversation(session):
    model = LimitedModel(40_000)
    agent = TaskAgent(system_prompt="", llm=model, session=session)
    for index in range(12):
        message = f"Message {index}:".ljust(7_000, "x")
        assert agent.ask(message) == "Noted."
        assert model.requests[-1].messages[-1].text == message
    assert agent.ask("Thanks") == "Noted."
    assert model.overflow_count == 1
    assert "Message 0:" in join_texts(model.summary_requests[0])


def test_message_and_result_longer_than_the_context_are_cut(session):
    model = LimitedModel(6_000)
    model.will_call("fetch_report", name="a", length=20_000)
    agent = TaskAgent(system_prompt="", llm=model, session=session, tools=[fetch_report])
    assert agent.ask(f"Start {'x' * 20_000} what now?") == "Noted."
    message = model.requests[-1].messages[0].text
    assert message.startswith("Start") and message.endswith("what now?")
    assert model.results[0].endswith("returns the rest.]")


def test_overflow_that_no_history_explains_fails_and_drops_nothing(session):
    model = LimitedModel(40_000)
    agent = TaskAgent(system_prompt="", llm=model, session=session)
    agent.ask("x" * 7_000)
    model.max_length = 0
    with pytest.raises(ContextLengthExceeded):
        agent.ask("Hello")
    assert not Turn.objects.filter(kind="compaction").exists()


@pytest.mark.parametrize("character", ["x", "茶"])
def test_context_tokens_prevents_silent_truncation(session, override_config, character):
    with VendorServer("ollama", lambda prompt: FakeReply("Noted.")) as server:
        override_config(LLM={"default": server.alias | {"CONTEXT_TOKENS": 4_096}})
        agent = TaskAgent(system_prompt="Help. " * 200, session=session)
        for _ in range(8):
            agent.ask(character * 2_000)
    for completion in server.completions:
        assert sum(len(block.text.encode()) for block in completion.prompt.blocks) < 4_096 * 3


def test_supplement_is_stored_and_compacted_like_a_result(
    agent_factory, model, session, monkeypatch, override_config
):
    async def retrieve_passage(ctx, text, executors):
        return SupplementData(source="help", text=f"About {text}".ljust(3_000, "x"))

    override_config(HISTORY_LENGTH=8_000)
    monkeypatch.setitem(supplement_sources, "help", retrieve_passage)
    agent = agent_factory(fetch_report, session=session)
    send_report_turns(model, agent, range(2), length=10)
    assert count_prefix_changes(model.requests) == 0
    assert model.requests[0].messages[0].text.startswith("Question 0?\n\nAbout Question 0?x")
    send_report_turns(model, agent, [2], length=10)
    model.will_call("read_stored_result", id=find_stub_id(model.requests[-1])).will_say("Read.")
    agent.ask("Again")
    assert model.results[-1] == "About Question 0?".ljust(3_000, "x")


@pytest.mark.parametrize("seed", range(3))
def test_random_conversation_keeps_recent_messages(agent_factory, model, override_config, seed):
    """`agent_factory` also asserts that every request pairs each call with its result."""
    override_config(HISTORY_LENGTH=12_000, LIMITS={"TOOL_RESULT_LENGTH": 6_000})
    generator, texts = random.Random(seed), []
    conversation = Conversation(agent_factory(fetch_report, allow_present=True))
    for index in range(30):
        model.summary = generator.choice(["Summary.", LLMError("Down.")])
        for _ in range(generator.randrange(3)):
            lengths = generator.choices([20, 900, 6_000], k=generator.randint(1, 3))
            model.will_reply("", *(("fetch_report", {"name": "a", "length": n}) for n in lengths))
        answer = f"Answer {index}."
        if generator.random() < 0.3:
            model.will_reply(answer, ("ask_user_choice", {"question": "?", "options": ["a", "b"]}))
        else:
            model.will_say(answer)
        texts.append(f"Question {index}?" + "x" * generator.randrange(300))
        conversation.say(texts[-1])
        assert all(text in join_texts(model.requests[-1]) for text in texts[-17:])
        texts.append(answer)
    assert max(map(measure_request, model.requests)) < 2 * 12_000
