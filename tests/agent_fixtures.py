"""Fixtures for the test directories that run agents through the Python API."""

import pytest

from dddk_django import TaskAgent
from dddk_django.llm import AssistantMessage, ToolMessage


def get_message_texts(request):
    return [message.text for message in request.messages]


@pytest.fixture
def agent_factory(db, model):
    """A `TaskAgent` factory. Teardown asserts one result per tool call in each model request."""

    def create_agent(*tools, **options):
        return TaskAgent(**{"system_prompt": "Help.", "tools": tools} | options)

    yield create_agent
    for request in model.requests:
        pending_call_ids = []
        for message in request.messages:
            if isinstance(message, ToolMessage):
                assert message.call_id == pending_call_ids.pop(0)
                assert message.text != "In progress."
            else:
                assert pending_call_ids == []
                if isinstance(message, AssistantMessage):
                    pending_call_ids = [call.id for call in message.calls]
        assert pending_call_ids == []
