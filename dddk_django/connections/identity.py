"""The visitor and user of a connection, which are reloaded because it can outlive a logout."""

from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from hashlib import sha256
from importlib import import_module
from typing import Any, Self
from zlib import crc32

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import AnonymousUser
from django.db import router, transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.functional import LazyObject

from dddk_django.errors import AccessRevoked
from dddk_django.models.owners import VISITOR_KEY, Owner, visitor_id
from dddk_django.models.quotas import QuotaCounter
from dddk_django.models.sessions import AgentSession
from dddk_django.pubsub.events import SignedOut
from dddk_django.pubsub.hub import hub
from dddk_django.runs.session_control import transfer_sessions_to_user
from dddk_django.sites.resolution import Site, resolve_site

# The session key of the user whom middleware signed in without `login()`, which sends no signal.
MIDDLEWARE_USER_KEY = "dddk_user"
# Browsers store unsent messages under tags derived from this value, so it must not change.
TAG_SALT = "dddk_django.widget.identity"


class IdentityLost(AccessRevoked):
    """The Django session has ended, or its visitor or user has changed."""


def get_request_user(request: HttpRequest) -> Any:
    """Return the user that middleware has identified, if a session can belong to them."""
    user: Any = request.user if hasattr(request, "user") else auth.get_user(request)
    if not (user and user.is_authenticated and isinstance(user, auth.get_user_model())):
        return AnonymousUser()
    while isinstance(user, LazyObject):
        user = user._wrapped
    # An authentication backend rejects an inactive user, but other middleware may not.
    is_valid = user.pk is not None and (user.is_active or _is_session_user(request, user))
    return user if is_valid else AnonymousUser()


def _is_session_user(request: HttpRequest, user: Any) -> bool:
    return bool(request.session.get(auth.SESSION_KEY) == user._meta.pk.value_to_string(user))


def _has_user_changed(request: HttpRequest, user: Any) -> bool:
    return request.session.get(MIDDLEWARE_USER_KEY) not in (None, str(user.pk))


def _track_middleware_user(request: HttpRequest, user: Any) -> None:
    """Do what the login and logout signals do, for middleware that only sets `request.user`."""
    session = request.session
    if _has_user_changed(request, user):
        on_user_logged_out(request)
        del session[MIDDLEWARE_USER_KEY], session[VISITOR_KEY]
        visitor_id(request, create=True)
    is_recorded = MIDDLEWARE_USER_KEY in session
    if user.is_authenticated and not is_recorded and not _is_session_user(request, user):
        session[MIDDLEWARE_USER_KEY] = str(user.pk)
        transfer_sessions_to_user(session[VISITOR_KEY], user, resolve_site(request))


@dataclass(frozen=True, slots=True)
class Identity:
    """Holds strings, so that an idle connection holds no user object."""

    session_key: str = field(compare=False)  # A signed cookie changes with its content.
    visitor: str
    owner: str
    site: Site
    password_digest: int = 0
    """Detects a changed password, which only Django's own session authentication does."""

    @classmethod
    def from_request(cls, request: HttpRequest, *, is_new: bool = True) -> tuple[Self, Any]:
        """Return the identity and the user of a request inside the middleware.

        Raise `IdentityLost` if it has no visitor id. Unless `is_new`, the request is an earlier
        one's copy, whose user may be out of date and is therefore not recorded.
        """
        user, session = get_request_user(request), request.session  # This may flush the session.
        if VISITOR_KEY not in session:
            raise IdentityLost
        if is_new:
            _track_middleware_user(request, user)
        elif _has_user_changed(request, user):
            raise IdentityLost
        identity = cls._from_user(request, user)
        if user.is_authenticated and uses_signed_cookies():  # A logout cannot delete the session.
            identity.require_no_logout(user)
        return identity, user

    @classmethod
    def create_for_request(cls, request: HttpRequest) -> Self:
        """Return the identity of a request in a view, and give it a visitor id if it has none."""
        user = get_request_user(request)  # First, because it flushes a session that is not valid.
        visitor_id(request, create=True)
        _track_middleware_user(request, user)
        return cls._from_user(request, user)

    @classmethod
    def _from_user(cls, request: HttpRequest, user: Any) -> Self:
        session, site = request.session, resolve_site(request)
        visitor, password = session[VISITOR_KEY], getattr(user, "password", None) or ""
        owner = str(Owner.from_user(user, visitor, site))
        return cls(session.session_key or "", visitor, owner, site, crc32(password.encode()))

    def require_no_logout(self, user: Any) -> None:
        """Raise `IdentityLost` if `user` has logged out of this browser."""
        if has_logged_out(self.visitor, user.pk):
            raise IdentityLost

    @property
    def is_guest(self) -> bool:
        return self.owner == self._guest_owner

    @property
    def _guest_owner(self) -> str:
        return str(Owner(None, self.visitor, self.site))

    @property
    def topics(self) -> tuple[str, str]:
        """The hub topics of this browser's `SignedOut` events."""
        return _build_topic(self.visitor), _build_topic(self.session_key)

    def get_storage_tags(self) -> dict[str, str]:
        """Return hashes with which a browser labels the text that it stores. They reveal no id."""
        owners = {"owner": self.owner, "adopts": self._guest_owner}
        return {
            key: salted_hmac(TAG_SALT, owner, algorithm="sha256").hexdigest()[:16]
            for key, owner in owners.items()
        }


def _build_topic(secret: str) -> str:
    return "browser:" + sha256(secret.encode(errors="replace")).hexdigest()[:24]


def _get_session_store(session_key: str) -> Any:
    return import_module(settings.SESSION_ENGINE).SessionStore(session_key)


def uses_signed_cookies() -> bool:
    return settings.SESSION_ENGINE.endswith("signed_cookies")


def _get_logout_rows() -> QuerySet[QuotaCounter]:
    return QuotaCounter.objects.using(router.db_for_write(QuotaCounter))


def _build_logout_key(visitor: str, user_id: Any) -> str:
    return "logout:" + sha256(f"{visitor}/{user_id}".encode(errors="replace")).hexdigest()


def has_logged_out(visitor: str, user_id: Any) -> bool:
    return _get_logout_rows().filter(key=_build_logout_key(visitor, user_id)).exists()


def _record_logout(session: Any) -> None:
    """Record the end of the Django `session`, for runs and cookies that outlast it."""
    user_id = session.get(MIDDLEWARE_USER_KEY) or session.get(auth.SESSION_KEY)
    if (visitor := session.get(VISITOR_KEY)) and user_id:
        expires_at = timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE)
        row = QuotaCounter(key=_build_logout_key(visitor, user_id), expires_at=expires_at)
        transaction.on_commit(
            lambda: _get_logout_rows().bulk_create([row], ignore_conflicts=True),
            using=router.db_for_write(QuotaCounter),
            robust=True,  # A database error must not prevent the logout.
        )


def on_user_logged_in(request: HttpRequest | None, user: Any, **kwargs: Any) -> None:
    visitor = getattr(request, "session", {}).get(VISITOR_KEY)
    if not visitor and uses_signed_cookies():  # Another user's session may have been flushed.
        _record_logout(_get_session_store(_get_session_cookie(request)))
    _close_connections(request)
    if visitor:
        # A host may copy the session's data, and so the visitor id, across a logout.
        _get_logout_rows().filter(key=_build_logout_key(visitor, user.pk)).delete()
        transfer_sessions_to_user(visitor, user)


def on_user_logged_out(request: HttpRequest | None, **kwargs: Any) -> None:
    _record_logout(getattr(request, "session", {}))
    _close_connections(request)


def _get_session_cookie(request: HttpRequest | None) -> str:
    return str(getattr(request, "COOKIES", {}).get(settings.SESSION_COOKIE_NAME, ""))


def _close_connections(request: HttpRequest | None) -> None:
    """Close the browser's connections. A client whose user is unchanged reconnects."""
    # Logging in as another user flushes the session first, which leaves only the old cookie.
    cookie = _get_session_cookie(request)
    if uses_signed_cookies():  # The cookie changes with its content.
        cookie = _get_session_store(cookie).get(VISITOR_KEY, "")
    if secret := getattr(request, "session", {}).get(VISITOR_KEY) or cookie:
        publish_event = partial(hub.publish_event, _build_topic(secret), SignedOut())
        transaction.on_commit(publish_event, using=router.db_for_write(AgentSession))
