from functools import partial

import pytest
from django.core.exceptions import ImproperlyConfigured

from dddk_django import AgentContext, DddkError, TaskAgent, tool

pytestmark = pytest.mark.database


def search_products(context: AgentContext | None, shop: str, query: str):
    """Find things."""


def test_partial_arguments_are_excluded_from_the_schema():
    partial_tool = tool(partial(search_products, shop="ours"), confirm=lambda query: query)
    assert (partial_tool.name, partial_tool.description) == ("search_products", "Find things.")
    assert list(partial_tool.parameters["properties"]) == ["query"]
    assert partial_tool.evaluate_confirm(AgentContext(), {"query": "q", "other": 1}) == "q"


@pytest.mark.parametrize(
    ("misuse_api", "expected_message"),
    [
        (lambda: tool("search_products"), "name="),
        (lambda: tool(lambda request: 1, name="a"), "ctx.user"),
        (lambda: tool(search_products, confirm=lambda qeury: ""), "qeury"),
        (lambda: tool(search_products, permission=["a.b"]), "one name"),
        (lambda: TaskAgent(system_prompt=lambda: ""), "AgentContext"),
        (lambda: TaskAgent(system_prompt="", pieces="Card"), "list of names"),
        (lambda: TaskAgent(system_prompt="").ask("Hi", session="help"), "named"),
        (lambda: TaskAgent(system_prompt="").ask("Hi", user="me"), "request.user"),
        (lambda: TaskAgent(system_prompt="").resume(7), "Wait.objects"),
    ],
)
def test_api_misuse_error_names_the_fix(db, misuse_api, expected_message):
    with pytest.raises((ImproperlyConfigured, DddkError), match=expected_message):
        misuse_api()
