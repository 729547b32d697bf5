"""What the model can still read after a compaction, and what causes one."""

import pytest
from django import forms

from dddk_django import AgentSession, LLMError, TaskAgent, present_form
from dddk_django.llm import Reply, Usage
from dddk_django.llm.registry import provider_for
from dddk_django.models import Turn
from dddk_django.testing import Conversation, ScriptedModel
from tests.runs.history.helpers import (
    LimitedModel,
    count_prefix_changes,
    fetch_report,
    join_texts,
    measure_request,
)

pytestmark = pytest.mark.django_db


class CallbackForm(forms.Form):
    phone = forms.CharField()


def send_messages(conversation, count, length=300):
    for index in range(count):
        conversation.say(f"Message {index}.".ljust(length, "x"))


@pytest.mark.parametrize("summary", ["They chatted.", LLMError("Down.")], ids=["summary", "cut"])
def test_open_questions_outlast_their_exchanges(agent_factory, model, override_config, summary):
    override_config(HISTORY_LENGTH=6_000)
    model.otherwise, model.summary = "Noted.", summary
    conversation = Conversation(agent_factory(present_form(CallbackForm, name="book_callback")))
    model.will_call("book_callback")
    wait = conversation.say("Call me").wait
    options = [{"value": "roast-7", "label": "Dark"}, {"value": "roast-2", "label": "Light"}]
    root = {"kind": "ChoiceList", "label": "Which roast?", "options": options}
    conversation.session.present({"root": root}, "dock")
    send_messages(conversation, 26)
    header = model.requests[-1].messages[0].text
    assert "Call me" not in [message.text for message in model.requests[-1].messages]
    assert "book_callback" in header and "roast-7" in header

    conversation.agent.resume(wait, data={"phone": "555"})
    assert "book_callback" in model.requests[-1].messages[0].text
    send_messages(conversation, 26)
    header = model.requests[-1].messages[0].text
    assert "book_callback" not in header and "roast-7" in header
    assert count_prefix_changes(model.requests) <= Turn.objects.filter(kind="compaction").count()


class SwitchableModel(LimitedModel):
    def __init__(self, model, max_length):
        super().__init__(max_length)
        self.model, self.is_down = model, False

    def stream(self, request):
        if self.is_down:
            raise LLMError("Down.")
        return super().stream(request)


def test_overflow_of_a_fallback_limits_only_that_model(override_config):
    backend = {"BACKEND": f"{__name__}.SwitchableModel"}
    primary = backend | {"MODEL": "large", "OPTIONS": {"max_length": 99_000}, "FALLBACK": "small"}
    fallback = backend | {"MODEL": "small", "OPTIONS": {"max_length": 5_000}}
    override_config(LLM={"default": primary, "small": fallback})
    large, small = provider_for("default"), provider_for("small")
    conversation = Conversation(TaskAgent(system_prompt=""))
    send_messages(conversation, 10, 2_000)
    large.is_down = True
    send_messages(conversation, 1)
    overflow_count = small.overflow_count
    send_messages(conversation, 8, 700)
    assert (len(small.requests), small.overflow_count) == (9, overflow_count)
    large.is_down = False
    send_messages(conversation, 8, 2_000)
    assert measure_request(large.requests[-1]) > 14_000


def test_long_reasoning_makes_a_summary_due():
    class ReasoningModel(ScriptedModel):
        async def stream(self, request):
            self.requests.append(request)
            usage = Usage(100, 801, thinking_tokens=800)
            yield Reply("Yes.", usage=usage, echo={"reasoning_content": "x" * 3_200})

    model = ReasoningModel()
    agent = TaskAgent(system_prompt="", llm=model, session=AgentSession.objects.named("a"))
    for _ in range(20):
        agent.ask("Really?")
    assert max(len(request.messages) for request in model.requests) < 2 * 16


def test_call_that_stores_nothing_can_read_a_cut_result(agent_factory, model):
    calls = [("fetch_report", {"name": name, "length": 20_000}) for name in "abcd"]
    model.will_reply("", *calls).will_call("read_stored_result", id=4, offset=19_995)
    model.will_say("Read.")
    agent_factory(fetch_report).ask("Check them", store=False)
    assert "read_stored_result(id=4, offset=12000)" in join_texts(model.requests[1])
    assert model.results[-1] == "xxEND"
    assert not Turn.objects.exists()
