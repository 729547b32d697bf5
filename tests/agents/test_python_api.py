import pytest
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.utils import translation

import dddk_django
from dddk_django import AgentSession, DddkError, tool
from dddk_django.models import IntentEvent, Turn
from tests.agent_fixtures import get_message_texts
from tests.site.agents import lookup_order, opening_hours

pytestmark = pytest.mark.database


def test_all_exported_names_are_importable():
    assert all(getattr(dddk_django, name) for name in dddk_django.__all__)
    assert not hasattr(dddk_django, "undefined_name")


def test_ask_returns_the_final_text_after_tool_calls(agent_factory, model, customer, order):
    model.will_reply("Let me look.", ("lookup_order", {"id": 12345})).will_say("It is open.")
    assert agent_factory(lookup_order).ask("Where is #12345?", user=customer) == "It is open."
    assert model.results == ['{"status":"open"}']
    assert list(IntentEvent.objects.order_by("pk").values_list("kind", flat=True)) == [
        "agent_run_started",
        "agent_llm_call",
        "agent_llm_call",
        "agent_run_completed",
    ]


def test_stream_yields_text_argument_deltas_and_tool_results(agent_factory, model, customer, order):
    model.will_reply("Let me look.", ("lookup_order", {"id": "12345"})).will_say("It is open.")
    chunks = list(agent_factory(lookup_order).stream_ask("Where?", user=customer))
    text = "".join(chunk.delta for chunk in chunks)
    assert text == chunks[-1].text == "Let me look.\n\nIt is open."
    assert [chunk.done for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
    tool_names = [chunk.tool_call_start.name for chunk in chunks if chunk.tool_call_start]
    assert tool_names == ["lookup_order"]
    arguments = [chunk.tool_call_delta.arguments for chunk in chunks if chunk.tool_call_delta]
    assert arguments == ['{"id": "', '{"id": "12345"}']
    assert [chunk.tool_call_end.ok for chunk in chunks if chunk.tool_call_end] == [True]


@pytest.mark.django_db(transaction=True)
async def test_aask_and_astream_ask_return_the_reply(agent_factory, model):
    model.will_call("opening_hours").will_say("Nine to five.").will_say("Good bye.")
    agent = agent_factory(opening_hours)
    assert await agent.aask("Hours?") == "Nine to five."
    assert [chunk.delta async for chunk in agent.astream_ask("Bye")] == ["Good", " bye.", ""]


def test_ask_without_a_session_has_no_history(agent_factory, model):
    model.otherwise = "Fine."
    agent = agent_factory()
    agent.ask("My secret")
    agent.ask("Hello")
    assert get_message_texts(model.requests[-1]) == ["Hello"]


def test_agents_that_share_a_session_share_its_history(agent_factory, model):
    model.will_call("opening_hours").will_say("Sales here.").will_say("Billing here.")
    session = AgentSession.objects.named("thread")
    agent_factory(opening_hours, session=session).ask("One")
    agent_factory(system_prompt="Bill.").ask("Two", session=session)
    assert get_message_texts(model.requests[-1]) == ["One", "", "9 to 5", "Sales here.", "Two"]
    assert model.requests[-1].system == "Bill."


def test_session_rejects_users_other_than_its_owner(
    agent_factory, model, customer, django_user_model
):
    other_user = django_user_model.objects.create_user("other")
    user_session = AgentSession.objects.named("a", customer)
    server_session = AgentSession.objects.named("a")
    assert user_session == AgentSession.objects.named("a", customer) != server_session
    for session in (user_session, server_session):
        for user in (other_user, AnonymousUser()):
            with pytest.raises(DddkError, match="does not belong"):
                agent_factory().ask("Hi", user=user, session=session)
    with pytest.raises(DddkError, match="AnonymousUser"):
        AgentSession.objects.named("a", AnonymousUser())
    assert not Turn.objects.exists()


def test_ask_enforces_login_required_and_permission(agent_factory, customer):
    with pytest.raises(PermissionDenied):
        agent_factory(login_required=True).ask("Hi")
    with pytest.raises(PermissionDenied):
        agent_factory(permission="site.view_order").ask("Hi", user=customer)


def test_active_run_uses_a_snapshot_of_the_tools(agent_factory, model):
    agent = agent_factory()

    def replace_tools():
        registration.remove()
        agent.register_tool(lookup_order)

    agent.register_tool(replace_tools)
    registration = agent.register_tool(opening_hours)
    model.will_call("replace_tools").will_call("opening_hours").will_say("Done.").will_say("Again.")
    agent.ask("Go")
    assert model.results[-1] == "9 to 5"
    agent.ask("Go")
    assert [spec.name for spec in model.requests[-1].tools] == ["replace_tools"]
    with pytest.raises(ImproperlyConfigured, match="already has"):
        agent.register_tool(replace_tools)


def test_tool_can_ask_another_agent(agent_factory, model):
    model.will_call("ask_inner_agent").will_say("Inner.").will_say("Outer.")

    def ask_inner_agent():
        return agent_factory().ask("Question")

    assert agent_factory(ask_inner_agent).ask("Go") == "Outer."
    assert model.results == ["Inner."]


def test_system_prompt_function_and_tools_receive_the_context(agent_factory, model, customer):
    @tool
    def describe_context(ctx):
        return [ctx.locale, translation.get_language(), ctx.agent is agent]

    agent = agent_factory(
        describe_context, system_prompt=lambda ctx: f"Help {ctx.user}.", locale="de"
    )
    model.will_call("describe_context").will_say("Da.")
    agent.ask("Wo?", user=customer)
    assert model.requests[0].system == "Help customer."
    assert model.results == ['["de","de",true]']
    assert translation.get_language() == "en-us"
