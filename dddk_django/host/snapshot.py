"""The in-memory copy of a visitor's request, from which later requests are rebuilt."""

import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http.cookies import Morsel, SimpleCookie
from io import BytesIO
from typing import Any, Self

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, parse_cookie
from django.utils.http import parse_http_date_safe

# These describe the transport's own request, and not the visitor.
_OMITTED_PREFIXES = (
    "CONTENT_",
    "CSRF_COOKIE",
    "HTTP_CONNECTION",
    "HTTP_CONTENT_",
    "HTTP_COOKIE",
    "HTTP_SEC_WEBSOCKET_",
    "HTTP_UPGRADE",
    "QUERY_STRING",
    "REQUEST_METHOD",
    "wsgi.",
)


@dataclass(slots=True, eq=False, repr=False)
class RequestSnapshot:
    """Holds credentials, so it is never stored, logged or published."""

    meta: dict[str, str]
    """The strings of `request.META`, with `SCRIPT_NAME` and `PATH_INFO`, without the cookies."""
    scheme: str
    cookies: dict[str, str] = field(default_factory=dict)
    """The browser's cookies, and those that host code has set since."""
    is_asgi: bool = False
    on_cookies: Callable[[SimpleCookie], None] | None = None
    """Delivers changed cookies to the browser. It is called on a worker thread, outside the
    middleware, and before the result of the host code that set them is stored or sent."""

    @classmethod
    def from_request(cls, request: HttpRequest) -> Self:
        meta = {
            sys.intern(key): value
            for key, value in request.META.items()
            if isinstance(value, str) and not key.startswith(_OMITTED_PREFIXES)
        }
        cookies = parse_cookie(request.META.get("HTTP_COOKIE", ""))
        return cls(meta, request.scheme or "http", cookies, isinstance(request, ASGIRequest))

    @classmethod
    def from_scope(cls, scope: Mapping[str, Any]) -> Self:
        """Copy a WebSocket handshake, whose `Origin` header the caller has validated."""
        # A proxy's rule for the socket may omit the header that names the original scheme.
        origin = dict(scope["headers"]).get(b"origin", b"")
        is_secure = scope.get("scheme") in ("wss", "https") or origin.startswith(b"https:")
        overrides = {"method": "GET", "scheme": "https" if is_secure else "http"}
        return cls.from_request(ASGIRequest({**scope, **overrides, "query_string": b""}, BytesIO()))

    @property
    def script_prefix(self) -> str:
        return self.meta.get("SCRIPT_NAME", "")

    def update_cookies(self, cookies: SimpleCookie) -> None:
        """Apply a response's `cookies`, and pass those that change a value to `on_cookies`."""
        changed, current = SimpleCookie(), dict(self.cookies)
        for name, morsel in cookies.items():
            value = None if _is_expired(morsel) else morsel.value
            if value != current.pop(name, None):
                changed[name] = morsel
            if value is not None:
                current[name] = value
        if changed:
            self.cookies = current  # Replaced, because other threads may be reading it.
            if self.on_cookies:
                self.on_cookies(changed)


def _is_expired(morsel: Morsel[str]) -> bool:
    if morsel["max-age"] != "":
        return int(morsel["max-age"]) <= 0
    expires_at = parse_http_date_safe(str(morsel["expires"]))
    return expires_at is not None and expires_at <= time.time()
