"""A conversation belongs to one site, in the widget and from Python."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from asgiref.sync import sync_to_async
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.test import RequestFactory

from dddk_django import AgentSession, track
from dddk_django.analytics.aggregation import aggregate_new_events
from dddk_django.models import IntentEvent
from dddk_django.models.rollups import Rollup
from dddk_django.pieces import Text
from dddk_django.quotas import get_quota_owner
from dddk_django.sites.resolution import Site, activate_site

pytestmark = pytest.mark.database


def get_request_site(request):
    return request.site


@pytest.fixture
def get_session(customer, settings):
    settings.ALLOWED_HOSTS = ["*"]

    def call_for_request(host, **attributes):
        request = RequestFactory().get("/", headers={"Host": host})
        vars(request).update(user=customer, session={}, **attributes)
        return AgentSession.objects.for_request(request)

    return call_for_request


@asynccontextmanager
async def open_two_sites(visitor):
    """Yield tabs on 127.0.0.1 and on localhost, which send the same cookies."""
    other_url = visitor.url.replace("127.0.0.1", "localhost")
    async with visitor.open_tab() as first, visitor.open_tab(url=other_url) as second:
        yield first, second


def test_site_is_the_normalized_host_name(get_session):
    session = get_session("Shop.Example.:8000")
    assert (session.site, session.host) == ("shop.example", "Shop.Example.:8000")
    assert get_session("shop.example") == session != (other := get_session("blog.example"))
    assert get_quota_owner(session) == get_quota_owner(other)


@pytest.mark.parametrize(
    ("value", "expected_site"),
    [("Shop", "Shop"), (7, "7"), (SimpleNamespace(domain="a.b"), "a.b"), (None, "one.example")],
)
def test_resolver_names_the_site(get_session, override_config, customer, value, expected_site):
    override_config(SITE_RESOLVER=f"{__name__}.get_request_site")
    session, other = (get_session("one.example", site=site) for site in (value, "other"))
    assert (session.site, session.host) == (expected_site, "one.example")
    assert (get_session("two.example", site=value) == session) == (value is not None)
    assert AgentSession.objects.named("support", customer, site=expected_site) == session
    assert get_quota_owner(session) != get_quota_owner(other)


@pytest.mark.parametrize("value", [object(), "x" * 256])
def test_resolver_with_an_invalid_result_is_refused(get_session, override_config, value):
    override_config(SITE_RESOLVER=f"{__name__}.get_request_site")
    with pytest.raises(ImproperlyConfigured, match="SITE_RESOLVER"):
        get_session("one.example", site=value)


@pytest.mark.parametrize("key", ["SITE_RESOLVER", "ADMIN_SITES"])
@pytest.mark.parametrize("path", ["missing.function", "tests.settings.SECRET_KEY"])
def test_invalid_hook_fails_a_check(override_config, key, path):
    override_config(**{key: path})
    assert [m.id for m in checks.run_checks(tags=["dddk_django"])] == ["dddk_django.E002"]


def test_session_without_a_site_goes_to_one_site_with_its_events(get_session, customer):
    session = AgentSession.objects.named("support", customer)
    track("visit", session=session)
    aggregate_new_events()
    assert get_session("shop.example") == session != get_session("blog.example")
    session.present(Text(text="Through a stale instance"))
    assert get_session("shop.example").last_turn == 1
    aggregate_new_events()
    for model in (IntentEvent, Rollup):
        assert set(model.objects.values_list("site", flat=True)) == {"shop.example"}


def test_named_defaults_to_the_active_site_and_then_the_latest(get_session, customer):
    shop, blog = get_session("shop.example"), get_session("blog.example")
    shop.present(Text(text="Hello"))
    assert AgentSession.objects.named("support", customer) == shop
    assert AgentSession.objects.named("support", customer, site="Blog.example") == blog
    server_session = AgentSession.objects.named("log")
    with activate_site(Site(blog.site, blog.host)):
        assert AgentSession.objects.named("support", customer) == blog
        assert AgentSession.objects.named("log") == server_session


async def test_one_user_has_a_conversation_on_each_site(authenticated_visitor, model):
    model.will_say("First reply").will_say("Second reply")
    async with open_two_sites(authenticated_visitor) as (first, second):
        await first.send_message("One")
        await first.wait_for_reply("First reply")
        await second.send_message("Two")
        await second.wait_for_reply("Second reply")
        assert await second.send_frame("feedback", session=first.session, turn=2, up=True)
    assert "First reply" not in second.html + repr(model.requests[-1])
    sites = IntentEvent.objects.values_list("session__site", "site").distinct()
    assert {row async for row in sites} == {("127.0.0.1",) * 2, ("localhost",) * 2}


async def test_surface_without_a_site_appears_on_one_open_site(authenticated_visitor, customer):
    async with authenticated_visitor.open_tab() as tab:
        session = await AgentSession.objects.anamed("support", customer)
        await sync_to_async(session.present)(Text(text="Shipped"))
        await tab.wait_for_text("Shipped")
    async with open_two_sites(authenticated_visitor) as (first, second):
        assert ("Shipped" in first.html, "Shipped" in second.html) == (True, False)


async def test_login_transfers_each_conversation_within_its_site(visitor, model, customer):
    model.will_say("First reply").will_say("Second reply")
    async with open_two_sites(visitor) as tabs:
        for tab, reply in zip(tabs, ("First reply", "Second reply"), strict=True):
            await tab.send_message("Hello")
            await tab.wait_for_reply(reply)
    await visitor.client.aforce_login(customer)
    async with open_two_sites(visitor) as (first, second):
        assert ("First reply" in first.html, "First reply" in second.html) == (True, False)
        assert ("Second reply" in first.html, "Second reply" in second.html) == (False, True)
    assert await AgentSession.objects.filter(user=customer, closed_at=None).acount() == 2
