"""Serves one request of the HTTP transport, on the thread of its view."""

import json
import time
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any

from django.conf import settings
from django.core.signing import BadSignature
from django.db import Error
from django.http import HttpRequest
from django.utils import translation
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from dddk_django.connections.backpressure import FRAMES_PER_BURST
from dddk_django.connections.client_context import ClientContext
from dddk_django.connections.connection import get_recovery_trigger, parse_ticket
from dddk_django.connections.cookie_delivery import capture_cookies
from dddk_django.connections.failures import TooManyConnections, report_failure
from dddk_django.connections.feed import load_update_since
from dddk_django.connections.identity import IdentityLost, get_request_user, has_logged_out
from dddk_django.connections.transport import CloseCode
from dddk_django.quotas import delete_expired_quota_rows
from dddk_django.runs.recovery import expire_sessions
from dddk_django.runs.supervisor import shutdown_started
from dddk_django.transports.http import jobs
from dddk_django.transports.http.background_loop import submit_coroutine
from dddk_django.transports.http.connection import HttpConnection, Reply
from dddk_django.transports.http.cursor import SLOT_RENEWAL_SECONDS, Cursor
from dddk_django.transports.http.draft_mirror import read_draft

# How long a worker waits before the work becomes a job. Only a poll runs no host code.
HANDLER_SECONDS, POLL_SECONDS = 0.25, 2
BLOCKED_LOOP_SECONDS = 15
RECONNECT_REPLY: Reply = {"messages": [], "close": CloseCode.RECONNECT.value}


class JobReference(BaseModel):
    secret: str
    offset: NonNegativeInt


class ExchangeBody(BaseModel):
    """A request without a `cursor` opens a connection."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    ticket: str
    cursor: str | None = None
    job: JobReference | None = None
    frames: Annotated[list[str], Field(max_length=FRAMES_PER_BURST)] = []
    close: bool = False


@lru_cache(maxsize=1)
def _delete_expired_rows(period_index: int) -> None:
    """Runs once for each `period_index`. A WSGI process has no poller that would do this."""
    delete_expired_quota_rows()


class HttpExchange:
    def __init__(self, request: HttpRequest, body: ExchangeBody) -> None:
        self._request, self._body = request, body
        self._cursor: Cursor | None = None
        self.may_have_cookies = True
        """False if no host code can have finished since the connection's previous request."""

    def build_reply(self) -> Reply:
        try:
            reply = self._serve_request()
        except Exception as error:
            reply = self._build_failure_reply(error)
        if self._cursor and (self._body.close or "close" in reply):
            with suppress(Error):  # Both expire.
                self._cursor.release_slot()
                if job := self._body.job:
                    jobs.cancel_job(self._cursor.connection_id, job.secret)
        return reply

    def _serve_request(self) -> Reply:
        body = self._body
        try:
            self._cursor = Cursor.from_ciphertext(body.cursor) if body.cursor else None
        except BadSignature:  # `SECRET_KEY` or the release has changed.
            return RECONNECT_REPLY
        if shutdown_started.is_set() or (body.close and not body.frames):
            return RECONNECT_REPLY
        ticket = parse_ticket(body.ticket)
        with translation.override(ticket.locale):
            client, user = ClientContext.from_request(ticket, self._request)
            cursor = self._verify_cursor(client, user)
            if body.job and not body.close:
                reply = jobs.read_job(cursor.connection_id, body.job.secret, body.job.offset)
                self.may_have_cookies = "job" not in reply
                return reply
            if not cursor.hold_slot(client.identity.owner):
                raise TooManyConnections
        _delete_expired_rows(time.monotonic() // SLOT_RENEWAL_SECONDS)
        return self._exchange_frames(client, user, cursor)

    def _verify_cursor(self, client: ClientContext, user: Any) -> Cursor:
        """Return the request's cursor or a new one. Raise `IdentityLost` if it is another's."""
        identity, user_id = client.identity, str(user.pk) if user.is_authenticated else None
        fingerprint = f"{client.address} {identity.visitor} {identity.password_digest}"
        self._cursor = cursor = self._cursor or Cursor(fingerprint, identity.visitor, user_id)
        if cursor.fingerprint != fingerprint:
            raise IdentityLost
        if client.conversation_id is not None and cursor.version is not None:
            client.conversation_id = cursor.session_id or 0
        return cursor

    def _exchange_frames(self, client: ClientContext, user: Any, cursor: Cursor) -> Reply:
        frames = self._body.frames
        if (session := client.load_session(user)).is_overdue and cursor.version is not None:
            expire_sessions([session])
            session = client.load_session(user)
        draft_time, draft = read_draft(session)
        if draft_time < cursor.draft_time:  # The run's own process has served a newer draft.
            draft = None
        elif draft:
            cursor.draft_time = draft_time
        self.may_have_cookies = bool(frames) or not cursor.is_at_version(session)
        if not (self.may_have_cookies or draft or get_recovery_trigger(session)):
            return {"messages": [], "cursor": cursor.to_ciphertext(), "active": bool(session.lease)}
        update = None
        if cursor.version is not None:
            update = load_update_since(session, cursor.session_id, cursor.last_turn)
        timeout = HANDLER_SECONDS if frames or update is None else POLL_SECONDS
        # A job's requests need a cursor, and the job modifies this one.
        initial_cursor = self._body.cursor or cursor.to_ciphertext()
        capture_cookies(client.snapshot)
        if self._request.session.modified:  # Authentication may have replaced the session's key.
            client.snapshot.cookies[settings.SESSION_COOKIE_NAME] = client.identity.session_key
        exchange = jobs.run_exchange(HttpConnection(client, cursor, draft), update, frames, timeout)
        reply = submit_coroutine(exchange).result(BLOCKED_LOOP_SECONDS)
        return reply | {"cursor": initial_cursor} if "job" in reply else reply

    def _build_failure_reply(self, error: Exception) -> Reply:
        code, refusal = report_failure(error)
        frames: list[dict[str, Any]] = [{"refused": refusal, "id": None}] if refusal else []
        with suppress(Error):
            if code == CloseCode.SIGNED_OUT and self._is_user_change_deliberate():
                frames.append({"deliberate": True})
        return {"messages": list(map(json.dumps, frames)), "close": code.value}

    def _is_user_change_deliberate(self) -> bool:
        """Return True after a login or a logout, and False after an expiry."""
        if (cursor := self._cursor) is None:
            return False
        return get_request_user(self._request).is_authenticated or (
            cursor.user_id is not None and has_logged_out(cursor.visitor, cursor.user_id)
        )
