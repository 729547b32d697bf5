import pytest

from dddk_django import AgentSession
from dddk_django.models import Owner
from dddk_django.pieces import Text
from dddk_django.runs import session_control

pytestmark = pytest.mark.database


def test_stale_save_does_not_break_the_next_run(agent_factory, model):
    model.otherwise = "Yes."
    session = AgentSession.objects.named("a")
    agent_factory().ask("One", session=session)
    session.title = "Important"
    session.save()
    assert agent_factory().ask("Two", session=session) == "Yes."
    assert AgentSession.objects.get().title == "Important"


def test_title_with_combining_marks_fits_its_column(agent_factory, model):
    model.otherwise = "Yes."
    agent_factory().ask("ที่นี่" * 60)
    AgentSession.objects.get().full_clean()


def test_transferred_host_surface_session_does_not_replace_the_users_session(db, customer):
    user_session = AgentSession.objects.named("a", customer)
    AgentSession.objects.get_open_or_new(Owner(visitor="guest"), "a").present(
        Text(text="Sale"), "toast"
    )
    session_control.transfer_sessions_to_user("guest", customer)
    assert AgentSession.objects.named("a", customer) == user_session
