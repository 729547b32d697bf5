"""Renders frames. `html` holds htmx out-of-band swaps, and all but streaming frames carry state."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.utils.html import format_html
from django.utils.translation import gettext as _

from dddk_django.conversations.questions import classify_answer
from dddk_django.models import AgentSession, Intent, Turn, turn_data
from dddk_django.models.turns import RETRYABLE_NOTICES, Notice
from dddk_django.widget.draft_rendering import DraftRenderer
from dddk_django.widget.missed_refresh import build_missed_refresh
from dddk_django.widget.session_update import ServerFrame, SessionUpdate, estimate_turn_bytes
from dddk_django.widget.turn_rendering import render_partial, render_swap, render_turn

logger = logging.getLogger("dddk_django")
_MAX_SMALL_UPDATE_TURNS, _MAX_SMALL_UPDATE_BYTES = 10, 16_000
_RUN_TURN_KINDS = (Turn.Kind.USER, Turn.Kind.ASSISTANT, Turn.Kind.TOOL)


@dataclass(slots=True)  # An HTTP cursor stores the fields as JSON.
class UpdateRenderer:
    """Tracks what one client displays. It makes no queries, so it can run on the event loop."""

    _draft_renderer: DraftRenderer = field(default_factory=DraftRenderer)
    _open_questions: dict[int, str] = field(default_factory=dict)
    _state: ServerFrame = field(default_factory=lambda: {"session": None, "open": []})
    _queued_numbers: Sequence[int] = ()
    _version: int = -1
    _page_wait_number: int = 0
    _draft_length: int = 0
    _is_retryable: bool = False
    _staff_name: str = ""

    def is_large_update(self, update: SessionUpdate) -> bool:
        """Return True if rendering `update` would block the event loop for too long."""
        turns = (*update.turns, *update.open_turns)
        if len(turns) > _MAX_SMALL_UPDATE_TURNS:
            return True
        new_draft_length = (
            max(0, len(update.draft.text) - self._draft_length) if update.draft else 0
        )
        return new_draft_length + sum(map(estimate_turn_bytes, turns)) > _MAX_SMALL_UPDATE_BYTES

    def render_update(self, update: SessionUpdate) -> ServerFrame | None:
        """Return the frame for `update`, or None if the client's display does not change."""
        frame: ServerFrame = {}
        session, turns, html = update.session, update.turns, ""
        if update.is_reset:
            UpdateRenderer.__init__(self)
            frame = {"reset": True, "before": _get_page_cursor(turns, update.has_older_turns)}
            if effect := build_missed_refresh(turns):
                frame["effects"] = [effect]
        if update.open_turns:
            turns_by_number = {turn.number: turn for turn in (*turns, *update.open_turns)}
            turns = [turns_by_number[number] for number in sorted(turns_by_number)]
        if turns or session.version != self._version:
            self._version = session.version
            html = self._render_turns(update, turns, frame) + self._render_queue(session, turns)
            html += self._render_state(session, frame, has_changes=bool(html or frame))
        # If a run has no draft and wrote no turn, the turns that replace its draft are in transit.
        if update.draft or not session.lease or any(turn.kind in _RUN_TURN_KINDS for turn in turns):
            draft = update.draft if session.lease else None
            self._draft_length = len(draft.text) if draft else 0
            html += self._draft_renderer.render_draft(draft, frame)
        return {"html": html, **frame} if html or frame else None

    def render_older_turns(self, turns: Sequence[Turn], has_older_turns: bool) -> ServerFrame:
        html = "".join(_render_or_log(turn, turn.number in self._state["open"]) for turn in turns)
        frame = {"html": render_swap("afterbegin", "turns", html), "older": True}
        return {**frame, "before": _get_page_cursor(turns, has_older_turns), **self._state}

    def render_replacement(self, turn_number: int, html: str) -> ServerFrame:
        """`html` is not sent as a swap, because the surface may be outside the widget's root."""
        return {"html": html, "redraw": turn_number, **self._state}

    def _render_turns(
        self, update: SessionUpdate, turns: Sequence[Turn], frame: ServerFrame
    ) -> str:
        """Return the swap for `turns`, and add their page effects and DOM events to `frame`."""
        open_numbers, html = _get_open_numbers(update.session), ""
        for turn in turns:
            try:
                html += self._render_new_turn(update, turn, turn.number in open_numbers, frame)
            except Exception:
                html += _report_render_failure(turn)
        if update.is_reset:
            return render_swap("innerHTML", "turns", html)
        return html and render_swap("beforeend", "turns", html)

    def _render_new_turn(
        self, update: SessionUpdate, turn: Turn, is_open: bool, frame: ServerFrame
    ) -> str:
        data = turn.typed_data
        html = render_turn(turn, data, is_open)  # If this raises, `frame` must not name the turn.
        # An open question's effect goes to each new connection. Any other is sent once.
        is_current = is_open or not (update.is_reset or turn.kind == Turn.Kind.WAIT)
        effect = getattr(data, "effect", None) if is_current else None
        if isinstance(effect, turn_data.PageEffect):
            detail = {**effect.detail, "session": update.session.pk, "turn": turn.number}
            frame.setdefault("effects", []).append({"module": effect.module, "detail": detail})
        if isinstance(data, turn_data.PageWaitData):
            self._page_wait_number = turn.number
            return html
        if is_open and isinstance(data, turn_data.QuestionData):
            surface = data.model_dump(include={"type", "placement", "options", "surface"})
            surface |= {"turn": turn.number, "question": turn.text}
            frame.setdefault("surfaces", []).append(surface)
        if (intent := self._track_turn(turn, data)) and not update.is_reset:
            frame.setdefault("intents", []).append(intent)
        return html

    def _track_turn(self, turn: Turn, data: turn_data.TurnData) -> dict[str, Any] | None:
        """Record the state after `turn`. Return the detail of its `dddk:intent` event, if any."""
        match data:
            case turn_data.UserData() | turn_data.AssistantData():
                self._is_retryable = False
            case turn_data.StaffData() | turn_data.NoticeData(code=Notice.JOINED):
                self._is_retryable, self._staff_name = False, data.staff_name
            case turn_data.NoticeData():
                self._is_retryable = data.code in RETRYABLE_NOTICES
            case turn_data.FeedbackData() if not turn.text:  # With text, it is a comment.
                return {"kind": Intent.FEEDBACK, "answer": "up" if data.is_positive else "down"}
            case turn_data.ApprovalWaitData():
                self._open_questions[turn.number] = data.tool_name
            case turn_data.WaitData() | turn_data.SurfaceData(is_interactive=True):
                self._open_questions[turn.number] = turn.text
                return {"kind": Intent.ASKED, "question": turn.text}
            case turn_data.AnswerData() if data.question_turn in self._open_questions:
                kind, answer = classify_answer(turn)
                question = self._open_questions.pop(data.question_turn)
                return {"kind": kind, "question": question, "answer": answer, "via": data.via}
        return None

    def _render_queue(self, session: AgentSession, turns: Sequence[Turn]) -> str:
        """A queued message is shown below the reply until a USER turn repeats it."""
        dequeued = [number for number in self._queued_numbers if number not in session.queued]
        self._queued_numbers = session.queued
        queued = (turn for turn in turns if turn.number in session.queued)
        html = "".join(_render_or_log(turn, True) for turn in queued)
        deletions = "".join(render_swap("delete", f"t{number}") for number in dequeued)
        return deletions + (html and render_swap("beforeend", "queued", html))

    def _render_state(self, session: AgentSession, frame: ServerFrame, has_changes: bool) -> str:
        """Add the session's state to `frame`, and return a swap if the staff member changed."""
        is_busy = bool(session.lease) or session.waiting_on == self._page_wait_number
        has_staff, previous_state = session.staff_id is not None, self._state
        self._state = {
            "session": session.pk,
            "busy": is_busy,
            "open": _get_open_numbers(session),
            "retry": self._is_retryable and not (is_busy or has_staff or session.waiting_on),
            "staff": self._staff_name if has_staff else None,
            "unread": session.last_reply_turn if session.has_unread else 0,
            "unreadElsewhere": session.has_other_unread,
        }
        if session.pk != previous_state["session"]:
            frame["conversation"] = session.pk
        if has_changes or self._state != previous_state:
            frame.update(self._state)
        if self._state["staff"] == previous_state.get("staff"):
            return ""
        presence = render_partial("presence", name=self._staff_name) if has_staff else ""
        return render_swap("innerHTML", "presence", presence)


def _render_or_log(turn: Turn, is_open: bool) -> str:
    try:
        return render_turn(turn, turn.typed_data, is_open)
    except Exception:
        return _report_render_failure(turn)


def _report_render_failure(turn: Turn) -> str:
    """Log the current exception and return a placeholder. A template may be what failed."""
    logger.exception("Could not render turn %s of session %s.", turn.number, turn.session_id)
    message = _("This message could not be shown.")
    return format_html('<p id="t{}" class="turn notice">{}</p>', turn.number, message)


def _get_open_numbers(session: AgentSession) -> list[int]:
    return [number for number in (*session.pinned.values(), session.waiting_on) if number]


def _get_page_cursor(turns: Sequence[Turn], has_older_turns: bool) -> int | None:
    return turns[0].number if has_older_turns and turns else None
