"""Runs host code for a session whose visitor is not present."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.auth.models import AnonymousUser
from django.db import router
from django.http import HttpRequest
from django.urls import NoReverseMatch, get_script_prefix, reverse
from django.utils import translation
from django.utils.functional import SimpleLazyObject

from dddk_django.concurrency.executors import (
    call_in_any_scope,
    get_atomic_connections,
    get_server_executors,
    is_request_thread,
    run_outside_database_thread,
)
from dddk_django.errors import AccessRevoked
from dddk_django.host.middleware import RequestIntercepted, call_in_middleware, get_current_request
from dddk_django.host.requests import RebuiltRequest
from dddk_django.host.snapshot import RequestSnapshot
from dddk_django.models.owners import VISITOR_KEY
from dddk_django.models.sessions import AgentSession
from dddk_django.sites.resolution import Site, activate_site, get_active_site, is_in_other_tenant


def is_inactive(user: Any) -> bool:
    return bool(user.is_authenticated and not user.is_active)


def load_user(user_id: Any, *, may_be_inactive: bool = False) -> Any:
    model = get_user_model()
    user = model._default_manager.using(router.db_for_write(model)).filter(pk=user_id).first()
    if user is None or (is_inactive(user) and not may_be_inactive):
        raise AccessRevoked(f"User {user_id} was deleted or deactivated during the run.")
    return user


def build_lazy_owner(session: AgentSession) -> Any:
    """Return a user that is loaded on first use, after middleware has selected the tenant."""
    if (user_id := session.user_id) is None:
        return AnonymousUser()
    users = get_user_model()._default_manager
    return SimpleLazyObject(lambda: users.filter(pk=user_id).first() or AnonymousUser())


def _build_snapshot(session: AgentSession) -> RequestSnapshot:
    script_name = get_script_prefix().rstrip("/")
    try:
        path = reverse("dddk_django:open").removeprefix(script_name)
    except NoReverseMatch:  # Only a per-host URLconf includes the widget's URLs.
        path = "/"
    meta = {"HTTP_HOST": session.host, "SCRIPT_NAME": script_name, "PATH_INFO": path}
    is_secure = settings.SECURE_SSL_REDIRECT or not settings.DEBUG
    meta |= {"SERVER_NAME": session.host, "SERVER_PORT": "443" if is_secure else "80"}
    meta |= {"REMOTE_ADDR": "0.0.0.0"}  # Not loopback, which middleware may trust.
    return RequestSnapshot(meta, "https" if is_secure else "http")


def call_as_owner[T](function: Callable[[], T], session: AgentSession) -> T:
    """Call `function` in a request that has the host name and the owner of `session`.

    The request has no other headers and no cookies, and its Django session is not saved.
    """
    if (current := get_current_request()) and current.scope_key == session.pk:
        return function()

    def call_function(request: RebuiltRequest) -> T:
        if is_in_other_tenant(session.site):
            raise AccessRevoked(
                f"The host {session.host!r} selects another tenant than the session's."
            )
        request.scope_key = session.pk
        if session.visitor:
            request.session[VISITOR_KEY] = session.visitor
        with activate_site(Site(session.site, session.host)):
            return function()

    user, language = build_lazy_owner(session), translation.get_language()
    snapshot = _build_snapshot(session)

    def enter_middleware() -> T:
        with translation.override(language):
            return call_in_middleware(snapshot, call_function, fixed_user=user)

    is_thread_unused = is_request_thread() and current is None
    host = get_server_executors().label_host_jobs(job_type="owner_request").host
    if host is None or is_thread_unused or get_atomic_connections():
        return enter_middleware()
    # The caller may be a view, whose thread locals the middleware would overwrite.
    return host.submit(enter_middleware).result()


def call_receivers(send_signal: Callable[[], object], session: AgentSession) -> None:
    """Call `send_signal`, in the owner's request if the package's own thread wrote `session`."""

    def call_in_owner_request[T](function: Callable[[], T], /) -> T:
        if not session.host:
            raise AccessRevoked(f"Session {session.pk} has no host name to build a request from.")
        return call_as_owner(function, session)

    if is_request_thread() and get_current_request() is None:
        call_in_any_scope(send_signal, call_in_owner_request)
    else:
        run_outside_database_thread(send_signal, call_in_owner_request)


def call_with_owner_request[T](
    function: Callable[[HttpRequest | None], T], session: AgentSession
) -> T:
    """Pass `function` the best request for the owner of `session`, never another visitor's."""
    current, site = get_current_request(), get_active_site()
    if current and current.verified_user is not None and site.name == session.site:
        is_guest_owner = session.visitor and current.session.get(VISITOR_KEY) == session.visitor
        if is_guest_owner or (session.user_id and current.verified_user.pk == session.user_id):
            return function(current)
    # In a transaction, the middleware would have to share the caller's thread and its locals.
    if session.request is None and session.host and not get_atomic_connections():
        with suppress(RequestIntercepted):  # The site may reject a request without credentials.
            return call_as_owner(lambda: function(get_current_request()), session)
    return function(session.request)
