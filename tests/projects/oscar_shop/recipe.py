from oscar.core.loading import get_class, get_model

from dddk_django import AgentContext, ModelPiece, ToolError, tool

Product = get_model("catalogue", "Product")
AddToBasketForm = get_class("basket.forms", "AddToBasketForm")


class ProductCard(ModelPiece):
    """A product from the catalogue."""

    template_name = "shop/product_card.html"
    id: int

    @classmethod
    def get_queryset(cls, ctx):
        return Product.objects.browsable().base_queryset()


def search_products(query: str) -> list[dict]:
    """Find products whose title has every word of the query."""
    products = Product.objects.browsable()
    for word in query.split():
        products = products.filter(title__icontains=word)
    return products.values("id", "title")[:8]


@tool(confirm="Add this to your basket?", refresh=True)
def add_to_basket(ctx: AgentContext, product_id: int, quantity: int = 1) -> dict:
    """Add a product to the visitor's basket."""
    basket, product = ctx.request.basket, Product.objects.browsable().get(id=product_id)
    form = AddToBasketForm(basket, product, data={"quantity": quantity})
    if not form.is_valid():
        raise ToolError(form.errors.as_text())
    basket.add_product(form.product, quantity, form.cleaned_options())
    return {"items_in_basket": basket.num_items}


def get_basket(ctx: AgentContext) -> dict:
    """Return the contents of the visitor's basket, and its total after offers."""
    basket = ctx.request.basket
    lines = [{"title": line.description, "quantity": line.quantity} for line in basket.all_lines()]
    total = basket.total_incl_tax if basket.is_tax_known else basket.total_excl_tax
    return {"lines": lines, "total": total, "currency": basket.currency}


@tool(login_required=True)
def get_order_status(ctx: AgentContext, number: str) -> dict:
    """Return the status of one of the customer's orders."""
    return ctx.user.orders.values("status", "date_placed").get(number=number.lstrip("#"))


shop_tools = [search_products, add_to_basket, get_basket, get_order_status]
