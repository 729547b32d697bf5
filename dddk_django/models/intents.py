"""Intent events: the questions, answers and agent activity that the dashboard reports."""

from collections.abc import Iterable
from contextlib import nullcontext
from itertools import batched
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from dddk_django.db.schema import PartialIndex
from dddk_django.models.rollups import lock_derived_tables
from dddk_django.models.routing import PrimaryQuerySet
from dddk_django.models.sessions import AgentSession
from dddk_django.sites.resolution import MAX_SITE_LENGTH, get_active_site
lazy from dddk_django.analytics.aggregation import subtract_from_rollups

MAX_QUERY_IDS = 5_000


class Intent:
    """The kinds that the package records. Each comment lists the fields that the kind sets."""

    # question. payload: turn, type ("surface", "choice" or "form"), placement,
    # options ([{value, label}]).
    ASKED = "agent_asked"
    # question, answer (empty if cancelled), via ("gesture", "text", or empty if nobody
    # answered), latency_ms. payload: as ASKED, plus label, and ended if nobody answered.
    ANSWERED = "agent_answered"
    # question (the tool's name), answer ("approved", "declined" or "expired"), via, latency_ms.
    CONFIRMED = "confirm_action"
    RUN_STARTED = "agent_run_started"
    # latency_ms. payload: waiting (true if the run ended with a question for the visitor).
    RUN_COMPLETED = "agent_run_completed"
    # answer: "stopped", "failed", "interrupted", "taken_over" or "closed".
    RUN_STOPPED = "agent_run_stopped"
    # latency_ms (to the first token). payload: model, input_tokens, output_tokens,
    # cached_tokens, cost (a decimal string, or null with no PRICES), ms, ok,
    # estimated (present if the provider sent no token counts).
    LLM_CALL = "agent_llm_call"
    # question (the tool's name), answer (the failure code: "unknown", "arguments", "denied",
    # "not_found", "error", "timeout" or "exception").
    TOOL_FAILED = "agent_tool_failed"
    # question (the visitor's comment), answer ("up" or "down"). payload: turn, reviewed_by.
    FEEDBACK = "agent_feedback"
    # question (the reason).
    ESCALATED = "agent_escalated"
    # question (the command's name).
    PALETTE = "palette_activated"
    # question (the visitor's message). payload: turn, knowledge (the knowledge base's alias).
    KNOWLEDGE_GAP = "knowledge_gap"
    # question (the page's title), answer (its URL). payload: turn.
    KNOWLEDGE_CITED = "knowledge_cited"


INTENT_LABELS = {
    Intent.ASKED: _("Question shown"),
    Intent.ANSWERED: pgettext_lazy("to a question", "Answer"),
    Intent.CONFIRMED: pgettext_lazy("kind of event", "Approval"),
    Intent.RUN_STARTED: _("Reply started"),
    Intent.RUN_COMPLETED: _("Reply completed"),
    Intent.RUN_STOPPED: _("Reply cut short"),
    Intent.LLM_CALL: _("Model call"),
    Intent.TOOL_FAILED: _("Tool failure"),
    Intent.FEEDBACK: _("Feedback"),
    Intent.ESCALATED: _("Asked for a person"),
    Intent.PALETTE: _("Palette command"),
    Intent.KNOWLEDGE_GAP: _("Unanswered question"),
    Intent.KNOWLEDGE_CITED: _("Page cited"),
}


def get_intent_label(kind: str) -> str:
    """Return the translated label of `kind`, or `kind` itself if the host defined it."""
    return str(INTENT_LABELS.get(kind, kind))


class RollupState:
    """The values of `IntentEvent.tallied`."""

    PENDING = 0
    AGGREGATED = 1
    SESSION_START = 2  # Aggregated, and counted as its session's first event.


def _set_default_sites(events: Iterable[IntentEvent]) -> None:
    """Give each new event without a site that of its session, or else the active site."""
    events = [event for event in events if event._state.adding and not event.site]
    loaded = [event.session for event in events if IntentEvent.session.is_cached(event)]
    sites: dict[int | None, str] = {session.pk: session.site for session in loaded if session}
    missing_ids = {event.session_id for event in events if event.session_id} - sites.keys()
    for ids in batched(missing_ids, MAX_QUERY_IDS, strict=False):
        sites.update(AgentSession.objects.filter(pk__in=ids).values_list("pk", "site"))
    if any(event.session_id is None for event in events):
        sites.setdefault(None, get_active_site().name)
    for event in events:
        event.site = sites.get(event.session_id, "")


class IntentEventQuerySet(PrimaryQuerySet["IntentEvent"]):
    """Subtracts stored events from the rollups before updating or deleting them."""

    def bulk_create(self, objs: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
        events = list(objs)
        for event in events:
            event.tallied = RollupState.PENDING  # It may be a copy of an aggregated event.
        _set_default_sites(events)
        if not (ids := [event.pk for event in events if event.pk is not None]):
            return super().bulk_create(events, *args, **kwargs)
        # With `update_conflicts`, an event that has a primary key can overwrite a stored one.
        with lock_derived_tables(self.db):
            for batch in batched(ids, MAX_QUERY_IDS, strict=False):
                with subtract_from_rollups(IntentEvent.objects.filter(pk__in=batch), self.db):
                    pass
            return super().bulk_create(events, *args, **kwargs)

    def update(self, **kwargs: Any) -> int:
        with subtract_from_rollups(self, self.db):
            return super().update(**{**kwargs, "tallied": RollupState.PENDING})

    def delete(self) -> tuple[int, dict[str, int]]:
        with subtract_from_rollups(self, self.db):
            return super().delete()

    # As on Django's own methods: no template may call them, and the manager has no `delete`.
    update.alters_data = delete.alters_data = delete.queryset_only = True  # type: ignore[attr-defined]


class IntentEvent(models.Model):
    kind = models.CharField(_("kind"), max_length=100)
    session = models.ForeignKey(
        AgentSession,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="intents",
        verbose_name=_("conversation"),
    )
    agent = models.CharField(_("agent"), max_length=100, blank=True)
    site = models.CharField(
        _("site"), max_length=MAX_SITE_LENGTH, blank=True, db_default="", default="", editable=False
    )
    question = models.TextField(_("question"), blank=True)
    answer = models.TextField(_("answer"), blank=True)
    via = models.CharField(_("way of answering"), max_length=16, blank=True)
    latency_ms = models.PositiveBigIntegerField(_("latency (ms)"), null=True, blank=True)
    payload = models.JSONField(_("payload"), default=dict, blank=True, encoder=DjangoJSONEncoder)
    created_at = models.DateTimeField(pgettext_lazy("date and time", "time"), default=timezone.now)
    tallied = models.PositiveSmallIntegerField(
        default=RollupState.PENDING, db_default=RollupState.PENDING, editable=False
    )
    # `analytics.annotation` derives these three during aggregation. Most kinds leave them NULL.
    counted_at = models.DateTimeField(null=True, blank=True, editable=False)
    tags = models.TextField(null=True, blank=True, editable=False)  # noqa: DJ001
    labels = models.TextField(null=True, blank=True, editable=False)  # noqa: DJ001

    objects = IntentEventQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"  # `session.intents.add()` updates through this manager.
        verbose_name = _("intent event")
        verbose_name_plural = _("intent events")
        indexes = [
            models.Index(fields=["created_at"], name="dddk_intent_time"),
            models.Index(fields=["kind", "created_at"], name="dddk_intent_kind"),
            PartialIndex(
                fields=["created_at"],
                name="dddk_intent_new",
                condition=models.Q(tallied=RollupState.PENDING),
            ),
            # No event is inserted with this value, so this index costs a chat no write.
            PartialIndex(
                fields=["session", "created_at", "agent", "site"],
                name="dddk_intent_first",
                condition=models.Q(tallied=RollupState.SESSION_START),
            ),
            PartialIndex(
                fields=["counted_at"],
                name="dddk_intent_counted",
                condition=models.Q(counted_at__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return get_intent_label(self.kind)

    def save(self, **kwargs: Any) -> None:
        self.tallied = RollupState.PENDING
        _set_default_sites([self])
        with self._subtract_from_rollups(kwargs.get("using")):
            super().save(**kwargs)

    def delete(self, using: Any = None, keep_parents: bool = False) -> Any:
        with self._subtract_from_rollups(using):
            return super().delete(using, keep_parents)

    def _subtract_from_rollups(self, database: str | None) -> Any:
        if self.pk is None:
            return nullcontext()
        return subtract_from_rollups(IntentEvent.objects.filter(pk=self.pk), database)
