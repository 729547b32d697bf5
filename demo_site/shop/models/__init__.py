from demo_site.shop.models.catalog import Article, Category, Product
from demo_site.shop.models.orders import CartLine, Order, OrderEvent, OrderLine, ReturnRequest
from demo_site.shop.models.refunds import Refund

__all__ = [
    "Article",
    "CartLine",
    "Category",
    "Order",
    "OrderEvent",
    "OrderLine",
    "Product",
    "Refund",
    "ReturnRequest",
]
