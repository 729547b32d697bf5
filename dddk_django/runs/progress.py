"""Reports a run's uncommitted output: as drafts to sockets, and as chunks to a Python caller."""

import asyncio
from collections.abc import Callable
from typing import Any

from dddk_django.llm import CallDelta, TextDelta
from dddk_django.llm.frame_clock import get_next_frame_time
from dddk_django.models import AgentSession
from dddk_django.pieces.markdown_source import find_incomplete_link
from dddk_django.pubsub.events import Draft, ToolActivity
from dddk_django.pubsub.hub import hub
from dddk_django.runs.chunks import Chunk, ToolCallDelta, ToolCallEnd, ToolCallStart
from dddk_django.runs.links import LinkPolicy


class DeltaThrottle:
    """Calls `on_flush` at once for the first request, and at most once per frame for the rest."""

    def __init__(self, on_flush: Callable[[], None]) -> None:
        self._on_flush, self._loop = on_flush, asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._next_frame_time = 0.0

    def request_flush(self) -> None:
        if self._timer:
            return
        if self._loop.time() >= self._next_frame_time:
            self._run_flush()
        else:
            self._timer = self._loop.call_at(self._next_frame_time, self._run_flush)

    def reset_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._next_frame_time = None, 0.0

    def _run_flush(self) -> None:
        self._timer, self._next_frame_time = None, get_next_frame_time(self._loop.time())
        self._on_flush()


class RunProgress:
    def __init__(self, session: AgentSession, on_chunk: Callable[[Chunk], None] | None) -> None:
        self._on_chunk, self._topic, self._lease_id = on_chunk, session.topic, session.lease
        self._throttle = DeltaThrottle(self._publish_draft)
        self.is_socket_only = bool(session.address) and on_chunk is None
        """True if only sockets read the text, so the provider may batch it by frame."""
        self.full_text = ""
        """All the run's text, with a blank line between replies."""
        self._arguments_by_index: dict[int, str] = {}
        self.link_policy = LinkPolicy()
        self.reset_draft(session)

    def reset_draft(self, session: AgentSession) -> None:
        """Start an empty draft after a commit, which stored the previous one in `session`."""
        self._session, self.text, self._subtitle = session, "", ""
        self._activities: list[ToolActivity] = []
        self._links: tuple[str, ...] = ()
        self._scanned_length = 0
        self.withdraw_draft()

    def withdraw_draft(self) -> None:
        self._throttle.reset_timer()
        if (draft := hub.drafts.get(self._topic)) and draft.lease == self._lease_id:
            del hub.drafts[self._topic]

    def set_topic(self, topic: str) -> None:
        self.withdraw_draft()
        self._topic = topic
        if self.text or self._activities:
            self._throttle.request_flush()

    def start_reply(self) -> None:
        self._arguments_by_index = {}
        if self._activities:  # Their results are not committed yet.
            self._subtitle = ""
            self._throttle.reset_timer()
            self._publish_draft()

    def append_text(self, delta: str) -> None:
        chunk_delta = f"\n\n{delta}" if self.full_text and not self.text else delta
        self.text += delta
        self.full_text += chunk_delta
        self._emit_chunk(delta=chunk_delta)
        self._throttle.request_flush()

    def append_delta(self, delta: TextDelta | CallDelta) -> None:
        if isinstance(delta, TextDelta):
            return self.append_text(delta.text)
        if self._on_chunk is None:
            return
        if delta.index not in self._arguments_by_index:
            self._emit_chunk(tool_call_start=ToolCallStart(delta.name))
        arguments = self._arguments_by_index.get(delta.index, "") + delta.arguments
        self._arguments_by_index[delta.index] = arguments
        if delta.arguments:
            self._emit_chunk(tool_call_delta=ToolCallDelta(delta.name, arguments))

    def start_tool(self, name: str) -> None:
        if not self._arguments_by_index:  # The call was not streamed in this run.
            self._emit_chunk(tool_call_start=ToolCallStart(name))

    def show_label(self, label: str | None, *, show_subtitle: bool) -> None:
        if label:
            self._activities.append(ToolActivity(label))
            self.set_subtitle(f"{label}…" if show_subtitle else "")

    def end_tool(self, name: str, label: str | None, ok: bool) -> None:
        self._emit_chunk(tool_call_end=ToolCallEnd(name, ok))
        if label and (running_activity := ToolActivity(label)) in self._activities:
            self._activities[self._activities.index(running_activity)] = ToolActivity(label, ok)

    def set_subtitle(self, subtitle: str) -> None:
        self._subtitle = subtitle
        self._throttle.request_flush()

    def _emit_chunk(self, **fields: Any) -> None:
        if self._on_chunk:
            self._on_chunk(Chunk(text=self.full_text, **fields))

    def _update_links(self) -> None:
        """Scan the text that a renderer shows for the first time, which has only whole links."""
        start, end = self._scanned_length, find_incomplete_link(self.text)
        # A bare URL is not withheld until its "://" is complete.
        new_text = self.text[max(0, start - len("https:/")) : end].lstrip()
        links = self.link_policy.find_allowed_links(new_text)
        self._links += tuple(link for link in links if link not in self._links)
        self._scanned_length = end

    def _publish_draft(self) -> None:
        if (session := self._session).address:
            activities = tuple(self._activities)
            self._update_links()
            draft = Draft(
                session.lease, session.last_turn, self.text, activities, self._subtitle, self._links
            )
            hub.drafts[self._topic] = draft
            hub.publish_event(self._topic, draft)
