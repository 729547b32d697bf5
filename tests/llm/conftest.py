import os
from contextlib import ExitStack

import pytest

from dddk_django.llm import ModelRequest, OpenAIProvider, ToolSpec, UserMessage
from tests.llm.endpoint import FakeEndpoint
from tests.llm.vendors import FakeReply, VendorServer

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
TOOLS = [
    ToolSpec("lookup_order", "Order status.", SCHEMA),
    ToolSpec("list_catalog", "All.", SCHEMA),
]
QUESTION = UserMessage("Where is order 1?")
REQUEST = ModelRequest("Be brief.", [QUESTION], TOOLS)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def endpoint():
    with FakeEndpoint() as server:
        yield server


@pytest.fixture
def start_vendor():
    """A function that starts a `VendorServer`, which sends its `replies` and then "Hello."."""

    def start_server(vendor, **options):
        def pop_reply(prompt):
            return server.replies.pop(0) if server.replies else FakeReply("Hello.")

        server = stack.enter_context(VendorServer(vendor, pop_reply, **options))
        server.replies = []
        return server

    with ExitStack() as stack:
        yield start_server


@pytest.fixture
def call_model(endpoint):
    """A function that sends `QUESTION` and `history` to the endpoint and returns the events."""

    async def collect_events(*history, model="m", tools=TOOLS, timeout=30, **options):
        provider = OpenAIProvider(model, **{"base_url": endpoint.url, **options})
        request = ModelRequest(REQUEST.system, [QUESTION, *history], tools, timeout)
        return [event async for event in provider.stream(request)]

    return collect_events
