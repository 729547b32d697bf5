"""The queue of replies that visitors rated not helpful."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db import router
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from dddk_django.admin.base import TAKEOVER_PERMISSION
from dddk_django.admin.drilldown_filter import DrilldownFilter
from dddk_django.admin.filters import MAX_DAYS, SiteFilter
from dddk_django.admin.records import EventListAdmin
from dddk_django.analytics.increments import REVIEWER_KEY
from dddk_django.models import IntentEvent, Turn
from dddk_django.models.admin_pages import ReplyReview
from dddk_django.models.rollups import lock_derived_tables

MAX_TEXT_LENGTH = 400
FIGURES = ("unreviewed", "downvotes")


class ReviewFilter(DrilldownFilter):
    title = _("status")
    default_parameters = frozendict(figure=FIGURES[0], days=str(MAX_DAYS))

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.figure not in FIGURES:  # Another figure would list other kinds of events.
            raise IncorrectLookupParameters
        return super().queryset(request, queryset)

    def choices(self, changelist: Any) -> Iterator[Any]:
        for figure, label in zip(FIGURES, (_("To review"), _("All")), strict=True):
            query_string = changelist.get_query_string({"figure": figure})
            yield {
                "selected": figure == self.figure,
                "query_string": query_string,
                "display": label,
            }


def _get_payload(event: IntentEvent) -> dict[str, Any]:
    return event.payload if isinstance(event.payload, dict) else {}


def _render_text(text: str) -> str:
    return format_html('<div class="dddk-excerpt" dir="auto">{}</div>', text) if text else ""


@admin.register(ReplyReview)
class ReplyReviewAdmin(EventListAdmin):
    list_display = [
        "render_comment",
        "render_message",
        "render_reply",
        "render_timestamp",
        "render_reply_link",
        "is_reviewed",
    ]
    list_display_links = None
    list_filter = [ReviewFilter, SiteFilter]
    actions = ["mark_reviewed", "mark_unreviewed"]
    always_aggregates = True

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """The queue quotes messages, so it needs the permission for transcripts."""
        can_view = request.user.has_perm("dddk_django.view_agentsession")
        return can_view or self.has_review_permission(request)

    def has_review_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(TAKEOVER_PERMISSION)

    def get_urls(self) -> list[URLPattern]:
        return self.get_list_urls()

    def prepare_rows(self, rows: list[Any]) -> None:
        """Load each rated reply, and the visitor's message before it."""
        for event in rows:
            number = _get_payload(event).get("turn")
            event.turn_number = number if type(number) is int and 0 < number < 2**31 else 0
        keys = {(event.session_id, event.turn_number) for event in rows}
        # Compiling one OR term for each row takes longer than this query of the index.
        candidates = Turn.objects.filter(
            session__in={key[0] for key in keys}, number__in={key[1] for key in keys}
        ).values_list("pk", "session", "number")
        reply_ids = [row[0] for row in candidates if row[1:] in keys]
        messages = Turn.objects.filter(
            session=OuterRef("session"), number__lt=OuterRef("number"), kind=Turn.Kind.USER
        )
        replies = Turn.objects.filter(pk__in=reply_ids).values_list(
            "session", "number", "text", Subquery(messages.order_by("-number").values("text")[:1])
        )
        texts = {(session_id, number): row for session_id, number, *row in replies}
        for event in rows:
            row = texts.get((event.session_id, event.turn_number), ("", ""))
            event.reply_text, event.message_text = (
                Truncator((text or "")[: 2 * MAX_TEXT_LENGTH]).chars(MAX_TEXT_LENGTH)
                for text in row
            )

    @admin.display(description=_("visitor’s comment"))
    def render_comment(self, event: Any) -> str:
        return _render_text(event.question)

    @admin.display(description=_("visitor’s message"))
    def render_message(self, event: Any) -> str:
        return _render_text(event.message_text)

    @admin.display(description=_("agent’s reply"))
    def render_reply(self, event: Any) -> str:
        return _render_text(event.reply_text)

    @admin.display(description=_("conversation"))
    def render_reply_link(self, event: Any) -> str | None:
        return self.render_session_link(event.session_id, f"#turn-{event.turn_number}")

    @admin.display(description=_("reviewed"), boolean=True)
    def is_reviewed(self, event: IntentEvent) -> bool:
        return REVIEWER_KEY in _get_payload(event)

    @admin.action(description=_("Mark as reviewed"), permissions=["review"])
    def mark_reviewed(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self._set_reviewer(queryset, {REVIEWER_KEY: str(request.user.pk)})

    @admin.action(description=_("Return to the queue"), permissions=["review"])
    def mark_unreviewed(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self._set_reviewer(queryset, {})

    def _set_reviewer(self, queryset: QuerySet[Any], values: dict[str, str]) -> None:
        with lock_derived_tables(router.db_for_write(IntentEvent)):
            events = list(queryset.only("payload"))
            for event in events:
                event.payload = _get_payload(event)
                event.payload.pop(REVIEWER_KEY, None)
                event.payload |= values
            IntentEvent.objects.bulk_update(events, ["payload"], batch_size=200)
