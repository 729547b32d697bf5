"""The owner of a cart and its orders, resolved in the same way for views and tools."""

from dataclasses import dataclass
from typing import Any, Self

from django.db.models import Q
from django.http import HttpRequest

from dddk_django import AgentContext, visitor_id


@dataclass(frozen=True)
class Shopper:
    """A customer, a guest identified by a visitor id, or an unidentified guest (falsy)."""

    customer: Any = None
    visitor: str = ""

    @classmethod
    def from_request(cls, request: HttpRequest, *, create: bool = False) -> Self:
        """Return the shopper of `request`. Only `create` gives a new guest an id and a cookie."""
        if request.user.is_authenticated:
            return cls(customer=request.user)
        if request.session.is_empty() and not create:
            return cls()
        return cls(visitor=visitor_id(request, create=create))

    @classmethod
    def from_context(cls, ctx: AgentContext) -> Self:
        if ctx.request is not None:
            return cls.from_request(ctx.request)
        if ctx.user.is_authenticated:
            return cls(customer=ctx.user)
        return cls(visitor=ctx.agent_session.visitor if ctx.agent_session else "")

    def __bool__(self) -> bool:
        return self.customer is not None or bool(self.visitor)

    @property
    def owner_fields(self) -> dict[str, Any]:
        return {"customer": self.customer, "visitor": self.visitor}

    @property
    def owner_filter(self) -> Q:
        return Q(**self.owner_fields) if self else Q(pk__in=[])
