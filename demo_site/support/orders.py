"""Order tools. Each query is restricted to the orders that the shopper may access."""

import re
from typing import Annotated, Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils.formats import date_format
from django.utils.translation import gettext, gettext_noop
from django.utils.translation import gettext_lazy as _
from pydantic import Field

from dddk_django import AgentContext, ToolError, present_form, tool
from dddk_django.pieces import Timeline
from demo_site.shop.forms import ReturnForm
from demo_site.shop.models import Order
from demo_site.shop.money import format_dollars
from demo_site.shop.shopper import Shopper

OrderNumber = Annotated[str, Field(title=gettext_noop("Order number"))]


@tool(label=_("Looking up your order"), read_only=True)
def lookup_order(ctx: AgentContext, id: str) -> dict[str, Any]:
    """An order's status, items and expected delivery, by its number."""
    return _serialize_order(get_order(Order.objects.trackable_by(Shopper.from_context(ctx)), id))


@tool(label=_("Fetching your orders"), read_only=True)
def list_orders(ctx: AgentContext) -> list[dict[str, Any]]:
    """The customer's latest orders."""
    orders = Order.objects.owned_by(Shopper.from_context(ctx)).prefetch_related("lines__product")
    return [_serialize_order(order) for order in orders[:6]]


@tool(label=_("Tracking your order"), command=_("Track an order"), read_only=True)
def order_timeline(ctx: AgentContext, id: OrderNumber) -> Timeline:
    """Show each step that an order has been through.

    Args:
        id: Such as 12345.
    """
    order = get_order(Order.objects.trackable_by(Shopper.from_context(ctx)), id)
    steps = [
        {"title": str(event), "description": event.detail, "time": date_format(event.at, "j M")}
        for event in order.events.all()
    ]
    if order.expected_on:
        expected_date = date_format(order.expected_on, "j M")
        steps.append({"title": gettext("Delivery"), "time": expected_date, "status": "upcoming"})
    return Timeline(items=steps)


def _get_cancellable_order(ctx: AgentContext, id: str) -> Order:
    own_orders = Order.objects.owned_by(Shopper.from_context(ctx))
    order = get_order(own_orders, id)
    if not own_orders.unshipped().contains(order):
        raise ToolError(f"Order {order} is {order.status}, so it cannot be cancelled.")
    return order


def _build_cancel_question(ctx: AgentContext, id: str) -> str:
    order = _get_cancellable_order(ctx, id)
    return gettext("Cancel order %(order)s (%(items)s)?") % {
        "order": order,
        "items": ", ".join(line.product.title for line in order.lines.all()),
    }


@tool(
    login_required=True,
    confirm=_build_cancel_question,
    label=_("Cancelling your order"),
    refresh=True,
)
def cancel_order(ctx: AgentContext, id: OrderNumber) -> dict[str, Any]:
    """Cancel an order that has not shipped. The customer is asked to approve it first."""
    # Check again: the order may have shipped while the approval was pending.
    with transaction.atomic():
        order = _get_cancellable_order(ctx, id)
        order.cancel()
    return {"id": order.number, "status": "cancelled"}


def _request_return(ctx: AgentContext, form: ReturnForm) -> dict[str, Any]:
    request = form.save(commit=False)
    photos = [file for file in ctx.attachments if file.content_type.startswith("image/")]
    if photos and not request.photo and request.reason == request.Reason.DAMAGED:
        request.photo = photos[-1].open()  # The customer has already sent it in a message.
    request.save()
    item = request.item.product.title
    return {"reference": str(request), "item": item, "has_photo": bool(request.photo)}


return_form = present_form(
    ReturnForm,
    _request_return,
    form_kwargs=lambda ctx: {"customer": ctx.user},
    title=_("Return an item"),
    login_required=True,
    command=_("Return an item"),
)


def get_order(orders: QuerySet[Order], id: str) -> Order:
    numbers = re.findall(r"\d{1,12}", id)
    # Another shopper's order must be indistinguishable from a nonexistent one.
    if len(numbers) != 1 or (order := orders.filter(number=int(numbers[0])).first()) is None:
        # The palette shows this to the customer.
        message = gettext("No order “%(id)s” was found. You may need to sign in.")
        raise ToolError(message % {"id": id})
    return order


def _serialize_order(order: Order) -> dict[str, Any]:
    return {
        "id": order.number,
        "status": order.status,
        "items": [line.product.title for line in order.lines.all()],
        "total": format_dollars(order.total),
        "expected": order.expected_on and date_format(order.expected_on, "l, j F"),
        "returnable": order.lines.returnable().exists(),
        "url": order.get_absolute_url(),
    }
