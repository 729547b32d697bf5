import asyncio
import datetime
import json
import uuid
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from django.contrib.auth.models import Permission
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.utils import translation
from django.utils.translation import gettext_lazy
from pydantic import BaseModel, Field

from dddk_django import AgentContext, IntentEvent, Tool, ToolError, tool
from tests.site.agents import lookup_order
from tests.site.models import Order, Product

pytestmark = pytest.mark.database


class Address(BaseModel):
    city: str


@pytest.fixture
def tool_runner(agent_factory, model):
    """A function that makes the model call one tool, and returns the result sent to the model."""

    def run_tool(function, arguments="{}", *, name=None, user=None):
        name = name or getattr(function, "name", None) or function.__name__
        model.will_reply("", (name, arguments)).will_say("Done.")
        assert agent_factory(function).ask("Go", user=user) == "Done."
        return model.results[0]

    return run_tool


def test_schema_is_built_from_the_signature_and_docstring():
    @tool
    def search(
        context: AgentContext,
        json: str,
        sort: Literal["new", "cheap"] = "new",
        limit: Annotated[int, Field(le=9, description="How many.")] = 3,
    ) -> UndefinedType:  # noqa: F821
        """Search the shop.

        Args:
            json: What to look for.
        """

    assert (search.name, search.description) == ("search", "Search the shop.")
    assert search.parameters == {
        "type": "object",
        "additionalProperties": False,
        "required": ["json"],
        "properties": {
            "json": {"type": "string", "description": "What to look for."},
            "sort": {"type": "string", "enum": ["new", "cheap"], "default": "new"},
            "limit": {"type": "integer", "maximum": 9, "default": 3, "description": "How many."},
        },
    }


def test_default_label_uses_the_function_name_only_in_english():
    unlabelled_tool = tool(lambda: None, name="lookup_order")
    assert unlabelled_tool.label == "Looking up order"
    with translation.override("de"):
        assert unlabelled_tool.label == "Ich sehe nach"


def test_arguments_are_converted_to_their_annotated_types(tool_runner):
    def ship_order(address: Address, date: datetime.date, price: Decimal, note: str):
        return f"{address.city} {date:%A} {price * 2} {note!r}"

    arguments = {
        "address": {"city": "Graz"},
        "date": "2027-01-04",
        "price": "1.10",
        "note": "a\x00",
    }
    assert tool_runner(ship_order, arguments) == "Graz Monday 2.20 'a\ufffd'"


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("{}", "count: Field required"),
        ('{"count": "many"}', "count: Input should be a valid integer"),
        ('{"count": 1, "ctx": "admin"}', "ctx: Extra inputs"),
        ('{"count": 1', "not valid JSON"),
        ("[1]", "must be a JSON object"),
        ("[" * 5000, "not valid JSON"),
    ],
    ids=range(6),
)
def test_invalid_arguments_return_an_error_to_the_model(tool_runner, arguments, expected_error):
    def place_order(ctx, count: int):
        raise AssertionError

    assert expected_error in tool_runner(place_order, arguments)
    assert IntentEvent.objects.get(kind="agent_tool_failed").answer == "arguments"


def test_json_schema_tool_validates_its_arguments(tool_runner):
    schema = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    echo_tool = Tool(name="echo", description="", parameters=schema, handler=lambda id: id)
    assert tool_runner(echo_tool, {"id": "7"}) == "7"
    assert "is not of type 'string'" in tool_runner(echo_tool, {"id": []})
    assert "unexpected keyword argument 'x'" in tool_runner(echo_tool, {"id": "7", "x": 1})


@pytest.mark.parametrize(
    ("error", "expected_error"),
    [
        (ToolError("Try list_orders."), "Try list_orders."),
        (Order.DoesNotExist("secret"), "Not found."),
        (PermissionDenied("secret"), "This visitor does not have permission to do that."),
        (TimeoutError("secret"), "The tool failed with an internal error."),
    ],
)
def test_only_tool_error_messages_reach_the_model(tool_runner, caplog, error, expected_error):
    def raise_error():
        raise error

    assert json.loads(tool_runner(raise_error)) == {"error": expected_error}
    assert ("secret" in caplog.text) == ("internal" in expected_error)


def test_result_serializes_django_values_but_not_model_fields(tool_runner, products, customer):
    async def get_values():
        return {
            "plain": [Decimal("1.50"), datetime.date(2027, 1, 2), uuid.UUID(int=1)],
            "lazy": gettext_lazy("Yes"),
            "model": Address(city="台北"),
            "rows": Product.objects.filter(sku="g2").values("sku", "price"),
            "instances": [customer, Product.objects.filter(sku="g1")],
        }

    assert json.loads(tool_runner(get_values)) == {
        "plain": ["1.50", "2027-01-02", "00000000-0000-0000-0000-000000000001"],
        "lazy": "Yes",
        "model": {"city": "台北"},
        "rows": [{"sku": "g2", "price": "120.00"}],
        "instances": ["customer", ["Pour-over kit"]],
    }


def test_unauthorized_tool_is_neither_offered_nor_run(tool_runner, model, customer):
    @tool(permission="site.view_order")
    def audit_orders():
        return "ran"

    assert "no tool named 'lookup_order'" in tool_runner(lookup_order, {"id": "1"})
    assert "no tool named 'audit_orders'" in tool_runner(audit_orders, user=customer)
    assert [request.tools for request in model.requests] == [[]] * 4
    customer.user_permissions.add(Permission.objects.get(codename="view_order"))
    assert tool_runner(audit_orders, user=type(customer).objects.get()) == "ran"


def test_result_length_and_duration_are_limited(tool_runner, override_config):
    override_config(LIMITS={"TOOL_RESULT_LENGTH": 100, "TOOL_SECONDS": 0.5})

    def return_long_result():
        return "x" * 101

    async def exceed_timeout():
        await asyncio.sleep(60)

    assert tool_runner(return_long_result).startswith("x" * 100 + "\n[The result was cut")
    assert "took too long" in tool_runner(exceed_timeout)


def test_unsupported_signature_raises_at_definition():
    def accept_kwargs(**kwargs): ...

    def accept_model_instance(order: Order): ...

    for function in (accept_kwargs, accept_model_instance, lambda: None):
        with pytest.raises(ImproperlyConfigured):
            tool(function)
