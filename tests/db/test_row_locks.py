import asyncio

import pytest
from django.db import transaction

from dddk_django.models import AgentSession
from dddk_django.quotas import get_anonymous_tokens_today
from tests.client import wait_until
from tests.site.agents import support

pytestmark = pytest.mark.database


async def test_ask_in_a_transaction_does_not_block_other_guests(visitor, model, submit_to_thread):
    session = await AgentSession.objects.acreate(visitor="guest")
    gate = model.will_call("opening_hours").will_hold(rest="Done.")
    model.will_say("Hello.")
    answer = submit_to_thread(transaction.atomic(lambda: support.ask("Hours?", session=session)))
    try:
        await wait_until(lambda: len(model.requests) == 2)
        async with asyncio.timeout(15), visitor.open_tab() as tab:
            await tab.send_message("Hi")
            await tab.wait_for_reply("Hello.")
        assert await wait_until(get_anonymous_tokens_today)
    finally:
        gate.set()
    assert await asyncio.wrap_future(answer) == "Done."
