"""Catalog and cart tools. None of them requires login."""

from typing import Any

from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from dddk_django import AgentContext, ToolError, ask_visitor, tool
from dddk_django.pieces import OptionGroup
from demo_site.shop.cart import Cart
from demo_site.shop.models import Product
from demo_site.shop.money import format_dollars
from demo_site.shop.shopper import Shopper


@tool(label=_("Searching the catalog"), read_only=True)
def search_catalog(query: str, max_price: float | None = None) -> list[dict[str, Any]]:
    """Find products, best match first.

    Args:
        query: A word or two, such as "grinder", or a sku.
        max_price: In US dollars.
    """
    return [
        {
            "sku": product.sku,
            "title": product.title,
            "summary": product.summary,
            "price": format_dollars(product.price),
            "in_stock": product.in_stock,
        }
        for product in _filter_by_price(max_price).search(query)[:6]
    ]


@tool(label=_("Searching the catalog"), read_only=True)
def suggest_gifts(question: str, max_price: float | None = None) -> Any:
    """Show three gift ideas as cards, and return the sku that the customer picks.

    Args:
        question: The heading of the cards, such as "Which gift would they like?".
        max_price: In US dollars.
    """
    products = _filter_by_price(max_price).filter(in_stock=True).search("gift")[:3]
    if not (options := [{"sku": product.sku} for product in products]):
        raise ToolError("No gift is in stock at that price.")
    layout = "row" if len(options) == 3 else "column"
    return ask_visitor(OptionGroup(label=question, options=options, layout=layout))


def _filter_by_price(max_price: float | None) -> Any:
    products = Product.objects.all()
    return products if max_price is None else products.filter(price__lte=max_price)


@tool(label=_("Adding to your cart"), refresh=True)
def add_to_cart(ctx: AgentContext, sku: str, quantity: int = 1) -> dict[str, Any]:
    """Put a product in the cart, once the customer has asked for it."""
    product = Product.objects.filter(sku__iexact=sku.strip()).first()
    if product is None:
        raise ToolError(f"No product has the sku {sku!r}. Call search_catalog for the skus.")
    cart = Cart(Shopper.from_context(ctx))
    try:
        cart.add_product(product, quantity)
    except ValidationError as error:
        raise ToolError(error.messages[0]) from None
    return {"added": product.title, **_serialize_cart(cart)}


@tool(label=_("Looking in your cart"), read_only=True)
def view_cart(ctx: AgentContext) -> dict[str, Any]:
    """What is in the customer's cart."""
    return _serialize_cart(Cart(Shopper.from_context(ctx)))


def _serialize_cart(cart: Cart) -> dict[str, Any]:
    return {
        "items": [str(line) for line in cart.lines],
        "total_with_shipping": format_dollars(cart.total),
        "url": reverse("shop:cart"),
    }
