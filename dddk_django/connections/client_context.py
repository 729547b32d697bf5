"""The agent, session and visitor of one connection."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from django.contrib import auth
from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest
from django.utils.translation import gettext as _

from dddk_django.concurrency.executors import Executors, get_server_executors
from dddk_django.connections.frames import ClientFrame
from dddk_django.connections.identity import Identity, IdentityLost
from dddk_django.errors import Refused
from dddk_django.host.middleware import (
    RequestIntercepted,
    call_in_middleware,
    get_current_request,
    has_custom_middleware,
)
from dddk_django.host.owner import build_lazy_owner, load_user
from dddk_django.host.requests import RebuiltRequest
from dddk_django.host.snapshot import RequestSnapshot
from dddk_django.models import AgentSession, Owner
from dddk_django.models.owners import VISITOR_KEY
from dddk_django.models.sessions import build_owner_address
from dddk_django.quotas import charge_message
from dddk_django.runs.agent_registry import get_configured_agents
from dddk_django.runs.interfaces import Caller
from dddk_django.sites.resolution import activate_site
from dddk_django.widget.ticket import Ticket

MAX_URL_LENGTH = 2_000
AUTHENTICATION_CACHE_SECONDS = 15


class AccessDenied(Refused):
    """The visitor may not use the agent, so the client must not retry."""


def _call_for_frame[T](snapshot: RequestSnapshot, function: Callable[[RebuiltRequest], T]) -> T:
    try:
        return call_in_middleware(snapshot, function)
    except RequestIntercepted as error:
        if error.is_temporary:
            raise
        raise IdentityLost from error  # Typically a redirect to a login page.


async def _run_authentication[T](executors: Executors, function: Callable[[], T]) -> T:
    """Run `function`, which enters the middleware, on a thread that it cannot harm or hold up."""
    if has_custom_middleware():
        return await replace(executors, scope=None).run_host_code(function)
    return await executors.run_query(function)


@dataclass(slots=True, eq=False)
class ClientContext:
    """The sync methods may query the database and run the host's middleware."""

    ticket: Ticket
    identity: Identity
    snapshot: RequestSnapshot
    address: str
    unassigned_address: str | None
    """The address of this client's session if that was stored without a site."""
    authenticated_until: float = 0
    """Until this monotonic time, the reply to an authenticated frame needs no further check."""
    conversation_id: int | None = None
    """As `Ticket.conversation`. It changes when the tab opens another session."""

    @classmethod
    def from_request(
        cls, ticket: Ticket, request: HttpRequest, snapshot: RequestSnapshot | None = None
    ) -> tuple[Self, Any]:
        """Return the client and the user of `request`, which is inside the middleware."""
        identity, user = Identity.from_request(request)
        owner, name = Owner.from_user(user, identity.visitor, identity.site), ticket.session
        addresses = owner.build_address(name), owner.build_unassigned_address(name)
        client = cls(
            ticket, identity, snapshot or RequestSnapshot.from_request(request), *addresses
        )
        client.conversation_id = ticket.conversation
        client.check_access(user)
        return client, user

    @classmethod
    async def connect(cls, ticket: Ticket, snapshot: RequestSnapshot) -> tuple[Self, Any]:
        """As `from_request`, for a handshake that has not passed through the middleware."""

        def authenticate_request(request: RebuiltRequest) -> tuple[Self, Any]:
            client_and_user = cls.from_request(ticket, request, snapshot)
            request.allow_writes()
            return client_and_user

        def authenticate_client() -> tuple[Self, Any]:
            return _call_for_frame(snapshot, authenticate_request)

        return await _run_authentication(get_server_executors(), authenticate_client)

    @property
    def executors(self) -> Executors:
        """Executors whose host code runs in `call_in_request`."""
        return replace(get_server_executors(), scope=self.call_in_request)

    async def run_query[T](self, function: Callable[[], T]) -> T:
        """Run the package's own `function` in `call_in_request`."""

        def call_function() -> T:
            return self.call_in_request(function)

        return await _run_authentication(self.executors, call_function)

    def call_in_request[T](self, function: Callable[[], T], /) -> T:
        """Call `function` inside the middleware, or raise `IdentityLost` or `AccessDenied`."""

        def authenticate_and_call(request: RebuiltRequest) -> T:
            self.check_access(user := self._verify_identity(request))
            return self._call_as_user(request, user, function)

        if self._is_in_request():
            return function()
        return _call_for_frame(self.snapshot, authenticate_and_call)

    def call_in_run[T](self, function: Callable[[], T], session: AgentSession, /) -> T:
        """As `call_in_request`, but a guest's run continues when the guest signs in."""
        if self._is_in_request():
            return function()
        if self.identity.is_guest and session.user_id is not None:
            call = partial(self._call_after_login, function, session)
            return call_in_middleware(self.snapshot, call, fixed_user=build_lazy_owner(session))

        def authenticate_and_call(request: RebuiltRequest) -> T:
            # A guest has no access to lose, so their session is read only if host code uses it.
            user = AnonymousUser() if self.identity.is_guest else self._verify_identity(request)
            request.allow_writes()
            return self._call_as_user(request, user, function)

        return call_in_middleware(self.snapshot, authenticate_and_call)

    def get_current_user(self) -> Any:
        request = get_current_request()
        assert request is not None
        return request.verified_user

    def _is_in_request(self) -> bool:
        return (request := get_current_request()) is not None and request.scope_key is self

    def _verify_identity(self, request: RebuiltRequest) -> Any:
        identity, user = Identity.from_request(request, is_new=False)
        if identity != self.identity:
            raise IdentityLost
        request.allow_writes()
        return user

    def _call_after_login[T](
        self, function: Callable[[], T], session: AgentSession, request: RebuiltRequest
    ) -> T:
        self.identity.require_no_logout(user := load_user(session.user_id))
        # Only a tool's own `login()` updates the snapshot. Otherwise its cookies are the guest's.
        is_same_visitor = request.session.get(VISITOR_KEY) == self.identity.visitor
        if is_same_visitor and auth.SESSION_KEY in request.session:
            request.allow_writes()
        return self._call_as_user(request, user, function)

    def _call_as_user[T](self, request: RebuiltRequest, user: Any, function: Callable[[], T]) -> T:
        request.scope_key, request.verified_user = self, user
        with activate_site(self.identity.site):
            return function()

    def check_access(self, user: Any) -> None:
        agent = get_configured_agents().get(self.ticket.agent)
        if agent is not None and agent.is_accessible_to(user):
            return
        if agent is None or user.is_authenticated:
            raise AccessDenied(_("This chat is not available to you."))
        raise AccessDenied(_("Please sign in to use this chat."))

    def authenticate_user(self) -> Any:
        """Return the current user, or raise `IdentityLost` or `AccessDenied`."""
        return self.call_in_request(self.get_current_user)

    def build_owner(self, user: Any) -> Owner:
        return Owner.from_user(user, self.identity.visitor, self.identity.site)

    def load_session(self, user: Any) -> AgentSession:
        """Return the session that the tab keeps to if `user` owns it, or else the current one."""
        owner, name, session = self.build_owner(user), self.ticket.session, None
        if kept_id := self.conversation_id:
            with suppress(AgentSession.DoesNotExist):
                session = AgentSession.objects.get_current_row(kept_id)
        if not (session and session.address and build_owner_address(session) == self.address):
            session = AgentSession.objects.get_open_or_new(owner, name)
            if kept_id and kept_id == self.conversation_id:
                self.conversation_id = session.pk or 0
        session.user = owner.user
        return session

    def build_caller(self, user: Any, frame: ClientFrame | None = None) -> Caller:
        alias, locale = self.ticket.agent, self.ticket.locale
        url, tab = (frame.url[:MAX_URL_LENGTH], frame.tab or "") if frame else ("", "")
        agent = get_configured_agents()[alias]
        title = frame.title[:MAX_URL_LENGTH] if frame else ""
        return Caller(
            agent,
            user,
            locale,
            page_url=url,
            page_title=title,
            tab=tab,
            alias=alias,
            credentials=self,
        )

    def authenticate_frame(self, frame: ClientFrame) -> tuple[AgentSession, Caller]:
        user = self.authenticate_user()
        self.authenticated_until = time.monotonic() + AUTHENTICATION_CACHE_SECONDS
        session = self.load_session(user)
        if frame.conversation:
            require_session_id(session, frame.conversation)
        return session, self.build_caller(user, frame)

    def charge_quota(self, session: AgentSession, *, check_budget: bool = True) -> None:
        is_anonymous, uses_model = (
            session.user_id is None,
            check_budget and session.staff_id is None,
        )
        charge_message(self.identity.owner, is_anonymous=is_anonymous, uses_model=uses_model)


def require_session_id(session: AgentSession, expected_id: int) -> None:
    """Refuse a frame that is meant for another session, whose turn numbers `session` reuses."""
    if session.pk != expected_id:
        raise Refused(_("This conversation has ended."))
