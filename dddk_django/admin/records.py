"""The read-only admins of turns and intent events."""

import json
from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext, pgettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from dddk_django.admin.changelist import AppendOnlyAdmin
from dddk_django.admin.drilldown_filter import DrilldownFilter
from dddk_django.admin.filters import AgentFilter, KindFilter, SiteFilter
from dddk_django.admin.formatting import format_timestamp
from dddk_django.admin.search import build_event_filter, find_event_ids
from dddk_django.analytics.labels import get_answer_label
from dddk_django.models import Intent, IntentEvent, Turn
from dddk_django.models.intents import get_intent_label
from dddk_django.search.query import SearchTerm

_VIA_LABELS = {"gesture": _("Click or key"), "text": pgettext_lazy("way of answering", "Typing")}


def _truncate_text(text: str) -> str:
    return Truncator(text[:200]).chars(90)


def _render_label_and_code(label: str, code: str) -> str:
    """Return `label`, followed by the `code` that filters and exports use if it differs."""
    if label == code or not code:
        return label
    return format_html('{} <code class="dddk-code">{}</code>', label, code)


def _describe_answer(event: IntentEvent) -> str:
    if event.kind == Intent.ANSWERED and not event.answer:
        return pgettext("one question", "Dismissed") if event.via else gettext("Ended unanswered")
    if event.kind == Intent.ANSWERED and isinstance(event.payload, dict):
        label = event.payload.get("label") or (event.labels or "").partition("\n")[0]
        return str(label or get_answer_label(event.kind, event.answer))
    if event.kind == Intent.ASKED and event.labels:
        return " · ".join(filter(None, event.labels.split("\n")))
    return get_answer_label(event.kind, event.answer)


def _render_json(value: Any) -> str:
    return format_html("<pre>{}</pre>", json.dumps(value, indent=2, ensure_ascii=False))


class RecordAdmin(AppendOnlyAdmin):
    @admin.display(description=pgettext_lazy("date and time", "time"))
    def render_timestamp(self, record: IntentEvent | Turn) -> str:
        return format_timestamp(record.created_at)

    @admin.display(description=_("conversation"))
    def render_conversation_link(self, record: IntentEvent | Turn) -> str | None:
        return self.render_session_link(record.session_id)


class EventListAdmin(RecordAdmin):
    search_fields = ["question", "answer"]
    ordering = ["-created_at"]
    uses_search_index = False

    def build_term_filter(self, term: SearchTerm) -> Q:
        return build_event_filter(term)

    def load_rows(self, queryset: Any, query: str, start: int, end: int) -> list[Any]:
        if not query.strip():
            return super().load_rows(queryset, query, start, end)
        rows = self.model.objects.in_bulk(page_ids := find_event_ids(queryset, query, end)[start:])
        return [rows[pk] for pk in page_ids if pk in rows]


@admin.register(IntentEvent)
class IntentEventAdmin(EventListAdmin):
    list_display = ["render_timestamp", "render_kind", "render_question", "render_answer", "agent"]
    list_display += ["render_conversation_link"]
    list_filter = [DrilldownFilter, KindFilter, SiteFilter, AgentFilter, "created_at"]
    fields = ["created_at", "render_kind", "render_conversation_link", "site", "agent", "question"]
    fields += ["render_full_answer", "render_via", "latency_ms", "render_payload"]

    @admin.display(description=_("kind"))
    def render_kind(self, event: IntentEvent) -> str:
        return _render_label_and_code(get_intent_label(event.kind), event.kind)

    @admin.display(description=_("question"))
    def render_question(self, event: IntentEvent) -> str:
        return _truncate_text(event.question)

    @admin.display(description=_("answer"))
    def render_answer(self, event: IntentEvent) -> str:
        return _render_label_and_code(*map(_truncate_text, (_describe_answer(event), event.answer)))

    @admin.display(description=_("answer"))
    def render_full_answer(self, event: IntentEvent) -> str:
        return _render_label_and_code(_describe_answer(event), event.answer)

    @admin.display(description=_("way of answering"))
    def render_via(self, event: IntentEvent) -> str:
        return _render_label_and_code(str(_VIA_LABELS.get(event.via, event.via)), event.via)

    @admin.display(description=_("payload"))
    def render_payload(self, event: IntentEvent) -> str:
        return _render_json(event.payload)


@admin.register(Turn)
class TurnAdmin(RecordAdmin):
    list_display = [
        "render_timestamp",
        "kind",
        "render_text_excerpt",
        "agent",
        "render_conversation_link",
        "number",
    ]
    list_filter = ["kind", SiteFilter]
    site_field = "session__site"
    search_fields = ["text"]
    searches_events = False
    ordering = ["-pk"]
    fields = [
        "created_at",
        "render_conversation_link",
        "number",
        "kind",
        "agent",
        "text",
        "render_data",
    ]

    @admin.display(description=_("text"))
    def render_text_excerpt(self, turn: Turn) -> str:
        return _truncate_text(turn.text)

    @admin.display(description=_("data"))
    def render_data(self, turn: Turn) -> str:
        return _render_json(turn.data)
