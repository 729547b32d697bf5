from decimal import Decimal

from django.template.defaultfilters import floatformat


def format_dollars(amount: Decimal | int) -> str:
    """Return `amount` in the form US$45 or US$4.50."""
    return f"US${floatformat(amount, '-2g')}"
