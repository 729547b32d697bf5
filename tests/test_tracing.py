"""Spans, as an OpenTelemetry exporter receives them."""

import json

import pytest
from asgiref.sync import sync_to_async
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from dddk_django import AgentSession, InputRequired, LLMError, TaskAgent, tool
from tests.client import wait_until
from tests.transports.test_http import open_connection, post_body

pytestmark = pytest.mark.django_db(transaction=True)
SECRET = "4111-secret"


@pytest.fixture
def get_spans(monkeypatch):
    """Return the finished spans by name. The global provider can be set only once, so patch it."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return lambda: {span.name: span for span in exporter.get_finished_spans()}


def start_host_span(name):
    return trace.get_tracer("host").start_as_current_span(name)


def find_card(number: str) -> str:
    with start_host_span("query"):
        return f"Found {number}."


async def charge_card(number: str) -> None:
    raise ValueError(number)


@tool(confirm=True)
def close_account() -> None:
    pass


agent = TaskAgent(system_prompt=SECRET, tools=[find_card, charge_card, close_account])


def get_parent_names(spans):
    names = {span.context.span_id: name for name, span in spans.items()}
    return {name: span.parent and names.get(span.parent.span_id) for name, span in spans.items()}


def test_spans_form_one_tree_without_text(model, get_spans):
    model.will_call("find_card", number=SECRET).will_call("charge_card", number=SECRET)
    model.will_say(SECRET)
    with start_host_span("view"):
        agent.ask(SECRET)
    spans, run = get_spans(), "invoke_agent TaskAgent"
    assert get_parent_names(spans) == {
        "view": None,
        run: "view",
        f"chat {model.model}": run,
        "execute_tool find_card": run,
        "execute_tool charge_card": run,
        "query": "execute_tool find_card",
    }
    assert spans["execute_tool charge_card"].attributes["error.type"] == "exception"
    chat = spans[f"chat {model.model}"]
    assert chat.kind == trace.SpanKind.CLIENT
    assert chat.attributes["gen_ai.conversation.id"] == str(AgentSession.objects.get().pk)
    assert not any(SECRET in span.to_json() for span in spans.values())


def test_content_is_recorded_on_request(model, get_spans, override_config):
    override_config(TRACE_CONTENT=True)
    model.will_call("find_card", number="7").will_say("It is there.")
    agent.ask("Find it")
    spans = get_spans()
    assert spans["execute_tool find_card"].attributes["gen_ai.tool.call.result"] == "Found 7."
    attributes = spans[f"chat {model.model}"].attributes
    messages = json.loads(attributes["gen_ai.input.messages"])
    assert [message["role"] for message in messages] == ["user", "assistant", "tool"]
    [reply] = json.loads(attributes["gen_ai.output.messages"])
    assert reply["parts"] == [{"type": "text", "content": "It is there."}]


def test_wait_is_no_error_and_a_failure_has_only_its_type(model, get_spans):
    model.will_call("close_account").will_fail(LLMError(SECRET))
    with pytest.raises(InputRequired):
        agent.ask("Close it")
    assert all(span.status.is_ok for span in get_spans().values())
    with pytest.raises(LLMError):
        agent.ask("Hello")
    run = get_spans()["invoke_agent TaskAgent"]
    assert (run.status.is_ok, run.attributes["error.type"]) == (False, "LLMError")
    assert not any(SECRET in span.to_json() for span in get_spans().values())


async def test_run_is_a_child_of_the_http_request_that_starts_it(model, get_spans, client):
    def send_message():
        cursor = open_connection(client)
        with start_host_span("request"):
            post_body(client, cursor=cursor, frames=['{"type": "say", "id": "a", "text": "Hi"}'])

    model.will_say("Hello.")
    await sync_to_async(send_message)()
    await wait_until(lambda: "invoke_agent support" in get_spans())
    assert get_parent_names(get_spans())["invoke_agent support"] == "request"
