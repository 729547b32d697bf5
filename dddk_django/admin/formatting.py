"""Formats numbers and times in the active locale."""

from datetime import datetime
from decimal import Decimal

from django.utils.formats import date_format, number_format
from django.utils.timezone import is_aware, localtime
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from dddk_django.analytics.queries import RollupSums
from dddk_django.analytics.scope import ReportScope

EMPTY_VALUE = "–"


def format_number(number: float | Decimal, decimal_places: int = 0) -> str:
    # `number_format` truncates, so round first.
    return number_format(f"{number:.{decimal_places}f}", decimal_places, force_grouping=True)


def abbreviate_number(number: int) -> str:
    if number < 10**6:
        return format_number(number)
    # Translators: millions, abbreviated.
    return _("%(number)s M") % {"number": format_number(number / 10**6, 1)}


def format_percent(part: int, total: int) -> str:
    if not total:
        return EMPTY_VALUE
    return _("%(number)s%%") % {"number": format_number(100 * part / total, 1)}


def format_rate(part: int, total: int) -> str:
    """Answers that a host tracked without a session can outnumber their questions."""
    return format_percent(part, total) if part <= total else EMPTY_VALUE


def format_cost(cost: float | Decimal) -> str:
    """Use enough decimal places that the cost of one model call does not round to zero."""
    return format_number(cost, 2 if cost >= 0.1 or not cost else 4 if cost >= 0.001 else 6)


def format_spend(sums: RollupSums, divisor: int = 1) -> str:
    return format_cost(sums.nanocost / 1e9 / divisor) if sums.priced and divisor else EMPTY_VALUE


def format_hit_rate(sums: RollupSums) -> str:
    return format_percent(sums.cached_tokens, sums.input_tokens)


def format_duration(ms: float | None) -> str:
    if ms is None:
        return EMPTY_VALUE
    if ms < 1_000:
        return _("%(number)s ms") % {"number": format_number(ms)}
    if ms < 120_000:
        return _("%(number)s s") % {"number": format_number(ms / 1_000, 1)}
    if ms < 7_200_000:
        return _("%(number)s min") % {"number": format_number(ms / 60_000, 1)}
    return _("%(number)s h") % {"number": format_number(ms / 3_600_000, 1)}


def format_timestamp(value: datetime) -> str:
    return date_format(localtime(value) if is_aware(value) else value, "SHORT_DATETIME_FORMAT")


def format_period(scope: ReportScope) -> str:
    return " – ".join(map(date_format, dict.fromkeys([scope.start, scope.end])))


def format_label_value(label: object, value: object) -> str:
    """Join `label` and `value` with the colon and spacing of the active language."""
    return pgettext("label and value", "%(label)s: %(value)s") % {"label": label, "value": value}
