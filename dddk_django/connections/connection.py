"""One client's identity, session feed, limits and frame dispatch, on any transport."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextvars import Context
from functools import cache
from typing import Annotated, Any, Union

from django.core.signing import BadSignature
from django.utils.translation import gettext as _
from pydantic import Field, TypeAdapter, ValidationError

from dddk_django.concurrency.cancellation import CancellationToken
from dddk_django.concurrency.executors import get_server_executors
from dddk_django.concurrency.tasks import build_detached_context, create_background_task
from dddk_django.conf import get_config
from dddk_django.connections.backpressure import FrameRateLimiter, SendBacklog
from dddk_django.connections.buffers import Buffer
from dddk_django.connections.client_context import AccessDenied, ClientContext
from dddk_django.connections.cookie_delivery import claim_announcement, get_cookie_buffer
from dddk_django.connections.failures import TooManyConnections, report_failure
from dddk_django.connections.feed import SessionFeed, load_initial_update, load_turns_before
from dddk_django.connections.frame_encoding import MAX_FRAGMENT_BYTES, encode_frame
from dddk_django.connections.frames import ClientFrame
from dddk_django.connections.identity import IdentityLost
from dddk_django.connections.poller import poller
from dddk_django.connections.transport import CloseCode, Transport
from dddk_django.db.errors import TRANSIENT_ERRORS
from dddk_django.errors import InvalidAnswer, Refused
from dddk_django.host.snapshot import RequestSnapshot
from dddk_django.models import AgentSession
from dddk_django.quotas import acquire_connection_slot, release_connection_slot
from dddk_django.runs.handover import UNCLAIMED_LEASE, claim_run
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.supervisor import launch_run, start_tracked_task
from dddk_django.runs.triggers import LeasedRun, start_queued_run
from dddk_django.widget.session_update import ServerFrame, SessionUpdate
from dddk_django.widget.ticket import Ticket
from dddk_django.widget.update_renderer import UpdateRenderer

logger = logging.getLogger("dddk_django")
_FRAME_ID = re.compile(r'"id": ?"([\w-]{1,64})"', re.ASCII)

type FrameHandler = Callable[[Any, Connection], Awaitable[None]]
"""Returning acknowledges the frame. Raising `Refused` or `InvalidAnswer` refuses it."""
type HandlerTable = Mapping[type[ClientFrame], FrameHandler]
type Trigger = Callable[[AgentSession, Caller], LeasedRun | None]


@cache
def _get_frame_parser(*frame_classes: Any) -> TypeAdapter[ClientFrame]:
    union: Any = Union[*frame_classes]
    return TypeAdapter(Annotated[union, Field(discriminator="type")])


def parse_ticket(signed_ticket: str) -> Ticket:
    try:
        return Ticket.from_signed_string(signed_ticket)
    except BadSignature:
        raise AccessDenied(_("This page is out of date. Please reload it.")) from None


def get_recovery_trigger(session: AgentSession) -> Trigger | None:
    """Return the trigger of a run that any connection to `session` must start, if there is one."""
    if session.lease == UNCLAIMED_LEASE:
        return claim_run
    # The messages were queued behind a run whose process died, or that Python code started.
    return start_queued_run if session.queued and not session.lease else None


class Connection:
    """A transport calls `open`, then `receive_frame` for each frame, then `release_resources`."""

    client: ClientContext
    max_message_bytes = MAX_FRAGMENT_BYTES

    def __init__(self, transport: Transport, handlers: HandlerTable) -> None:
        self.transport, self._handlers, self.renderer = transport, handlers, UpdateRenderer()
        self.backlog, self._rate_limiter = SendBacklog(), FrameRateLimiter()
        # Frames are sent in the order of rendering, and the fragments of two frames never mix.
        self._render_lock, self._send_lock = asyncio.Lock(), asyncio.Lock()
        self._oldest_page_cursor = 2**31
        self._feed: SessionFeed | None = None
        self._update_task: asyncio.Task[None] | None = None
        self._update_context: Context | None = None
        self._slot_id: int | None = None
        self._cookie_buffer: Buffer | None = None
        self._cancellation_tokens: list[CancellationToken] = []
        self.tasks: set[asyncio.Task[None]] = set()
        """The unfinished tasks of `start_task`."""

    async def open(self, signed_ticket: str, snapshot: RequestSnapshot) -> None:
        """Authenticate the client, send its session, and start sending the session's updates."""
        await self._close_on_error(self._open_feed, signed_ticket, snapshot)

    async def receive_frame(self, text: str) -> None:
        """Parse the JSON `text` and run its handler."""
        if self.transport.is_closed or self._feed is None:
            return
        if not self._rate_limiter.try_count_frame():
            return await self.close(CloseCode.RECONNECT)
        if len(text) > get_config().limits.frame_size:
            return await self._refuse_unparsed_frame(text, _("That is too much to send at once."))
        try:
            frame = _get_frame_parser(*self._handlers).validate_json(text)
        except ValidationError:
            return await self._refuse_unparsed_frame(text, _("That request was not understood."))
        await self._run_shielded(self._dispatch_frame, frame)

    async def send_frame(self, frame: ServerFrame) -> None:
        await self._send_messages(encode_frame(frame, self.max_message_bytes))

    def start_task(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run work that outlasts its handler. On HTTP, only such a task can send frames later."""
        self.tasks.add(task := start_tracked_task(coroutine))
        task.add_done_callback(self.tasks.discard)
        return task

    def cancel_on_release(self, token: CancellationToken, task: asyncio.Task[Any]) -> None:
        """Cancel `token` if this connection is closed before `task` ends."""
        self._cancellation_tokens.append(token)
        task.add_done_callback(lambda task: self._cancellation_tokens.remove(token))
        if self.transport.is_closed:
            token.request_cancellation()

    async def send_replacement(self, turn_number: int, html: str) -> None:
        """Replace the content of the open surface `turn_number` with `html`."""
        async with self._render_lock:
            await self.send_frame(self.renderer.render_replacement(turn_number, html))

    async def send_older_page(self, frame: ClientFrame, cursor: int) -> None:
        """Send the page of turns that precedes the turn number `cursor`."""

        def render_page() -> tuple[list[str], int]:
            session, _caller = self.client.authenticate_frame(frame)
            turns, has_older_turns = load_turns_before(session, cursor)
            page = self.renderer.render_older_turns(turns, has_older_turns)
            return encode_frame(page, self.max_message_bytes), page["before"] or 0

        async with self._render_lock:
            messages, next_cursor = await get_server_executors().run_host_code(render_page)
            # Each page is exempt from the total once, because a reconnect discards loaded pages.
            if is_new_page := cursor <= self._oldest_page_cursor:
                self._oldest_page_cursor = next_cursor
            await self._send_messages(messages, counts_toward_total=not is_new_page)

    async def show_session(self, session: AgentSession) -> None:
        """Switch to `session`, which has just become current."""
        if self.client.conversation_id is not None and self._feed:
            self.client.conversation_id = session.pk or 0
            await self.send_frame({"conversation": session.pk})
            self._feed.request_reload()

    async def close(self, code: CloseCode, refusal: str | None = None) -> None:
        """Close the transport, after sending `refusal` for the visitor to read."""
        if refusal:
            await self.send_frame({"refused": refusal, "id": None})
        if not self.transport.is_closed:
            await self.transport.close(code)

    def release_resources(self) -> None:
        for cancellation_token in self._cancellation_tokens:
            cancellation_token.request_cancellation()
        if self._update_task:
            self._update_task.cancel()
        if self._feed:
            self._feed.on_event = None
            self._feed.unsubscribe_topics()
        if self._slot_id is not None and (executor := get_server_executors().database):
            poller.connection_slots.discard(self._slot_id)
            executor.submit(release_connection_slot, self._slot_id)
            self._slot_id = None

    async def query_session[T](
        self, frame: ClientFrame, function: Callable[[AgentSession, Caller], T]
    ) -> T:
        """Authenticate `frame` and return `function(session, caller)`, in one database job."""
        return await self.client.run_query(lambda: function(*self.client.authenticate_frame(frame)))

    async def start_run(self, frame: ClientFrame, store: Trigger) -> None:
        """Call `store` as `query_session` does, and launch the run if it returns one."""
        launch_run(await self.query_session(frame, store))

    async def _open_feed(self, signed_ticket: str, snapshot: RequestSnapshot) -> None:
        executors = get_server_executors()
        ticket = parse_ticket(signed_ticket)
        ticket.activate_locale()
        self.client, user = await ClientContext.connect(ticket, snapshot)

        def acquire_slot() -> None:
            self._slot_id = acquire_connection_slot(self.client.identity.owner)

        await executors.run_query(acquire_slot)
        if self._slot_id is None:
            raise TooManyConnections
        poller.connection_slots.add(self._slot_id)
        # Subscribe before reading, so that no change is missed between the two.
        self._feed, self._cookie_buffer = (
            SessionFeed(self.client),
            get_cookie_buffer(snapshot.cookies),
        )
        self._feed.subscribe_topics()
        poller.ensure_running()
        await self._send_initial_update(self._feed, user)
        await self._announce_cookies(reads_database=True)
        self._update_context, self._feed.on_event = build_detached_context(), self._start_forwarding
        self._start_forwarding()

    def _start_forwarding(self) -> None:
        """The task exists only while the feed has events, so an idle connection has none."""
        feed, context = self._feed, self._update_context
        if feed and feed.has_events and context is not None and self._update_task is None:
            forwarding = self._close_on_error(self._forward_updates, feed)
            self._update_task = create_background_task(forwarding, context)

    async def _send_initial_update(self, feed: SessionFeed, user: Any = None) -> None:
        def load_update() -> SessionUpdate:
            current_user = self.client.authenticate_user() if user is None else user
            return load_initial_update(
                self.client, current_user, self.client.load_session(current_user)
            )

        update = await get_server_executors().run_host_code(load_update)
        await self._send_update(feed.apply_update(update), self.client.identity.get_storage_tags())

    async def _forward_updates(self, feed: SessionFeed) -> None:
        while feed.has_events:
            update = await feed.take_update()
            await self._announce_cookies(reads_database=feed.has_missed_events)
            feed.has_missed_events = False
            await self._send_update(update)
        self._update_task = None

    async def _announce_cookies(self, *, reads_database: bool = False) -> None:
        """Ask the browser to fetch the cookies that host code has set, which no frame can carry."""
        if (buffer := self._cookie_buffer) and (
            claim_announcement(buffer)
            or (reads_database and await get_server_executors().run_query(buffer.rows.exists))
        ):
            await self.send_frame({"cookies": True})

    async def _send_update(self, update: SessionUpdate, extra: ServerFrame | None = None) -> None:
        def render_messages() -> list[str]:
            frame = (self.renderer.render_update(update) or {}) | (extra or {})
            return encode_frame(frame, self.max_message_bytes) if frame else []

        async with self._render_lock:
            if self.renderer.is_large_update(update):
                messages = await get_server_executors().run_host_code(render_messages)
            else:
                messages = render_messages()
            # The first frame is exempt from the total, because a reconnect would send it again.
            await self._send_messages(
                messages, counts_toward_total=self._update_context is not None
            )
        if trigger := get_recovery_trigger(update.session):
            await self._run_shielded(self.start_run, ClientFrame(), trigger)

    async def _send_messages(self, messages: list[str], counts_toward_total: bool = True) -> None:
        if self.transport.is_closed or not messages:
            return
        sizes = [len(message) for message in messages]
        if not self.backlog.try_add_frame(sizes, counts_toward_total=counts_toward_total):
            logger.info("Closing a connection that exceeded a limit of its send backlog.")
            return await self.close(CloseCode.RECONNECT)
        self._rate_limiter.allow_extra_frames(len(messages) - 1)  # A ping follows each fragment.
        async with self._send_lock:
            for message in messages:
                if not self.transport.is_closed:
                    await self.transport.send_frame(message)

    async def _refuse_unparsed_frame(self, text: str, refusal: str) -> None:
        """Include the frame's id if `text` shows one, so that the browser stops resending it."""
        match = _FRAME_ID.search(text[:300]) or _FRAME_ID.search(text[-3_000:])
        await self.send_frame({"refused": refusal, "id": match[1] if match else None})

    async def _dispatch_frame(self, frame: ClientFrame) -> None:
        try:
            await self._handlers[type(frame)](frame, self)
        except (AccessDenied, IdentityLost, *TRANSIENT_ERRORS):
            raise
        except (Refused, InvalidAnswer) as error:
            await self.send_frame({"refused": str(error), "id": frame.id})
        except Exception:  # For example in a host's form or queryset, where a resend fails again.
            logger.exception("The handler of a %s failed.", type(frame).__name__)
            refusal = _("Sorry, something went wrong. Please try again.")
            await self.send_frame({"refused": refusal, "id": frame.id})
        else:
            await self._acknowledge_frame(frame)

    async def _acknowledge_frame(self, frame: ClientFrame) -> None:
        await self._announce_cookies()
        if frame.id:
            await self.send_frame({"ack": frame.id})

    async def _run_shielded(self, function: Callable[..., Awaitable[None]], *args: Any) -> None:
        """daphne cancels the calling task after a disconnect, which must not orphan a new lease."""
        await asyncio.shield(start_tracked_task(self._close_on_error(function, *args)))

    async def _close_on_error(self, function: Callable[..., Awaitable[None]], *args: Any) -> None:
        """After `RECONNECT`, the browser resends each frame that was not acknowledged."""
        try:
            await function(*args)
        except Exception as error:
            if isinstance(error, IdentityLost) and self._feed and self._feed.is_signed_out:
                await self.send_frame({"deliberate": True})  # A login or logout, not an expiry.
            await self.close(*report_failure(error))
