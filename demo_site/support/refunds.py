"""A refund, which runs only after a member of staff has approved it in the inbox."""

from decimal import Decimal
from typing import Annotated

from django.utils.translation import gettext_noop
from pydantic import Field

from dddk_django import AgentContext, ToolError, tool
from demo_site.shop.models import Order, Refund
from demo_site.shop.models.orders import Status
from demo_site.shop.money import format_dollars
from demo_site.shop.shopper import Shopper
from demo_site.support.orders import OrderNumber, get_order

Amount = Annotated[Decimal, Field(title=gettext_noop("Amount in dollars"), gt=0, decimal_places=2)]


def _get_refundable_order(ctx: AgentContext, id: str, amount: Decimal) -> Order:
    order = get_order(Order.objects.owned_by(Shopper.from_context(ctx)), id)
    if order.status != Status.DELIVERED:
        raise ToolError(f"Order {order} has not been delivered, so it cannot be refunded.")
    if Refund.objects.filter(order=order).exists():
        raise ToolError(f"Order {order} has already been refunded.")
    if amount > order.total:
        raise ToolError(f"Order {order} cost only {format_dollars(order.total)}.")
    return order


def _get_refund_permission(ctx: AgentContext, id: str, amount: Decimal) -> str:
    _get_refundable_order(ctx, id, amount)  # Staff never see a request that cannot succeed.
    return "shop.approve_refund"


@tool(login_required=True, staff_approval=_get_refund_permission, refresh=True)
def refund_order(ctx: AgentContext, id: OrderNumber, amount: Amount) -> dict[str, str]:
    """Refund all or part of a delivered order, once staff have approved it."""
    refund = Refund.objects.create(order=_get_refundable_order(ctx, id, amount), amount=amount)
    return {"reference": str(refund), "refunded": format_dollars(amount)}
