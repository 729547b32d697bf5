"""An evaluation runs on a production database, so it must store and send nothing."""

import pytest
from django import forms
from django.apps import apps
from django.core import mail
from django.core.management import call_command
from mcp import types

from dddk_django import (
    AgentContext,
    TaskAgent,
    WebAgent,
    escalate_to_human,
    present_form,
    signals,
    tool,
    track,
)
from dddk_django.knowledge import Document, KnowledgeBase
from dddk_django.llm import provider_for
from dddk_django.mcp.server import MCPServer, RemoteTool
from dddk_django.testing import ScriptedModel


def fail_test(*args):
    raise SystemError("This handler must not run.")


def dump_tables():
    return {model: list(model._base_manager.values()) for model in apps.get_models()}


class SurveyForm(forms.Form):
    country = forms.ChoiceField(choices=[("no", "Norway"), ("se", "Sweden")])
    newsletter = forms.BooleanField(required=False, initial=True)


@pytest.mark.django_db(transaction=True)
def test_nothing_is_stored_or_sent(evaluate, install_agent, model, customer, products):
    seen, events = [], []

    @tool(read_only=True)
    def get_visitor(ctx: AgentContext) -> str:
        track("searched", session=ctx.agent_session)
        seen.append((ctx.user, ctx.request.user, ctx.request.get_host(), ctx.agent_session.site))
        return "ok"

    @tool(confirm=True)
    def cancel(id: str) -> str:
        fail_test()

    @tool(staff_approval="auth.change_user")
    def refund(id: str) -> str:
        fail_test()

    def record_event(event, **kwargs):
        events.append(event)

    form = present_form(SurveyForm, fail_test)
    install_agent(get_visitor, cancel, refund, form, escalate_to_human, WebAgent().as_tool())
    options = [{"sku": "g1"}, {"sku": "g2"}]
    surface = {"root": {"kind": "OptionGroup", "label": "Which?", "options": options}}
    model.will_call("get_visitor").will_call("present_surface", surface=surface)
    model.will_call("cancel", id="#012").will_call("survey_form").will_call("refund", id="1")
    model.will_call("operate_site", task="Buy").will_call("escalate_to_human", reason="Help")
    model.will_say("Bye.")
    tables = dump_tables()
    signals.intent_recorded.connect(record_event)
    outcome = evaluate("""
        name: Everything
        user: customer
        site: localhost:8000
        results:
          - {tool: cancel, arguments: {id: 012}, result: {refund: 1.10, country: no}}
          - {tool: survey_form, arguments: {country: no, newsletter: no}, result: Noted}
        steps:
          - {say: Hi, expect: {tools: get_visitor, options: [g1, Burr grinder], wait: choice}}
          - {pick: Burr grinder, expect: {tools: [cancel: {id: 012}], wait: approval}}
          - {approve: yes, expect: {tools: cancel, wait: form}}
          - {submit: {country: Norway, newsletter: no}, expect: {wait: staff_approval}}
          - {say: More, expect: {tools: operate_site, handover: yes, text: bye}}
    """)
    assert outcome.exit_code == 0, outcome.output + outcome.error
    assert seen == [(customer, customer, "localhost:8000", "localhost")]
    assert '"value":"g2"' in model.results[1]
    assert model.results[2:4] == ['{"refund":1.10,"country":"no"}', "Noted"]
    assert (dump_tables(), mail.outbox, events) == (tables, [], [])


def test_read_only_mcp_tool_does_not_run(evaluate, install_agent, model, monkeypatch):
    monkeypatch.setattr("dddk_django.mcp.client.call_remote_tool", fail_test)
    server = MCPServer("http://mcp.invalid/", tools=["stock"], read_only=["stock"])
    definition = types.Tool(name="stock", description="", input_schema={"type": "object"})
    install_agent(RemoteTool(server, definition))
    model.will_call("stock").will_say("Seven.")
    outcome = evaluate("{name: A, results: [{tool: stock, result: 7}], steps: [say: Hi]}")
    assert (outcome.exit_code, model.results) == (0, ["7"])


def test_agent_that_a_tool_asks_gets_the_model_and_runs_no_tool(
    evaluate, install_agent, override_config
):
    @tool(read_only=True)
    def get_stock() -> str:
        fail_test()

    delegate = TaskAgent(system_prompt="", tools=[get_stock], llm=ScriptedModel())

    @tool(read_only=True)
    async def ask_delegate() -> str:
        return await delegate.aask("Stock?")

    install_agent(ask_delegate, llm=ScriptedModel())
    override_config(LLM={"new": {"BACKEND": "dddk_django.testing.ScriptedModel"}})
    model, tables = provider_for("new"), dump_tables()
    model.will_call("ask_delegate").will_call("get_stock").will_say("Seven.").will_say("7")
    case = "{name: A, results: [{tool: get_stock, result: 7}], steps: [say: Hi]}"
    outcome = evaluate(case, "--llm=new")
    assert outcome.exit_code == 0, outcome.output
    assert (model.results, dump_tables()) == (["Seven."], tables)


def get_documents():
    yield Document(id="returns", title="Returns", text="Return it in 30 days.", url="/returns/")


help_center = KnowledgeBase([get_documents])


def test_citations_and_gaps_are_checked_but_not_stored(
    evaluate, install_agent, override_config, model
):
    override_config(KNOWLEDGE={"help": f"{__name__}.help_center"})
    install_agent(knowledge="help")
    case = """
        name: Help
        steps:
          - {say: "Can I return it?", expect: {sources: [returns, /returns], gap: no, no_text: 1}}
          - {say: "Student discounts?", expect: {sources: [], gap: yes}}
    """
    assert "Run `manage.py dddk_index`" in evaluate(case).output
    call_command("dddk_index", verbosity=0)
    model.will_say("Within 30 days [1].").will_say("I do not know.")
    tables, outcome = dump_tables(), evaluate(case)
    assert outcome.exit_code == 0, outcome.output
    assert dump_tables() == tables
