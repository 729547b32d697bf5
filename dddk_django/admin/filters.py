"""The dashboard's filter form, and list filters whose choices need no table scan."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from dddk_django.admin.formatting import format_label_value
from dddk_django.admin.site_access import get_allowed_sites, get_site_choices
from dddk_django.analytics.queries import get_frequent_topic_names
from dddk_django.analytics.scope import ReportScope
from dddk_django.conf import get_config
from dddk_django.models.intents import INTENT_LABELS, get_intent_label
from dddk_django.models.rollups import AGENT, KIND
from dddk_django.sites.resolution import MAX_SITE_LENGTH
from dddk_django.text import make_storable

DEFAULT_DAYS, MAX_DAYS = 30, 3_660
MIN_DATE, MAX_DATE = date(1990, 1, 1), date(2999, 12, 31)


class ScopeForm(forms.Form):
    start = forms.DateField(label=pgettext_lazy("date", "From"), required=False)
    end = forms.DateField(label=pgettext_lazy("date", "To"), required=False)
    days = forms.IntegerField(label=_("Days"), required=False, min_value=1, max_value=MAX_DAYS)
    agent = forms.CharField(label=_("Agent"), required=False, max_length=100, strip=False)
    site = forms.CharField(label=_("Site"), required=False, max_length=MAX_SITE_LENGTH, strip=False)

    def __init__(self, request: HttpRequest, data: Any) -> None:
        super().__init__(data)
        default = ReportScope.from_day_count(DEFAULT_DAYS)
        self.scope = replace(default, allowed_sites=get_allowed_sites(request))

    def clean(self) -> None:
        """Narrow `self.scope` if the fields are valid."""
        if self.errors:
            return
        start, end, days, agent, site = (self.cleaned_data[name] for name in self.fields)
        if any(day and not MIN_DATE <= day <= MAX_DATE for day in (start, end)):
            raise forms.ValidationError(_("Choose dates between the years 1990 and 2999."))
        scope = self.scope.replace_period(days or DEFAULT_DAYS, end)
        scope = replace(scope, start=start or scope.start, agent=agent, site=site)
        if scope.day_count < 1:
            raise forms.ValidationError(_("The first day is after the last day."))
        if scope.day_count > MAX_DAYS:
            raise forms.ValidationError(_("Choose a period of ten years or less."))
        self.scope = scope

    def get_error_messages(self) -> list[str]:
        messages = [format_label_value(f.label, error) for f in self for error in f.errors]
        return [*map(str, self.non_field_errors()), *messages]


def get_agent_aliases(request: HttpRequest) -> set[str]:
    return {*get_config().agents, *get_frequent_topic_names(AGENT, get_allowed_sites(request))}


def get_event_kinds(request: HttpRequest) -> set[str]:
    return {*INTENT_LABELS, *get_frequent_topic_names(KIND, get_allowed_sites(request))}


class TopicFilter(admin.SimpleListFilter):
    field_name: str
    get_known_values: Callable[[HttpRequest], set[str]]
    get_label: Callable[[str], str] = str

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        # The latest rows may have values that are not in the rollups yet.
        rows = model_admin.get_queryset(request).order_by("-pk")
        latest = rows.values_list(self.field_name, flat=True)[:500]
        values = {*self.get_known_values(request), *latest, self.value() or ""} - {""}
        choices = [(value, self.get_label(value)) for value in values]
        return sorted(choices, key=lambda choice: choice[1].lower())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        value = self.value()
        return queryset.filter(**{self.field_name: make_storable(value)}) if value else queryset


class AgentFilter(TopicFilter):
    title, field_name, parameter_name = _("agent"), "agent", "alias"
    get_known_values = staticmethod(get_agent_aliases)


class KindFilter(TopicFilter):
    title, field_name, parameter_name = _("kind"), "kind", "kind"
    get_known_values = staticmethod(get_event_kinds)
    get_label = staticmethod(get_intent_label)


class SiteFilter(admin.SimpleListFilter):
    """Shown only if there are several sites."""

    title, parameter_name = _("site"), "site"

    def __init__(self, request: HttpRequest, params: Any, model: Any, model_admin: Any) -> None:
        # `DrilldownFilter` may have removed the parameter from `params`.
        self._site, self._field = make_storable(request.GET.get("site", "")), model_admin.site_field
        super().__init__(request, params, model, model_admin)

    def value(self) -> str | None:
        return self._site or None

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        sites = sorted({*get_site_choices(request), self._site} - {""})
        return [(site, site) for site in sites] if len(sites) > 1 or self._site else []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**{self._field: self._site}) if self._site else queryset
