"""Makes the Django session of a rebuilt request safe to use while the browser makes others."""

from contextlib import suppress
from copy import deepcopy
from functools import cache
from typing import Any

from asgiref.sync import sync_to_async
from django.contrib import auth
from django.contrib.sessions.backends.base import SessionBase, UpdateError

_AUTH_KEYS = frozenset({auth.SESSION_KEY, auth.BACKEND_SESSION_KEY, auth.HASH_SESSION_KEY})
_ABSENT = sentinel("_ABSENT")


class GuardedSession(SessionBase):
    """Writes nothing until `is_writable` is set, then only the keys that this request changed.

    The request's cookie may be older than a logout, and the browser's own requests may have saved
    the session since it was loaded.
    """

    is_writable = False
    has_ended = False
    """True if the stored session is deleted or invalid, so that a save must not create it again."""
    _loaded_key: str | None = None
    _loaded_data: Any = frozendict()
    _ignored_keys = frozenset[str]()

    @property
    def accepts_writes(self) -> bool:
        return self.is_writable and not self.has_ended

    def load(self) -> dict[str, Any]:
        self._loaded_key = self.session_key
        data = super().load()
        self._loaded_data = deepcopy(data)
        self.has_ended |= self._loaded_key is not None and not data
        return data

    def save(self, must_create: bool = False) -> None:
        self.keys()  # Loads the session.
        is_update = not must_create and self.session_key == self._loaded_key
        if not self.accepts_writes or (is_update and not self._merge_stored_data()):
            return
        with suppress(UpdateError):  # A concurrent logout deleted the session.
            super().save(must_create)
            self._loaded_key, self._loaded_data = self.session_key, deepcopy(dict(self.items()))

    def flush(self) -> None:
        self.keys()
        if self.accepts_writes:
            return super().flush()
        self.clear()
        self.has_ended = True

    def cycle_key(self) -> None:
        self.keys()
        if self.accepts_writes:
            return super().cycle_key()
        # `SECRET_KEY_FALLBACKS` and `RemoteUserMiddleware` get here. Their login is stored by the
        # browser's next request, which is certain to receive the new key.
        self._ignored_keys = _AUTH_KEYS

    async def aload(self) -> dict[str, Any]:
        return await sync_to_async(self.load)()

    async def asave(self, must_create: bool = False) -> None:
        await sync_to_async(self.save)(must_create)

    async def aflush(self) -> None:
        await sync_to_async(self.flush)()

    async def acycle_key(self) -> None:
        await sync_to_async(self.cycle_key)()

    def _merge_stored_data(self) -> bool:
        """Apply this request's changes to the stored data. Return True if that is to be saved."""
        data, loaded = dict(self.items()), self._loaded_data
        changed_keys = {
            key
            for key in {*data, *loaded} - self._ignored_keys
            if data.get(key, _ABSENT) != loaded.get(key, _ABSENT)
        }
        if not changed_keys:
            return False
        stored = self.load()
        if self.has_ended:
            return False
        self.clear()
        self.update({key: value for key, value in stored.items() if key not in changed_keys})
        self.update({key: data[key] for key in changed_keys & data.keys()})
        return True


@cache
def _get_guarded_class(store_class: Any) -> Any:
    # The class's qualified name is part of the salt that signs the session's data.
    namespace = {"__qualname__": store_class.__qualname__, "__module__": store_class.__module__}
    return type(store_class.__name__, (GuardedSession, store_class), namespace)


def guard_session(session: Any) -> Any:
    """Add `GuardedSession` to the class of `session`, which the host's middleware has created."""
    if isinstance(session, SessionBase) and not isinstance(session, GuardedSession):
        session.__class__ = _get_guarded_class(type(session))
    return session
