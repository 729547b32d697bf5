"""Host code writes to the Django session and sets cookies."""

from http.cookies import SimpleCookie
from importlib import import_module

import pytest
from django.contrib import auth
from django.contrib.sessions.middleware import SessionMiddleware
from django.contrib.sessions.models import Session
from hypothesis import given
from hypothesis import strategies as st

from dddk_django import AgentSession, visitor_id
from dddk_django.host.middleware import call_in_middleware
from dddk_django.host.requests import build_request
from dddk_django.host.snapshot import RequestSnapshot

SERVER_ENGINES = ["db", "cached_db", "cache", "file"]


class StoredSession:
    """A browser's Django session, and a snapshot of a request that has its cookie."""

    def __init__(self, engine, **data):
        self.store_class, self.delivered = import_module(engine).SessionStore, SimpleCookie()
        (store := self.store_class()).update(data)
        store.save()
        self.key = store.session_key
        meta, cookies = {"HTTP_HOST": "localhost"}, {"sessionid": self.key}
        self.snapshot = RequestSnapshot(meta, "http", cookies, on_cookies=self.delivered.update)

    def call_host_code(self, function):
        def allow_and_call(request):
            request.allow_writes()
            return function(request)

        return call_in_middleware(self.snapshot, allow_and_call)


@pytest.fixture
def stored(request, settings, db, tmp_path):
    settings.SESSION_ENGINE = f"django.contrib.sessions.backends.{getattr(request, 'param', 'db')}"
    settings.SESSION_FILE_PATH = str(tmp_path)
    return StoredSession(settings.SESSION_ENGINE, items=[1], removed=1, page=1)


@pytest.mark.parametrize("stored", SERVER_ENGINES, indirect=True)
def test_write_keeps_the_changes_of_a_concurrent_request(stored):
    def write_session(request):
        request.session["items"].append(2)
        del request.session["removed"], (other := stored.store_class(stored.key))["page"]
        other["currency"] = "EUR"
        other.save()

    stored.call_host_code(write_session)
    assert stored.store_class(stored.key).load() == {"items": [1, 2], "currency": "EUR"}
    assert not stored.delivered


@pytest.mark.parametrize("stored", SERVER_ENGINES, indirect=True)
@pytest.mark.parametrize("is_loaded_first", [False, True])
def test_write_does_not_restore_a_flushed_session(stored, is_loaded_first):
    def write_session(request):
        if is_loaded_first:
            request.session.get("items")
        stored.store_class(stored.key).flush()
        request.session["note"] = "Late"
        request.session.save()
        return "Result"

    assert stored.call_host_code(write_session) == "Result"
    assert stored.call_host_code(lambda request: dict(request.session)) == {}
    assert not (stored.delivered or Session.objects.exists())


@pytest.mark.parametrize("stored", ["signed_cookies"], indirect=True)
def test_write_to_a_signed_cookie_reaches_the_browser_and_later_calls(stored):
    stored.call_host_code(lambda request: request.session.update({"page": 2}))
    assert stored.store_class(stored.delivered["sessionid"].value)["page"] == 2
    assert stored.call_host_code(lambda request: request.session["page"]) == 2


def test_login_and_logout_in_host_code_reach_the_browser(stored, customer):
    stored.call_host_code(lambda request: auth.login(request, customer))
    assert stored.delivered["sessionid"].value == Session.objects.get().pk != stored.key
    assert stored.call_host_code(lambda request: request.user.pk) == customer.pk
    stored.call_host_code(auth.logout)
    assert (stored.delivered["sessionid"].value, list(stored.snapshot.cookies)) == (
        "",
        ["csrftoken"],
    )
    assert not Session.objects.exists()


def test_old_secret_key_does_not_replace_the_session(stored, customer, settings):
    stored.call_host_code(lambda request: auth.login(request, customer))
    key = Session.objects.get().pk
    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [settings.SECRET_KEY], "the new key"

    def authenticate_and_write(request):
        assert request.user == customer
        request.allow_writes()
        request.session["page"] = 2

    call_in_middleware(stored.snapshot, authenticate_and_write)
    assert (Session.objects.get().pk, stored.store_class(key)["page"]) == (key, 2)


async def test_later_tools_see_a_new_cookie_and_session_value(guest, run_tools):
    async def create_basket(ctx):
        ctx.request.new_cookies["basket"] = "7:é; x"
        await ctx.request.session.aset("count", 1)

    def get_basket(ctx):
        return f"{ctx.request.COOKIES['basket']} {ctx.request.session['count']}"

    assert (await run_tools(create_basket, get_basket))[1] == "7:é; x 1"


@given(st.dictionaries(st.sampled_from(["a", "basket", "x-y"]), st.text('a1 ;,="\\é\n')))
def test_cookie_header_of_a_rebuilt_request_parses_to_its_cookies(cookies):
    request = build_request(RequestSnapshot({"PATH_INFO": "/é/"}, "https", cookies))
    snapshot = RequestSnapshot.from_request(request)
    assert (snapshot.cookies, snapshot.scheme, request.path) == (cookies, "https", "/é/")


@pytest.mark.parametrize(
    ("method", "options", "is_stored"),
    [("get", {}, False), ("head", {}, False), ("post", {}, True), ("get", {"create": True}, True)],
)
def test_visitor_id_starts_a_session_only_for_a_write(rf, db, method, options, is_stored):
    SessionMiddleware(str).process_request(request := getattr(rf, method)("/"))
    assert len(first_id := visitor_id(request)) == 32
    assert visitor_id(request, **options) == first_id
    assert (request.session.modified, bool(request.session.keys())) == (is_stored, is_stored)


def test_for_request_stores_the_visitor_id_of_a_get_request(rf, db):
    SessionMiddleware(str).process_request(request := rf.get("/"))
    request.user = auth.get_user(request)
    assert AgentSession.objects.for_request(request).visitor == visitor_id(request)
    assert request.session.modified
