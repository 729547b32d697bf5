"""Calls a function as the view of a rebuilt request, inside `settings.MIDDLEWARE`."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from http.cookies import SimpleCookie
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.handlers.base import BaseHandler
from django.http import HttpRequest, HttpResponse
from django.urls import ResolverMatch, set_script_prefix, set_urlconf
from django.utils import translation
from django.views.decorators.csrf import csrf_exempt

from dddk_django.concurrency.thread_handoff import record_middleware_connections
from dddk_django.conf import cache_until_setting_changed
from dddk_django.errors import AccessRevoked
from dddk_django.host.requests import RebuiltRequest, build_request
from dddk_django.host.snapshot import RequestSnapshot

logger = logging.getLogger("dddk_django")
_current_request = ContextVar[RebuiltRequest | None]("dddk_current_request", default=None)
_pending_view = ContextVar[Callable[[Any], None]]("dddk_pending_view")


class RequestIntercepted(AccessRevoked):
    """Middleware responded in place of the view, so the function was not called."""

    def __init__(self, status_code: int) -> None:
        super().__init__(f"Middleware responded with status {status_code} in place of host code.")
        self.is_temporary = status_code >= 500 or status_code == 429


@login_not_required
@csrf_exempt
def _run_pending_view(request: HttpRequest) -> HttpResponse:
    _pending_view.get()(request)
    return HttpResponse()


class _HostCodeHandler(BaseHandler):
    """Sends no `request_started` or `request_finished`, which would close database connections."""

    def resolve_request(self, request: HttpRequest) -> ResolverMatch:
        if hasattr(request, "urlconf"):
            set_urlconf(request.urlconf)
        namespaces: list[str | None] = ["dddk_django"]
        match = ResolverMatch(_run_pending_view, (), {}, "host_code", namespaces, namespaces)
        request.resolver_match = match
        return match

    def make_view_atomic(self, view: Any) -> Any:
        """Ignore `ATOMIC_REQUESTS`: a slow tool would hold locks that its own run needs."""
        return view


@cache_until_setting_changed
def _get_handler() -> BaseHandler:
    handler = _HostCodeHandler()
    handler.load_middleware()
    return handler


@cache_until_setting_changed
def has_custom_middleware() -> bool:
    """Return False if all middleware is Django's, which is quick and keeps no state in a thread."""
    return not all(path.startswith("django.") for path in settings.MIDDLEWARE)


def get_current_request() -> RebuiltRequest | None:
    """Return the request whose middleware the calling code is inside."""
    return _current_request.get()


def call_in_middleware[T](
    snapshot: RequestSnapshot, function: Callable[[RebuiltRequest], T], *, fixed_user: Any = None
) -> T:
    """Return `function(request)`, or raise `RequestIntercepted`."""
    language, outcome = translation.get_language(), Future[T]()

    def call_function(request: RebuiltRequest) -> None:
        if outcome.done():  # Middleware that retries must not repeat an approved tool.
            return
        # The page's language may come from its URL, which `LocaleMiddleware` does not see here.
        if language and hasattr(request, "LANGUAGE_CODE"):
            translation.activate(language)
            request.LANGUAGE_CODE = language
        _current_request.set(request)
        record_middleware_connections()
        try:
            outcome.set_result(function(request))
        except BaseException as error:  # Django would turn it into an error page.
            outcome.set_exception(error)

    def get_response() -> Any:
        set_script_prefix(snapshot.script_prefix or "/")
        _pending_view.set(call_function)
        return _get_handler().get_response(request)

    request = build_request(snapshot, fixed_user)
    # A copy, because middleware may leave its context variables set.
    response = copy_context().run(get_response)
    if not outcome.done():
        error = RequestIntercepted(response.status_code)
        logger.warning("%s The request was for %s.", error, request.path)
        raise error
    if response.cookies and request.may_set_cookies:
        _deliver_cookies(snapshot, request, response.cookies)
    return outcome.result()


def _deliver_cookies(
    snapshot: RequestSnapshot, request: HttpRequest, cookies: SimpleCookie
) -> None:
    # The browser may have a newer session, whose cookie must be neither replaced nor deleted.
    if getattr(request.session, "has_ended", False):
        cookies.pop(settings.SESSION_COOKIE_NAME, None)
    try:
        snapshot.update_cookies(cookies)
    except Exception:  # The host code has run, so its result must not be lost.
        logger.exception("Could not deliver the cookies that host code set.")
