"""The context that host code receives, and the access rule of agents and tools."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import get_language
lazy from django.contrib.auth.models import AnonymousUser

if TYPE_CHECKING:
    from dddk_django.models import AgentSession, Attachment


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentContext:
    """Passed to tools, pieces and prompts."""

    user: Any = field(default_factory=lambda: AnonymousUser())
    """The session's owner, or an `AnonymousUser`."""
    request: Any = None
    """The visitor's `HttpRequest`, inside the middleware. From Python, `request=` or None."""
    agent_session: AgentSession | None = None
    """Set in every run. None when a surface is rendered outside a conversation."""
    agent: Any = None
    locale: str = field(default_factory=lambda: get_language() or "en")
    page_url: str = ""
    """The URL of the visitor's page, as their browser reports it."""
    call_id: str = ""
    """An idempotency key: unique to one tool call, and unchanged when the call resumes."""

    @property
    def attachments(self) -> list[Attachment]:
        """The files that the visitor has sent in this session, oldest first. It makes one query."""
        if (session := self.agent_session) is None or session.pk is None:
            return []
        files = session.attachments.filter(is_from_staff=False)
        return list(files.order_by("turn_number", "created_at"))


def check_permission_name(permission: object) -> None:
    if not isinstance(permission, str | None):
        raise ImproperlyConfigured(
            f'permission= is one name such as "shop.view_order", not {permission!r}.'
        )


def has_access(user: Any, *, login_required: bool, permission: str | None) -> bool:
    """Return True if `user` meets both requirements. `permission` may cause a query."""
    if login_required and not (user.is_authenticated and user.is_active):
        return False
    return permission is None or bool(user.has_perm(permission))
