"""The question and the rows of the card on which the visitor approves a page action."""

from typing import Annotated, Literal

from django.utils.text import Truncator
from django.utils.translation import gettext as _
from pydantic import AfterValidator, BaseModel, Field

TruncatedText = Annotated[str, AfterValidator(lambda text: Truncator(text[:2_000]).chars(600))]
PriceRows = Annotated[list[tuple[TruncatedText, TruncatedText]], Field(max_length=20)]


class PendingRequest(BaseModel, extra="forbid", frozen=True, defer_build=True):
    """The request that an action would send. A private field has the value None."""

    to: TruncatedText | None = None
    """The destination, or None if the action uses a control whose effect a script determines."""
    fields: Annotated[list[tuple[str, str | None]], Field(max_length=2_000)] = []
    prices: PriceRows = []
    """The items and totals that the page shows around the control."""
    server_prices: PriceRows = []
    """Those of a new copy of the page, if they differ."""
    has_changed: bool = False
    """True if `prices` differ from those that the visitor has just approved."""
    placement: Literal["inline", "subtitle", "modal"] = "subtitle"


def get_control_name(target: str) -> str:
    return target or _("this control")


def build_card(target: str, request: PendingRequest) -> tuple[str, list[tuple[str, str]]]:
    """Return the question and the rows for `request`, which the control `target` would send."""
    params = {"name": get_control_name(target)}
    if request.to is None:
        question = _(
            "May I use “%(name)s” and the other controls on this page for this task?"
            " I will still ask before anything is sent."
        )
        return question % params, []
    question = _("Go ahead with “%(name)s”? This is what will be sent.") % params
    if request.has_changed:
        question = f"{_('The items or prices have changed, so nothing was sent.')} {question}"
    rows = [(label or _("Price"), amount) for label, amount in request.prices]
    if request.server_prices:
        lines = (f"{label} {amount}".strip() for label, amount in request.server_prices)
        rows.insert(0, (_("The site now has"), "\n".join(lines)))
    for name, value in request.fields:
        rows.append((name, _("(private)") if value is None else value or "—"))
    return question, [*rows, (_("Sent to"), request.to)]
