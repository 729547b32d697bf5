import pytest

from dddk_django.models import AgentSession, Turn
from dddk_django.widget.session_update import SessionUpdate
from dddk_django.widget.update_renderer import UpdateRenderer

EFFECT = {"effect": {"module": "web", "detail": {"tab": "a"}}}
TURNS = [
    Turn(number=1, kind="tool", data={"call": "c1", **EFFECT}),
    Turn(number=2, kind="wait", data={"type": "page", **EFFECT}),
    Turn(number=3, kind="answer", data={"type": "page", "turn": 2}),
    Turn(number=4, kind="wait", data={"type": "page", **EFFECT}),
]


@pytest.mark.parametrize(("is_reset", "expected_numbers"), [(False, [1, 4]), (True, [4])])
def test_only_an_open_wait_repeats_its_effect_after_a_reset(is_reset, expected_numbers):
    session, open_turns = AgentSession(pk=7, waiting_on=4), TURNS[3:] if is_reset else ()
    update = SessionUpdate(session, TURNS, is_reset=is_reset, open_turns=open_turns)

    assert UpdateRenderer().render_update(update)["effects"] == [
        {"module": "web", "detail": {"tab": "a", "session": 7, "turn": number}}
        for number in expected_numbers
    ]
