"""The link in an email to a visitor, and the access code that a guest needs on another device.

The link alone proves nothing: the address may be mistyped, and an email can be forwarded. The code
is shown only in the guest's chat.
"""

from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.core import signing
from django.urls import NoReverseMatch, reverse
from django.utils.crypto import constant_time_compare, salted_hmac

from dddk_django.conf import get_config
from dddk_django.conversations.cases import get_latest_case
from dddk_django.models import AgentSession

LINK_LIFETIME = timedelta(days=30)
MAX_LINKED_TURNS = 20
_SALT = "dddk_django.support.links"


class ReplyLink(NamedTuple):
    session_id: int
    session_digest: str
    """Tells the session from one with the same id in another tenant's table."""
    address_digest: str
    turn_numbers: list[int]
    """The replies that the email contained."""


def compute_digests(session: AgentSession, purpose: str, address: str = "") -> list[str]:
    """Return the digest under `SECRET_KEY`, and then those under `SECRET_KEY_FALLBACKS`."""
    salt, value = f"{_SALT}.{purpose}", f"{session.pk}/{session.created_at.timestamp()}/{address}"
    keys = settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS
    return [salted_hmac(salt, value, key, algorithm="sha256").hexdigest()[:16] for key in keys]


def compute_digest(session: AgentSession, purpose: str, address: str = "") -> str:
    return compute_digests(session, purpose, address)[0]


def _format_code(digest: str) -> str:
    return f"{int(digest, 16) % 10**6:06}"


def get_access_code(session: AgentSession, address: str) -> str:
    return _format_code(compute_digest(session, "code", address))


def is_access_code(session: AgentSession, address: str, code: str) -> bool:
    digests = compute_digests(session, "code", address)
    return any(constant_time_compare(code, _format_code(digest)) for digest in digests)


def build_absolute_url(session: AgentSession, path: str) -> str:
    """Return `path` on the session's host, or "" if no host is known."""
    if base_url := get_config().support.base_url:
        return base_url.rstrip("/") + path
    hosts = [session.host, *(host for host in settings.ALLOWED_HOSTS if host[:1] not in ".*")]
    if (host := next(filter(None, hosts), None)) is None:
        return ""
    if (case := get_latest_case(session)) and case.page_url:
        is_secure = not case.page_url.startswith(f"http://{host}/")
    else:
        is_secure = not settings.DEBUG
    is_secure = is_secure or settings.SECURE_SSL_REDIRECT or settings.SESSION_COOKIE_SECURE
    return f"{'https' if is_secure else 'http'}://{host}{path}"


def build_reply_url(session: AgentSession, address: str, turn_numbers: list[int]) -> str:
    digests = compute_digest(session, "session"), compute_digest(session, "address", address)
    link = ReplyLink(session.pk, *digests, turn_numbers[-MAX_LINKED_TURNS:])
    try:
        path = reverse("dddk_django:reply", args=[signing.dumps(link, salt=_SALT)])
    except NoReverseMatch:
        return ""
    return build_absolute_url(session, path)


def parse_reply_token(token: str) -> ReplyLink:
    """Raise `BadSignature` if `token` is not valid or has expired."""
    return ReplyLink(*signing.loads(token, salt=_SALT, max_age=LINK_LIFETIME))
