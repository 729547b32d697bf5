"""Answer a WebAgent's page requests from a WebSocket client, without a browser."""

from dddk_django import AgentSession
from tests.client import wait_until

DEFAULT_PAGE_FIELDS = frozendict(
    page="p1",
    title="Shop",
    text='[1] button "Go"',
    tab="task-tab",
    report={"outcome": "done", "changed": True},
)


async def wait_for_open_turn():
    """Return the turn number of the session's open wait, once it has one."""
    return await wait_until(lambda: AgentSession.objects.get().waiting_on)


async def receive_page_request(tab):
    def get_page_requests(frame):
        details = [effect["detail"] for effect in frame.get("effects", ())]
        return [detail for detail in details if "action" in detail]

    return get_page_requests(await tab.wait_for_frame(get_page_requests))[0]


async def send_page_report(tab, page_request, /, **fields):
    """Answer `page_request`. Return the reason for a refusal, or None."""
    fields = DEFAULT_PAGE_FIELDS | fields
    return await tab.send_frame("page", session=tab.session, turn=page_request["turn"], **fields)


async def report_open_request(tab, **report):
    page_request = {"turn": await wait_for_open_turn()}
    await send_page_report(tab, page_request, report={"outcome": "done"} | report)


async def complete_page_requests(tab, request_count):
    for _ in range(request_count):
        assert await send_page_report(tab, await receive_page_request(tab)) is None
