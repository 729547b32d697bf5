"""Delivers the cookies that host code sets outside a request, in the response to a later one.

Until then they are encrypted under the browser's key cookie, which the server does not store.
"""

import secrets
from collections.abc import Mapping
from functools import partial
from http.cookies import Morsel, SimpleCookie
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from dddk_django.connections.buffers import Buffer
from dddk_django.host.snapshot import RequestSnapshot

KEY_COOKIE_NAME = "dddk_key"
LIFETIME_SECONDS = 24 * 3_600
MAX_UNANNOUNCED_BUFFERS = 10_000
_unannounced_buffers: dict[Buffer, bool] = {}


def get_cookie_buffer(cookies: Mapping[str, str]) -> Buffer | None:
    """Return the buffer of the browser that sent `cookies`, or None if it has no key cookie."""
    return Buffer(f"cookies:{key}") if (key := cookies.get(KEY_COOKIE_NAME)) else None


def set_key_cookie(request: HttpRequest, response: HttpResponse) -> None:
    if not request.COOKIES.get(KEY_COOKIE_NAME):
        response.set_cookie(
            KEY_COOKIE_NAME,
            secrets.token_urlsafe(32),
            path=settings.SESSION_COOKIE_PATH,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite=settings.SESSION_COOKIE_SAMESITE,
        )


def capture_cookies(snapshot: RequestSnapshot) -> None:
    """Store the cookies that host code sets under `snapshot`, which may outlive its connection."""
    if buffer := get_cookie_buffer(snapshot.cookies):
        snapshot.on_cookies = partial(_store_cookies, buffer)


def _store_cookies(buffer: Buffer, cookies: SimpleCookie) -> None:
    rows = [(name, item.value, item.coded_value, dict(item)) for name, item in cookies.items()]
    buffer.append_value(rows, LIFETIME_SECONDS)
    if len(_unannounced_buffers) >= MAX_UNANNOUNCED_BUFFERS:
        _unannounced_buffers.clear()
    _unannounced_buffers[buffer] = True


def claim_announcement(buffer: Buffer) -> bool:
    """Return True once after this process has stored cookies in `buffer`. It makes no query."""
    return _unannounced_buffers.pop(buffer, False)


def deliver_cookies(request: HttpRequest, response: HttpResponse) -> None:
    """Move the stored cookies of the browser that sent `request` to `response`."""
    if (buffer := get_cookie_buffer(request.COOKIES)) is None:
        return
    claim_announcement(buffer)
    for rows in buffer.read_values(delete=True):
        for name, value, coded_value, attributes in rows:
            morsel = Morsel[str]()
            morsel.set(name, value, coded_value)
            morsel.update(attributes)
            response.cookies[name] = morsel


def discard_cookies(request: HttpRequest | None, **kwargs: Any) -> None:
    """Receives `user_logged_out`, so that the browser's next user gets none of these cookies."""
    if buffer := get_cookie_buffer(getattr(request, "COOKIES", {})):
        buffer.delete_values()
