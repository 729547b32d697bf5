"""Host functions may be annotated with names that are imported only for the type checker."""

from typing import TYPE_CHECKING

import pytest
from django.core.checks import run_checks
from django.core.exceptions import ImproperlyConfigured

from dddk_django import InputRequired, Tool, tool
from tests.site.models import Product
from tests.site.pieces import ProductCard

if TYPE_CHECKING:
    from decimal import Decimal

    from django.db.models import QuerySet

    from dddk_django import AgentContext


def get_price(ctx: AgentContext, sku: str) -> Decimal:
    return f"{sku} for {ctx.user}"


def get_price_with_optional_context(sku: str, context: AgentContext | None = None) -> Decimal:
    return f"{sku} for {context.user}"


@pytest.mark.parametrize("handler", [get_price, get_price_with_optional_context])
@pytest.mark.parametrize("has_schema", [False, True])
def test_tool_accepts_unresolved_context_and_return_types(
    agent_factory, model, handler, has_schema
):
    schema = {"type": "object", "properties": {"sku": {"type": "string"}}}
    options = {"name": "price", "handler": handler, "parameters": schema}
    price_tool = Tool(**options) if has_schema else tool(handler, name="price")
    model.will_call("price", sku="g1").will_say("Done.")
    agent_factory(price_tool).ask("Price?")
    assert list(price_tool.parameters["properties"]) == ["sku"]
    assert model.results == ["g1 for AnonymousUser"]


def test_confirm_function_accepts_unresolved_types(agent_factory, model):
    model.will_call("get_price", sku="g1")
    with pytest.raises(InputRequired) as raised:
        agent_factory(tool(get_price, confirm=get_price)).ask("Price?")
    assert raised.value.wait.text == "g1 for AnonymousUser"


def test_system_prompt_function_accepts_unresolved_types(agent_factory, model):
    def build_prompt(ctx: AgentContext) -> str:
        return f"Help {ctx.user}."

    model.will_say("Hello.")
    agent_factory(system_prompt=build_prompt).ask("Hi")
    assert "Help AnonymousUser." in model.requests[0].system


def test_unresolved_argument_type_is_a_configuration_error():
    def refund_order(amount: Decimal) -> str:
        return str(amount)

    with pytest.raises(ImproperlyConfigured, match="Decimal"):
        tool(refund_order)


def test_system_check_accepts_unresolved_types_on_get_queryset(db, monkeypatch):
    def get_queryset(cls, ctx: AgentContext) -> QuerySet:
        return Product.objects.all()

    monkeypatch.setattr(ProductCard, "get_queryset", classmethod(get_queryset))
    assert run_checks(tags=["dddk_django"]) == []
