"""Host code sees its own visitor's tenant, whichever thread and transport it uses."""

import asyncio
import threading

import pytest
from asgiref.sync import sync_to_async
from django.core.exceptions import PermissionDenied
from django.urls import include, path, reverse

from dddk_django import AgentSession, tool
from dddk_django.concurrency.executors import get_server_executors
from dddk_django.conversations.log import write_session
from dddk_django.signals import intent_recorded
from tests.client import TIMEOUT_SECONDS, Visitor, wait_until

thread_state = threading.local()
urlpatterns = [
    path("basket/", lambda request: None, name="basket"),
    path("dddk/", include("dddk_django.urls")),
]


def subdomain_middleware(get_response):
    """Never resets its thread local, like the middleware of django-tenants."""

    def set_tenant(request):
        thread_state.tenant = request.COOKIES.get("tenant") or request.get_host()
        request.urlconf = __name__
        if request.get_host() == "closed.example":
            raise PermissionDenied
        return get_response(request)

    return set_tenant


@pytest.fixture(autouse=True)
def use_subdomain_middleware(settings):
    settings.ALLOWED_HOSTS = ["*"]
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, f"{__name__}.subdomain_middleware"]


@pytest.mark.parametrize("transport", ["socket", "http"], indirect=True)
async def test_concurrent_tools_of_two_tenants_keep_their_state(live_url, model, set_tools):
    barrier, results = threading.Barrier(4, timeout=TIMEOUT_SECONDS), []

    def record_state(ctx):
        barrier.wait()
        results.append((ctx.request.COOKIES["tenant"], thread_state.tenant, reverse("basket")))

    async def record_state_async(ctx):
        await sync_to_async(record_state)(ctx)

    async def send_message(tenant):
        visitor = await sync_to_async(Visitor)(live_url)
        visitor.client.cookies["tenant"] = tenant
        async with visitor.open_tab() as tab:
            await tab.send_message("Go")
            await tab.wait_for_reply("Done.")

    set_tools(*map(tool(read_only=True), (record_state, record_state_async)))
    for _ in range(2):
        model.will_reply("", ("record_state", {}), ("record_state_async", {}))
    model.otherwise = "Done."
    await asyncio.gather(send_message("a"), send_message("b"))
    assert sorted(results) == [("a", "a", "/basket/")] * 2 + [("b", "b", "/basket/")] * 2


@pytest.mark.parametrize(
    ("site", "expected"), [("a.example", "a.example"), ("closed.example", None), (None, None)]
)
@pytest.mark.parametrize("method_name", ["run_query", "run_host_code"])
async def test_receiver_without_a_visitor_never_sees_another_tenant(
    transactional_db, site, expected, method_name
):
    executors, tenants = get_server_executors(), []
    session = await AgentSession.objects.anamed("support", site=site)

    def record_tenant(**kwargs):
        tenants.append(getattr(thread_state, "tenant", None))

    def record_intent(change):
        change.append_turn("notice", data={"code": "stopped"})
        change.record_intent("abandoned")

    intent_recorded.connect(record_tenant)
    await executors.run_host_code(setattr, thread_state, "tenant", "another")
    await getattr(executors, method_name)(write_session, session, record_intent)
    await wait_until(lambda: tenants)
    intent_recorded.disconnect(record_tenant)
    assert tenants == [expected]
