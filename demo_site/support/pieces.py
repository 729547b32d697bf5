from django.db.models import QuerySet

from dddk_django import AgentContext, ModelPiece
from demo_site.shop.models import Product


class ProductCard(ModelPiece):
    """A product from the catalog. Its title, price and picture are filled in for you."""

    template_name = "shop/product_card.html"
    sku: str

    @classmethod
    def get_queryset(cls, ctx: AgentContext) -> QuerySet[Product]:
        return Product.objects.filter(in_stock=True)
