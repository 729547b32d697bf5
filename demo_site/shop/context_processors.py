from typing import Any

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from demo_site.shop.cart import Cart
from demo_site.shop.shopper import Shopper


def get_cart_context(request: HttpRequest) -> dict[str, Any]:
    return {"cart": SimpleLazyObject(lambda: Cart(Shopper.from_request(request)))}
