import pytest

from dddk_django import AgentSession, TaskAgent, Wait
from dddk_django.conversations.log import write_session


@pytest.mark.database
def test_run_ignores_a_turn_of_an_unknown_kind(db, model):
    session = AgentSession.objects.named("notes")
    write_session(session, lambda change: change.append_turn("citation", "Page 4", {"page": 4}))
    model.will_say("Hello.")
    assert TaskAgent(system_prompt="Help.").ask("Hi", session=session) == "Hello."


def test_wait_properties_do_not_require_the_kind_field():
    wait = Wait(text="Cancel?", data={"type": "approval", "tool": "cancel", "arguments": {"id": 7}})
    assert (wait.type, wait.tool, wait.arguments) == ("approval", "cancel", {"id": 7})
    assert (wait.placement, wait.options, wait.surface) == ("inline", [], None)
