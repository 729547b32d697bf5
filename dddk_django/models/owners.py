"""The owner of a session, and the keys that identify it."""

from dataclasses import dataclass
from typing import Any, Self

from django.http import HttpRequest
from django.utils.crypto import get_random_string

from dddk_django.errors import DddkError
from dddk_django.sites.resolution import NO_SITE, Site, are_owners_site_specific

VISITOR_KEY = "dddk_visitor"
MAX_NAME_LENGTH = 100


def visitor_id(request: HttpRequest, *, create: bool = False) -> str:
    """Return the browser's id from its Django session. It survives sign-in but not sign-out.

    Unless `create`, a GET or HEAD request starts no session, and gets an id that is not stored.
    """
    new_id = vars(request).pop("_dddk_visitor", None) or get_random_string(32)
    if create or request.method not in ("GET", "HEAD") or request.session.keys():
        return str(request.session.setdefault(VISITOR_KEY, new_id))
    return str(vars(request).setdefault("_dddk_visitor", new_id))


@dataclass(frozen=True, slots=True)
class Owner:
    """A user, an anonymous visitor or, with neither, the server, on one site."""

    user: Any = None
    visitor: str = ""
    site: Site = NO_SITE

    @classmethod
    def from_user(cls, user: Any, visitor: str, site: Site = NO_SITE) -> Self:
        return cls(user=user, site=site) if user.is_authenticated else cls(None, visitor, site)

    def __str__(self) -> str:
        """Return the key of this owner's quotas."""
        return format_owner_key(self._user_id, self.visitor, self.site)

    @property
    def _user_id(self) -> Any:
        return None if self.user is None else self.user.pk

    def build_address(self, name: str) -> str:
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise DddkError(f"A session name has 1 to {MAX_NAME_LENGTH} characters, not {name!r}.")
        return f"{format_owner_key(self._user_id, self.visitor)}{self.site.key_suffix}/{name}"

    def build_unassigned_address(self, name: str) -> str | None:
        """Return the address of the session without a site that this owner may open, if any."""
        if not self.site.name or (self.user is None and not self.visitor):
            return None
        return Owner(self.user, self.visitor).build_address(name)


def format_owner_key(user_id: Any, visitor: str, site: Site = NO_SITE) -> str:
    key = (
        f"user:{user_id}" if user_id is not None else f"visitor:{visitor}" if visitor else "server"
    )
    return key + site.key_suffix if site.name and are_owners_site_specific() else key
