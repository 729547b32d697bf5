"""Parses `SUPPORT["OFFICE_HOURS"]`, and describes it to a visitor."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils import formats, timezone
from django.utils.dates import WEEKDAYS_ABBR
from django.utils.translation import gettext as _

from dddk_django.conf import cache_until_setting_changed, get_config

DAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_RANGE_PATTERN = re.compile(r"\s*(\d\d?)(?::([0-5]\d))?\s*[-–]\s*(\d\d?)(?::([0-5]\d))?\s*")
_DAY = timedelta(days=1)

type Interval = tuple[timedelta, timedelta]
"""Two wall-clock offsets from midnight. The end of a night shift is more than a day."""


@dataclass(frozen=True, slots=True)
class OfficeHours:
    intervals: tuple[tuple[Interval, ...], ...]
    """By weekday, from Monday."""
    time_zone: ZoneInfo
    holidays: frozenset[date]

    def get_next_opening(self, moment: datetime) -> datetime | None:
        """Return the next opening time, or None if the office is open at `moment`."""
        local = moment.astimezone(self.time_zone)
        day = local.date() - _DAY
        while True:  # It ends, because there is an interval and the holidays are finite.
            midnight = datetime.combine(day, time(), self.time_zone)
            for start, end in () if day in self.holidays else self.intervals[day.weekday()]:
                if local < midnight + end:
                    opening = (midnight + start).astimezone(UTC).astimezone(self.time_zone)
                    return opening if local < midnight + start else None
            day += _DAY

    def format_week(self) -> str:
        parts = []
        for intervals, group in groupby(range(7), self.intervals.__getitem__):
            days = [str(WEEKDAYS_ABBR[day]) for day in group]
            if intervals:
                times = ", ".join("–".join(map(_format_offset, pair)) for pair in intervals)
                parts.append(f"{'–'.join(dict.fromkeys((days[0], days[-1])))} {times}")
        return "; ".join(parts)


def _format_offset(offset: timedelta) -> str:
    return formats.time_format((datetime.min + offset).time())


def _parse_days(key: str) -> list[int]:
    names = [name.strip().upper() for name in re.split("[-–]", key)]
    if len(names) > 2 or not set(names) <= set(DAYS):
        raise ValueError(f"{key!r} is not TIME_ZONE, HOLIDAYS, a day or a range such as 'MON-FRI'")
    first, last = DAYS.index(names[0]), DAYS.index(names[-1])
    return [(first + offset) % 7 for offset in range((last - first) % 7 + 1)]


def _parse_interval(text: object) -> Interval:
    if match := _RANGE_PATTERN.fullmatch(str(text)):
        numbers = [int(group or 0) for group in match.groups()]
        start = timedelta(hours=numbers[0], minutes=numbers[1])
        end = timedelta(hours=numbers[2], minutes=numbers[3])
        if start < _DAY and end <= _DAY and start != end:
            return start, end if start < end else end + _DAY
    raise ValueError(f"{text!r} is not a range of times such as '09:00-17:30'")


def parse_office_hours(setting: dict[str, Any]) -> OfficeHours:
    values, week = dict(setting), [set[Interval]() for _day in DAYS]
    try:
        time_zone = ZoneInfo(str(values.pop("TIME_ZONE", settings.TIME_ZONE)))
        holidays = frozenset(date.fromisoformat(str(day)) for day in values.pop("HOLIDAYS", ()))
        for key, value in values.items():
            for day in _parse_days(key):
                week[day] |= set(
                    map(_parse_interval, value.split(",") if isinstance(value, str) else value)
                )
        if not any(week):
            raise ValueError("No day has hours")
    except (ValueError, TypeError, KeyError, OSError) as error:
        raise ImproperlyConfigured(f'DDDK["SUPPORT"]["OFFICE_HOURS"]: {error}.') from None
    return OfficeHours(tuple(tuple(sorted(day)) for day in week), time_zone, holidays)


@cache_until_setting_changed
def get_office_hours() -> OfficeHours | None:
    setting = get_config().support.office_hours
    return parse_office_hours(setting) if isinstance(setting, dict) else None


def describe_office_hours(moment: datetime | None = None) -> str:
    """Return the hours and, if the office is closed at `moment`, the time at which it opens."""
    if (hours := get_office_hours()) is None:
        return str(get_config().support.office_hours or "")
    values = {"hours": hours.format_week(), "zone": hours.time_zone.key.replace("_", " ")}
    text = _("Office hours: %(hours)s (%(zone)s).") % values
    if opening := hours.get_next_opening(moment or timezone.now()):
        day = f"{formats.date_format(opening, 'D')}, "
        day += formats.date_format(opening, "MONTH_DAY_FORMAT")
        values = {"day": day, "time": formats.time_format(opening)}
        text += " " + _("We are away now, and back on %(day)s at %(time)s (our time).") % values
    return text
