"""A test site with commands, a sitemap and the palette."""

import datetime as dt
from decimal import Decimal
from typing import Annotated, Literal

from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import path
from pydantic import Field

from dddk_django import AgentContext, TaskAgent, ToolError, present_form, tool
from tests.site import agents, urls
from tests.site.models import Order


@tool(command=True, event="theme:set")
def set_theme(mode: Literal["light", "dark"]) -> None:
    """Switch the site's colours."""


@tool(command="Empty the cart", event="cart:changed")
async def empty_cart(ctx: AgentContext) -> dict:
    if not ctx.user.is_authenticated:
        raise ToolError("The cart is <empty> already.")
    return {"count": 0}


@tool(command="Order status", login_required=True)
def get_order_status(ctx: AgentContext, number: str) -> dict:
    return Order.objects.filter(customer=ctx.user).values("number", "status").get(number=number)


@tool(command="Book a tasting")
def book_tasting(
    day: dt.date, budget: Decimal, guests: Annotated[int, Field(ge=1, le=8)] = 2
) -> str:
    """Book a seat.

    Args:
        budget: For the whole party.
    """
    if guests == 7:
        raise RuntimeError("password=secret")
    return f"Booked {day} for {guests} at {budget}."


cancel_order = tool(agents.cancel_order.handler, command=True, confirm=True, login_required=True)
callback_form = present_form(agents.CallbackForm, agents.book_callback, command="Call me back")
support = TaskAgent(
    system_prompt="Help.",
    tools=[
        set_theme,
        empty_cart,
        get_order_status,
        book_tasting,
        cancel_order,
        callback_form,
        agents.opening_hours,
    ],
)

PAGE_TEMPLATE = """{% load dddk dddk_palette %}
<!doctype html><html lang="en"><head><title>Shop</title>
<meta name="viewport" content="width=device-width, initial-scale=1"></head>
<body><main><h1>Shop</h1><button data-dddk-palette>Search</button></main>
{% dddk_widget %}{% dddk_palette %}</body></html>"""


def render_page(request, **kwargs):
    return HttpResponse(Template(PAGE_TEMPLATE).render(RequestContext(request)))


def get_sitemap(ctx):
    return {"/shop/": f"Picks for {ctx.user}"}


SITEMAP = {
    "other": "Crème brûlée & Straße",
    "/shop/?kind=tea": "コーヒー豆",
    "account": "Your account",
    "admin:index": "Back office",
    "product": "A product",
}
urlpatterns = [
    path("shop/", render_page),
    path("account/", login_required(render_page), name="account"),
    path("product/<sku>/", render_page, name="product"),
    *urls.urlpatterns,
]
