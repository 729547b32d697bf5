"""Rebuilds an `HttpRequest` from a snapshot."""

from http.cookies import SimpleCookie
from io import BytesIO
from typing import Any

from django.contrib.auth import BACKEND_SESSION_KEY
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest

from dddk_django.host.django_session import guard_session
from dddk_django.host.snapshot import RequestSnapshot

_encode_cookie_value = SimpleCookie().value_encode


class RebuiltRequest(HttpRequest):
    """A POST without a body, so that cache middleware neither answers it nor stores it."""

    # The transport has checked the origin of the visitor's own request.
    _dont_enforce_csrf_checks = True
    fixed_user: Any = None
    """The user of a request that has no valid credentials. Middleware cannot replace it."""
    may_set_cookies = False
    verified_user: Any = None
    scope_key: object = None
    """Identifies the client or session whose code may reuse this request without a new check."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "session":
            value = guard_session(value)
            if self.fixed_user is not None:
                # Otherwise `RemoteUserMiddleware`, which gets no header, would call `logout()`.
                value.setdefault(BACKEND_SESSION_KEY, "django.contrib.auth.backends.ModelBackend")
        elif name == "user" and self.fixed_user is not None:
            value = self.fixed_user
        elif name == "auser" and self.fixed_user is not None:
            value = self._get_fixed_user
        super().__setattr__(name, value)

    async def _get_fixed_user(self) -> Any:
        return self.fixed_user

    def allow_writes(self) -> None:
        """Save the session and deliver cookies. Call this once the request's identity is known."""
        self.may_set_cookies = True
        setattr(self.session, "is_writable", True)  # noqa: B010


# Middleware tests the class: `RemoteUserMiddleware` reads a different header for each.
class _RebuiltASGIRequest(RebuiltRequest, ASGIRequest):
    pass


class _RebuiltWSGIRequest(RebuiltRequest, WSGIRequest):
    pass


def build_request(snapshot: RequestSnapshot, fixed_user: Any = None) -> RebuiltRequest:
    cookies, script_name = snapshot.cookies, snapshot.script_prefix.rstrip("/")
    path = snapshot.meta.get("PATH_INFO", "/")
    request: RebuiltRequest
    if snapshot.is_asgi:
        scope = {"type": "http", "method": "POST", "scheme": snapshot.scheme, "headers": []}
        scope |= {"root_path": script_name, "path": script_name + path}
        request = _RebuiltASGIRequest(scope, BytesIO())
    else:
        environ = {
            "REQUEST_METHOD": "POST",
            "SCRIPT_NAME": script_name.encode().decode("latin-1"),
            "PATH_INFO": path.encode().decode("latin-1"),
            "wsgi.url_scheme": snapshot.scheme,
            "wsgi.input": BytesIO(),
        }
        request = _RebuiltWSGIRequest(environ)
    request.META.update(snapshot.meta)
    if cookies:
        pairs = (f"{name}={_encode_cookie_value(value)[1]}" for name, value in cookies.items())
        request.META["HTTP_COOKIE"] = "; ".join(pairs)
    request.COOKIES = dict(cookies)
    if fixed_user is not None:
        request.fixed_user = request.user = fixed_user
    return request


def redirect_request(earlier: HttpRequest | None, current: HttpRequest | None) -> None:
    """Make `earlier`, which a validated form may hold, share the state of `current`."""
    if isinstance(earlier, RebuiltRequest) and isinstance(current, RebuiltRequest):
        earlier.__dict__ = current.__dict__
