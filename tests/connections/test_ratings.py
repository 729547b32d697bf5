"""Rating a reply, and changing the rating."""

import pytest
from asgiref.sync import sync_to_async

from dddk_django.models import IntentEvent, Turn
from dddk_django.runs.session_control import MAX_RATINGS_PER_REPLY
from tests.admin.helpers import load_dashboard

pytestmark = pytest.mark.database


async def rate_reply(tab, is_positive, turn=2):
    return await tab.send_frame("feedback", session=tab.session, turn=turn, up=is_positive)


async def test_changed_rating_replaces_the_earlier_one(visitor, model, admin_client):
    async def get_vote_counts():
        _, context = await sync_to_async(load_dashboard)(admin_client)
        return sorted(
            (bar.label, bar.count)
            for bar_list in context["activity"]["bar_lists"]
            for bar, *_ in bar_list["rows"]
            if bar.label in ("Helpful", "Not helpful")
        )

    model.will_say("First.").will_say("Second.")
    async with visitor.open_tab() as tab, visitor.open_tab() as other_tab:
        for reply in ("First.", "Second."):
            await tab.send_message("Hi")
            await tab.wait_for_reply(reply)
        assert await rate_reply(tab, True, turn=1) == "There is no such reply."
        for turn in (2, 4):
            assert await rate_reply(tab, True, turn) is None
        assert await get_vote_counts() == [("Helpful", 2), ("Not helpful", 0)]
        assert await rate_reply(tab, False) is None
        await other_tab.wait_for_text('data-rates="2" data-up="false"')
    assert await get_vote_counts() == [("Helpful", 1), ("Not helpful", 1)]


async def test_repeated_ratings_do_not_grow_the_log_without_limit(visitor, model):
    model.will_say("Rate me.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hi")
        await tab.wait_for_reply("Rate me.")
        for is_positive in (True, True, False) * (MAX_RATINGS_PER_REPLY // 2):
            assert await rate_reply(tab, is_positive) is None
        assert "too many times" in await rate_reply(tab, True)
    assert await Turn.objects.filter(kind="feedback").acount() == MAX_RATINGS_PER_REPLY
    assert (await IntentEvent.objects.aget(kind="agent_feedback")).answer == "down"
