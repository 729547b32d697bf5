"""The SQL statements of each operation, which do not depend on the session's length."""

import re
from contextlib import contextmanager

import pytest
from asgiref.sync import sync_to_async
from django.db.backends.utils import CursorWrapper

from dddk_django import AgentSession, tool
from dddk_django.models import Turn
from tests.client import wait_until
from tests.site.agents import support

pytestmark = [pytest.mark.database, pytest.mark.django_db(transaction=True)]
GIFT_SURFACE = {
    "root": {"kind": "OptionGroup", "options": [{"sku": f"g{number}"} for number in (1, 2, 3)]}
}


@pytest.fixture
def capture_queries(monkeypatch, override_config):
    """A context manager that lists the verb and table of each statement, on any thread."""
    override_config(POLL_SECONDS=60)
    execute = CursorWrapper._execute

    @contextmanager
    def capture_statements():
        statements = []

        def record_statement(self, sql, *args):
            text = sql.replace("`", '"')  # MySQL's quotes.
            match = re.match(
                r'(SELECT(?=.*? FROM)|INSERT|UPDATE|DELETE)(?:.*? (?:FROM|INTO))? "(\w+)"', text
            )
            # The poller's and the quotas' statements depend on timing, so they are excluded.
            if match and not re.search(r'"address" IN|opensocket|_meter', text):
                statements.append(f"{match[1]} {match[2].removeprefix('dddk_django_')}")
            return execute(self, sql, *args)

        with monkeypatch.context() as patch:
            patch.setattr(CursorWrapper, "_execute", record_statement)
            yield statements

    return capture_statements


def create_long_session(user, turn_count):
    session = AgentSession.objects.named("support", user, site="127.0.0.1")
    kinds = ["assistant", "user"]
    Turn.objects.bulk_create(
        Turn(session=session, number=number, kind=kinds[number % 2], text="word " * 150)
        for number in range(1, turn_count + 1)
    )
    # The state after a summary. Without one, a long session is summarized after its next reply.
    first_turn = max(1, turn_count - 19)
    data = {"first_turn": first_turn, "summarized_before": first_turn, "summary": "Earlier."}
    Turn.objects.create(session=session, number=turn_count + 1, kind="compaction", data=data)
    AgentSession.objects.update(last_turn=turn_count + 1)


def test_ask_with_a_tool_call_uses_four_transactions(capture_queries, model):
    model.will_call("opening_hours").will_say("Nine to five.")
    with capture_queries() as statements:
        support.ask("Hours?")
    assert statements == [
        *("INSERT agentsession", "INSERT turn", "INSERT intentevent"),
        *("UPDATE agentsession", "INSERT turn", "INSERT intentevent"),
        *("UPDATE agentsession", "INSERT turn"),
        *("UPDATE agentsession", "INSERT turn", "INSERT intentevent"),
    ]


def test_ask_with_a_read_only_call_uses_two_transactions(capture_queries, model, agent_factory):
    @tool(read_only=True)
    def get_hours() -> str:
        return "9 to 5"

    model.will_call("get_hours").will_say("Nine to five.")
    with capture_queries() as statements:
        agent_factory(get_hours).ask("Hours?")
    assert statements == [
        *("INSERT agentsession", "INSERT turn", "INSERT intentevent"),
        *("UPDATE agentsession", "INSERT turn", "INSERT intentevent"),
    ]


@pytest.mark.parametrize("turn_count", [20, 2000])
async def test_query_count_is_independent_of_session_length(
    capture_queries, model, authenticated_visitor, customer, turn_count
):
    await sync_to_async(create_long_session)(customer, turn_count)
    model.will_say("Yes.")
    load_statements = [
        "SELECT django_session",
        "SELECT auth_user",
        "SELECT agentsession",
        "SELECT turn",
    ]
    with capture_queries() as statements:
        async with authenticated_visitor.open_tab() as tab:
            assert statements == load_statements
            await tab.send_message("Hello")
            await tab.wait_for_text("Yes.</p></div>")
    assert statements == [
        *load_statements,
        *load_statements,
        *("UPDATE agentsession", "INSERT turn", "INSERT intentevent") * 2,
    ]


async def test_option_group_queries_once_to_render_and_once_to_validate(
    capture_queries, model, visitor, products
):
    model.will_call("present_surface", surface=GIFT_SURFACE).will_say("Good.")
    async with visitor.open_tab() as tab:
        with capture_queries() as render_statements:
            await tab.send_message("A gift")
            await tab.wait_for_text("Sampler")
        turn = await wait_until(lambda: AgentSession.objects.get().waiting_on)
        with capture_queries() as answer_statements:
            await tab.send_answer(turn, "g2")
            await tab.wait_for_text("Good.</p></div>")
    assert (
        render_statements.count("SELECT site_product")
        == answer_statements.count("SELECT site_product")
        == 1
    )
    assert (len(render_statements), len(answer_statements)) == (9, 11)
