"""The list filter that a dashboard figure links to, and the total that its list shows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext, pgettext
from django.utils.translation import gettext_lazy as _

from dddk_django.admin import formatting
from dddk_django.admin.filters import ScopeForm
from dddk_django.analytics import drilldown as drilldowns
from dddk_django.analytics.increments import CONVERSATIONS, LLM_CALLS
from dddk_django.analytics.scope import ReportScope
from dddk_django.models import AgentSession, Intent
from dddk_django.models.intents import get_intent_label
lazy from dddk_django.knowledge.gaps import find_gap_groups

GAP_PREFIX = "gap-"


class DrilldownFilter(admin.ListFilter):
    """Selects the rows behind the dashboard figure that the `figure` parameter names."""

    title = _("dashboard figure")
    default_parameters: frozendict[str, str] = frozendict()

    def __init__(self, request: HttpRequest, params: Any, model: Any, model_admin: Any) -> None:
        super().__init__(request, params, model, model_admin)
        if "figure" not in params and not self.default_parameters:
            return
        used = {name: params.pop(name)[-1] for name in self.expected_parameters() if name in params}
        has_period = not used.keys().isdisjoint(("start", "end", "days"))
        self.used_parameters, used = used, dict(self.default_parameters) | used
        if not (form := ScopeForm(request, used)).is_valid():
            raise IncorrectLookupParameters(form.errors)
        self.query_string, self.scope, self.figure = urlencode(used), form.scope, used["figure"]
        self.id_field = "session" if model is AgentSession else "pk"
        is_unbounded = self.default_parameters and not has_period
        self.period = "" if is_unbounded else formatting.format_period(self.scope)

    @cached_property
    def drilldown(self) -> drilldowns.Drilldown:
        if self.figure.startswith(GAP_PREFIX):
            return _resolve_gap(self.figure.removeprefix(GAP_PREFIX), self.scope)
        return drilldowns.resolve_drilldown(self.figure, self.scope.sites)

    @property
    def label(self) -> object:
        return self.drilldown.label

    def get_total(self) -> int | None:
        """Return None for the sessions of a figure that counts events, which no rollup counts."""
        if self.id_field == "session" and self.drilldown.path != CONVERSATIONS:
            return None
        return self.drilldown.get_total(self.scope)

    def iterate_ids(self) -> Iterator[int]:
        return self.drilldown.iterate_ids(self.scope, self.id_field)

    def describe_sums(self) -> dict[str, str]:
        """Return the dashboard's other figures for these rows, by label."""
        if self.drilldown.measure == "timed":
            latency_ms = self.drilldown.get_sums(self.scope).mean_latency_ms
            return {gettext("On average"): formatting.format_duration(latency_ms)}
        if self.drilldown.path[:2] != LLM_CALLS:
            return {}
        sums = self.drilldown.get_sums(self.scope)
        tokens = sums.input_tokens + sums.output_tokens
        return {
            pgettext("noun", "Spend"): formatting.format_spend(sums),
            gettext("Tokens"): formatting.format_number(tokens),
            gettext("Input tokens"): formatting.format_number(sums.input_tokens),
            gettext("Output tokens"): formatting.format_number(sums.output_tokens),
            gettext("Cache hit rate"): formatting.format_hit_rate(sums),
            gettext("Time to first token"): formatting.format_duration(sums.mean_latency_ms),
        }

    def expected_parameters(self) -> list[Any]:
        return ["figure", *ScopeForm.base_fields]

    def has_output(self) -> bool:
        return bool(self.used_parameters or self.default_parameters)

    def choices(self, changelist: Any) -> Iterator[Any]:
        unfiltered = changelist.get_query_string(remove=self.expected_parameters())
        yield {"selected": False, "query_string": unfiltered, "display": _("All")}
        current = changelist.get_query_string()
        yield {"selected": True, "query_string": current, "display": self.label}

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.id_field == "pk":
            return queryset.filter(self.drilldown.build_filter(self.scope))
        return queryset.filter(pk__in=self.drilldown.get_events(self.scope).values("session"))


def _resolve_gap(event_id: str, scope: ReportScope) -> drilldowns.Drilldown:
    """Return the wordings of the unanswered question that includes the event `event_id`."""
    for group in find_gap_groups(scope.event_filter):
        if event_id in map(str, group.event_ids):
            label = f"{get_intent_label(Intent.KNOWLEDGE_GAP)} › {group.question}"
            return drilldowns.CountedDrilldown(label, Q(pk__in=group.event_ids), ())
    return drilldowns.NO_EVENTS
