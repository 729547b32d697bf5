"""A conversation that 0.1.0 closed is in its owner's history."""

import pytest

from dddk_django.models import AgentSession
from dddk_django.widget.ticket import Ticket
from tests.upgrade.transcripts import TRANSCRIPT_TEXT, assert_text_in_order
from tests.upgrade.widget import TIMEOUT_SECONDS, open_widget

pytestmark = pytest.mark.database


async def receive_frame_with(widget, key):
    while key not in (frame := await widget.communicator.receive_json_from(TIMEOUT_SECONDS)):
        assert "refused" not in frame
    return frame


async def test_closed_conversation_is_listed_reopened_and_continued(upgraded_database, model):
    session = await AgentSession.objects.aget(name="closed")
    ticket = Ticket("support", "closed", "en", "UTC").to_signed_string()
    async with open_widget("closed", None, f"{ticket}~0") as widget:
        await widget.communicator.send_json_to({"type": "conversations"})
        html = (await receive_frame_with(widget, "conversations"))["conversations"]
        assert ("Ship my teapot" in html, "Unread" in html) == (True, False)
        await widget.communicator.send_json_to({"type": "select", "session": session.pk})
        frame = await receive_frame_with(widget, "reset")
        assert_text_in_order(frame["html"], TRANSCRIPT_TEXT["closed"])
        model.will_say("Continued.")
        await widget.send_message("One more question.")
    assert model.requests[0].messages[0].text == "Ship my teapot"
    await session.arefresh_from_db()
    assert (session.closed_at, session.site) == (None, "testserver")


def test_every_stored_conversation_has_a_transcript(upgraded_database, caplog):
    for session in AgentSession.objects.exclude(title=""):
        assert session.get_transcript()
    assert caplog.records == []
