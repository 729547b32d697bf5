"""Changed ratings and malformed turns in a transcript."""

import pytest

from dddk_django.models import AgentSession, Turn
from tests.admin.helpers import reverse_admin

pytestmark = pytest.mark.database


def load_transcript(admin_client, *turns):
    session = AgentSession.objects.create(last_turn=len(turns))
    for number, turn in enumerate(turns, 1):
        turn.session, turn.number = session, number
    Turn.objects.bulk_create(turns)
    return admin_client.get(reverse_admin("agentsession_change", session.pk)).text


def test_only_the_latest_rating_of_a_reply_is_shown(admin_client):
    ratings = [Turn(kind="feedback", data={"turn": 1, "up": is_up}) for is_up in (True, False)]
    html = load_transcript(admin_client, Turn(kind="assistant", text="Hello."), *ratings)
    assert html.count("The visitor rated") == html.count("rated a reply not helpful") == 1


def test_malformed_turn_shows_its_text_or_a_placeholder(admin_client):
    turns = Turn(kind="answer", text="Burr grinder"), Turn(kind="notice", data={"code": "unknown"})
    html = load_transcript(admin_client, *turns)
    assert "Burr grinder" in html and "This message could not be shown." in html
