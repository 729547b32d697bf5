"""The decorators and helpers that the widget's views share."""

from collections.abc import Callable
from functools import partial, wraps

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import connections, transaction
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from dddk_django.transports.origin import is_own_origin

build_text_response = partial(HttpResponse, content_type="text/plain; charset=utf-8")


def make_public[View: Callable[..., HttpResponse]](view: View) -> View:
    """Exempt `view` from `LoginRequiredMiddleware` and `ATOMIC_REQUESTS`."""
    for alias in connections:
        view = transaction.non_atomic_requests(alias)(view)
    return login_not_required(view)


def require_own_origin(view: Callable[[HttpRequest], HttpResponse]) -> Callable[..., HttpResponse]:
    """Make `view` public, and accept only a POST from one of the site's own pages."""

    @make_public
    @never_cache
    @csrf_exempt  # A cached page has no CSRF token, so the Origin header is checked instead.
    @require_POST
    @wraps(view)
    def check_origin(request: HttpRequest) -> HttpResponse:
        if is_own_origin(request.headers.get("Origin", ""), request.get_host()):
            return view(request)
        reason = "The Origin header is neither this host nor in CSRF_TRUSTED_ORIGINS."
        return build_text_response(reason, status=403)

    return check_origin


def keep_session_cookie(request: HttpRequest) -> None:
    """Keep `SessionMiddleware` from deleting the cookie, or saving an unmodified session.

    A poll that races with a login would delete the new cookie. Under `SESSION_SAVE_EVERY_REQUEST`
    it would overwrite a tool's writes, and keep the session from ever expiring.
    """
    session, is_empty = request.session, request.session.is_empty
    # The middleware saves no empty session, and deletes only a cookie that the request has.
    session.is_empty = lambda: not session.modified or is_empty()  # type: ignore[method-assign]
    request.COOKIES.pop(settings.SESSION_COOKIE_NAME, None)
