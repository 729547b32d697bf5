"""The date range, agent and sites that a report, a drill-down or an export covers."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Self
from urllib.parse import urlencode

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from dddk_django.analytics.time_cells import get_slot

MAX_DAILY_DAYS, MAX_WEEKLY_DAYS = 92, 550
ONE_DAY = timedelta(days=1)


@dataclass(frozen=True)
class ReportScope:
    """The days from `start` to `end` inclusive, in the active time zone."""

    start: date
    end: date
    agent: str = ""
    site: str = ""
    allowed_sites: frozenset[str] | None = None
    """The sites that the user may see, or None for all. It never comes from the URL."""

    @classmethod
    def from_day_count(cls, day_count: int, agent: str = "", end: date | None = None) -> Self:
        """Return the `day_count` days up to `end`, which defaults to today."""
        end = end or (timezone.localdate() if settings.USE_TZ else date.today())
        return cls(end - timedelta(days=day_count - 1), end, agent)

    @property
    def day_count(self) -> int:
        return (self.end - self.start).days + 1

    @cached_property
    def time_range(self) -> list[datetime]:
        """The inclusive start and the exclusive end."""
        zone = timezone.get_current_timezone() if settings.USE_TZ else None
        return [datetime.combine(day, time.min, zone) for day in (self.start, self.end + ONE_DAY)]

    @property
    def slot_range(self) -> tuple[int, int]:
        return get_slot(self.time_range[0]), get_slot(self.time_range[1])

    @property
    def sites(self) -> frozenset[str] | None:
        if not self.site:
            return self.allowed_sites
        is_allowed = self.allowed_sites is None or self.site in self.allowed_sites
        return frozenset([self.site] if is_allowed else [])

    @property
    def source_filter(self) -> Q:
        """Match the events or rollups of the agent and the sites, at any time."""
        agent_filter = Q(agent=self.agent) if self.agent else Q()
        return agent_filter if self.sites is None else agent_filter & Q(site__in=self.sites)

    @property
    def source_parameters(self) -> dict[str, str]:
        return {key: value for key, value in (("agent", self.agent), ("site", self.site)) if value}

    @property
    def event_filter(self) -> Q:
        start, end = self.time_range
        return self.source_filter & Q(created_at__gte=start, created_at__lt=end)

    @cached_property
    def query_string(self) -> str:
        return urlencode({"start": self.start, "end": self.end, **self.source_parameters})

    def replace_period(self, day_count: int, end: date | None = None) -> Self:
        """Return this scope for the `day_count` days up to `end`, which defaults to today."""
        period = self.from_day_count(day_count, end=end)
        return replace(self, start=period.start, end=period.end)

    def split_into_intervals(self) -> list[Self]:
        """Return days, or weeks or months if there are too many days for a chart."""
        starts = [self.start + timedelta(days=offset) for offset in range(1, self.day_count)]
        if self.day_count > MAX_WEEKLY_DAYS:
            starts = [day for day in starts if day.day == 1]
        elif self.day_count > MAX_DAILY_DAYS:
            starts = [day for day in starts if day.weekday() == 0]
        bounds = pairwise([self.start, *starts, self.end + ONE_DAY])
        return [replace(self, start=start, end=stop - ONE_DAY) for start, stop in bounds]
