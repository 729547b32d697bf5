from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from demo_site.shop.models import Order
from demo_site.shop.shopper import Shopper


def list_orders(request: HttpRequest) -> HttpResponse:
    orders = Order.objects.trackable_by(Shopper.from_request(request))
    return render(
        request, "shop/orders.html", {"orders": orders.prefetch_related("lines__product")}
    )


def show_order(request: HttpRequest, number: int) -> HttpResponse:
    shopper = Shopper.from_request(request)
    orders = Order.objects.trackable_by(shopper).prefetch_related("lines__product")
    context = {
        "order": get_object_or_404(orders, number=number),
        "is_owner": Order.objects.owned_by(shopper).filter(number=number).exists(),
    }
    return render(request, "shop/order.html", context)
