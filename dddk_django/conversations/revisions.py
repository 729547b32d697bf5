"""Detects that the rows behind an open surface changed, and logs the HTML that replaces it."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from html.parser import HTMLParser
from zoneinfo import ZoneInfoNotFoundError

from django.db import DatabaseError
from django.utils import timezone, translation
from django.utils.html import format_html
from django.utils.translation import gettext as _

from dddk_django.context import AgentContext
from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.surfaces import get_rendering_locale, render_revision_field
from dddk_django.errors import InvalidAnswer
from dddk_django.models import Turn
from dddk_django.models.turn_data import QuestionData
from dddk_django.pieces import ResolvedSurface, get_catalog
from dddk_django.pieces.form_rendering import render_alert

MAX_REFUSAL_COUNT = 3
"""Bounds the refusals for a card whose text changes on every pick but not on every rendering."""
MAX_CHANGED_TEXT_LENGTH = 1_000
_CLOCK_TIME = re.compile(r"\b\d{1,2}(:\d\d){1,2}\b")


class SurfaceChanged(InvalidAnswer):
    """The picked option no longer shows what the visitor saw, so they must pick again."""


class _WordCollector(HTMLParser):
    """Collects the text, except for alerts and the options other than `value` (None keeps all)."""

    def __init__(self, html: str, value: str | None) -> None:
        super().__init__()
        self.words: list[str] = []
        self.words_with_times: list[str] = []
        self._value, self._skipped_tag = value, ""
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        is_option = tag == "button" and attributes.get("name") == "dddk-value"
        if "data-alert" in attributes or (
            is_option and self._value not in (None, attributes.get("value"))
        ):
            self._skipped_tag = tag

    def handle_endtag(self, tag: str) -> None:
        if tag == self._skipped_tag:
            self._skipped_tag = ""

    def handle_data(self, data: str) -> None:
        if not self._skipped_tag:
            self.words += _CLOCK_TIME.sub("", data).split()
            self.words_with_times += data.split()


def _has_text_changed(shown_html: str, render_html: Callable[[], str], value: str | None) -> bool:
    """Words that differ between two consecutive calls of `render_html` are ignored."""
    shown_words = _WordCollector(shown_html, value).words
    if shown_words == (current_words := _WordCollector(render_html(), value).words):
        return False
    if current_words == (repeated_words := _WordCollector(render_html(), value).words):
        return True
    return not Counter(current_words) & Counter(repeated_words) <= Counter(shown_words)


class SurfaceRevisions:
    """The logged renderings of the question `turn`, which now resolves to `surface`."""

    def __init__(self, turn: Turn, surface: ResolvedSurface, ctx: AgentContext) -> None:
        assert ctx.agent_session is not None
        self._turn, self._surface, self._ctx, self._session = turn, surface, ctx, ctx.agent_session

    @cached_property
    def _revisions(self) -> list[QuestionData]:
        turns, number = [self._turn], self._turn.number
        if self._session.pk is not None and self._session.last_turn > number:
            later_turns = self._session.turns.filter(kind=Turn.Kind.SURFACE, number__gt=number)
            turns += later_turns.filter(data__revises=number).order_by("number")
        return [turn.get_data(QuestionData) for turn in turns]

    def refresh_html(self) -> str:
        """Return the current HTML. If its text has changed, it is logged and has an alert."""
        if not self._is_outdated(self._revisions[-1], None):
            return self._render_html(len(self._revisions) - 1)
        with suppress(DatabaseError):  # The next pick is then compared with the last revision.
            self._append_revision(is_refusal=False)
        return self._render_html(len(self._revisions) - 1)

    def require_unchanged(self, value: str | None, revision_index: str | None) -> None:
        """Raise `SurfaceChanged` if the option `value` differs from the revision that was shown."""
        revisions = self._revisions
        shown = {str(index): data for index, data in enumerate(revisions)}.get(
            revision_index or "", revisions[-1]
        )
        refusal_count = sum(data.is_refusal for data in revisions)
        if refusal_count < MAX_REFUSAL_COUNT and self._is_outdated(shown, value):
            self._append_revision(is_refusal=True)
            raise SurfaceChanged(_get_message(), html=self._render_html(len(revisions) - 1))

    def get_changed_text(self, value: str | None) -> str | None:
        """Return the text shown for the option `value`, or None if it equals the first revision."""
        if len(self._revisions) == 1 or not self._is_outdated(self._revisions[0], value):
            return None
        words = _WordCollector(self._surface.render(""), value).words_with_times
        return " ".join(words)[:MAX_CHANGED_TEXT_LENGTH]

    def _is_outdated(self, shown: QuestionData, value: str | None) -> bool:
        """Render in the language and time zone of `shown`, so that only the data can differ."""
        ctx, surface = self._ctx, self._surface
        if shown.language and shown.language != translation.get_language():
            ctx = replace(ctx, locale=shown.language)
            with translation.override(ctx.locale):
                surface = get_catalog().resolve(surface.json, ctx, lenient=True)

        def render_html() -> str:
            with translation.override(shown.language or translation.get_language()):
                with (
                    suppress(ZoneInfoNotFoundError),
                    timezone.override(shown.time_zone or timezone.get_current_timezone()),
                ):
                    return surface.render("")
                return surface.render("")  # A fixed offset has no name to look up.

        return _has_text_changed(shown.html, render_html, value)

    def _render_html(self, index: int) -> str:
        html = self._surface.render(self._revisions[0].id_prefix) + render_revision_field(index)
        return render_alert(_get_message()) + html if index else html

    def _append_revision(self, *, is_refusal: bool) -> None:
        number, html = self._turn.number, self._render_html(len(self._revisions))
        data = {
            "type": "surface",
            "html": str(format_html('<div data-revises="{}">{}</div>', str(number), html)),
            "revises": number,
            "refusal": is_refusal,
            "call": "",  # Excludes the turn from the model's history.
            **get_rendering_locale(),
        }

        def append_if_open(change: SessionChange) -> None:
            if number in (change.session.waiting_on, *change.session.pinned.values()):
                change.append_turn(Turn.Kind.SURFACE, data=data, agent=self._turn.agent)

        write_session(self._session, append_if_open)
        self._revisions.append(QuestionData.model_validate(data))


def _get_message() -> str:
    return _("The details have changed since you first saw this. Please check them, then choose.")
