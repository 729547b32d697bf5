"""A visitor's comment on a negative rating, and the queue in which staff review it."""

import pytest
from asgiref.sync import sync_to_async

from dddk_django.conversations.comments import MAX_COMMENTS_PER_REPLY, add_comment
from dddk_django.models import Turn
from dddk_django.runs.session_control import rate_reply
from dddk_django.testing import Conversation
from tests.admin.helpers import create_staff_client, load_tiles, reverse_admin
from tests.site.agents import support

pytestmark = pytest.mark.database


def get_comments(client, **params):
    rows = client.get(reverse_admin("replyreview_changelist"), params).context["cl"].result_list
    return [event.question for event in rows]


async def test_comment_needs_a_negative_rating_and_is_stored_once(visitor, model, admin_client):
    model.will_say("Try again later.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Where is it?")
        await tab.wait_for_reply("Try again later.")

        def send_frame(type, **fields):
            return tab.send_frame(type, session=tab.session, turn=2, **fields)

        assert "rated as poor" in await send_frame("comment", text="Early")
        assert await send_frame("feedback", up=False) is None
        assert "write a message" in await send_frame("comment", text=" \n")
        assert "too long" in await send_frame("comment", text="x" * 50_000)
        for _ in range(2):
            assert await send_frame("comment", text=" No <b>date</b> ") is None
        for is_positive, expected_comments in [(True, []), (False, ["No <b>date</b>"])]:
            assert await send_frame("feedback", up=is_positive) is None
            assert await sync_to_async(get_comments)(admin_client) == expected_comments
        for index in range(1, MAX_COMMENTS_PER_REPLY):
            assert await send_frame("comment", text=f"More {index}") is None
        assert "too many times" in await send_frame("comment", text="Last")
    assert await Turn.objects.filter(text="No <b>date</b>").acount() == 1


def test_review_clears_the_queue_until_the_visitor_adds_a_comment(db, model, admin_client):
    model.will_say("Try again later.")
    (conversation := Conversation(support)).say("Where is it?")
    session, url = conversation.session, reverse_admin("replyreview_changelist")
    rate_reply(session, 2, False)
    add_comment(session, 2, "No <b>date</b>")
    viewer, reviewer = map(create_staff_client, ("view_agentsession", "take_over_agentsession"))
    assert create_staff_client("view_intentevent").get(url).status_code == 403
    assert viewer.get(url, {"figure": "conversations"}).status_code == 302
    html = viewer.get(url).text
    for text in ("No &lt;b&gt;date", "Where is it?", "Try again later.", "#turn-2", "Total: 1"):
        assert text in html
    assert "No &lt;b&gt;date" in viewer.get(reverse_admin("agentsession_change", session.pk)).text

    event = session.intents.get(kind="agent_feedback")
    for client, expected_count in [(viewer, "1"), (reviewer, "0")]:
        client.post(url, {"action": "mark_reviewed", "_selected_action": event.pk, "index": 0})
        assert load_tiles(admin_client)["Replies to review"].value == expected_count
    assert get_comments(viewer) == []
    assert get_comments(viewer, figure="downvotes", q="date") == ["No <b>date</b>"]
    add_comment(session, 2, "Still nothing")
    assert get_comments(viewer) == ["No <b>date</b>\nStill nothing"]
