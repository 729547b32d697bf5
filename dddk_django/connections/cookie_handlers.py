"""The frame that updates a WebSocket's cookies, which are otherwise those of its handshake."""

from contextlib import suppress
from http.cookies import SimpleCookie
from typing import Literal

from django.core.signing import BadSignature
from django.http import HttpRequest

from dddk_django.connections.connection import Connection, HandlerTable
from dddk_django.connections.cookie_delivery import get_cookie_buffer
from dddk_django.connections.encryption import decrypt_value, encrypt_value
from dddk_django.connections.frames import ClientFrame
from dddk_django.host.snapshot import RequestSnapshot

MAX_AGE_SECONDS = 120


class CookiesFrame(ClientFrame):
    """The page forwards it from an HTTP response, and cannot read its HttpOnly cookies."""

    type: Literal["cookies"]
    ciphertext: str


def build_cookies_frame(request: HttpRequest, new_cookies: SimpleCookie) -> CookiesFrame:
    """Return the cookies that the sender of `request` has once it has stored `new_cookies`."""
    snapshot = RequestSnapshot.from_request(request)
    buffer = get_cookie_buffer(snapshot.cookies)
    snapshot.update_cookies(new_cookies)
    ciphertext = encrypt_value(snapshot.cookies, buffer.secret) if buffer else ""
    return CookiesFrame(type="cookies", ciphertext=ciphertext)


async def handle_cookies(frame: CookiesFrame, connection: Connection) -> None:
    snapshot = connection.client.snapshot
    if buffer := get_cookie_buffer(snapshot.cookies):
        with suppress(BadSignature):  # The browser's key cookie has changed since the handshake.
            snapshot.cookies = decrypt_value(frame.ciphertext, buffer.secret, MAX_AGE_SECONDS)


HANDLERS: HandlerTable = frozendict({CookiesFrame: handle_cookies})
