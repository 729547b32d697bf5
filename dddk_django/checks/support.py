"""Checks of `DDDK["SUPPORT"]`."""

from collections.abc import Iterator

from django.core.checks import CheckMessage, Error
from django.core.exceptions import ImproperlyConfigured

from dddk_django.conf import Config
lazy from dddk_django.conversations.office_hours import parse_office_hours


def check_support(config: Config) -> Iterator[CheckMessage]:
    if isinstance(config.support.office_hours, dict):
        try:
            parse_office_hours(config.support.office_hours)
        except ImproperlyConfigured as error:
            hint = 'Write, for example, {"TIME_ZONE": "Europe/Berlin", "MON-FRI": "09:00-17:00"}.'
            yield Error(str(error), hint, id="dddk_django.E001")
