from dddk_django import ModelPiece
from tests.site.models import Product


class ProductCard(ModelPiece):
    """A product from the catalog."""

    template_name = "site/product_card.html"
    sku: str

    @classmethod
    def get_queryset(cls, ctx):
        return Product.objects.filter(in_stock=True)
