"""Cart and checkout views. GET requests have no side effects."""

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from demo_site.shop.cart import MAX_QUANTITY, Cart
from demo_site.shop.forms import AddToCartForm, CartQuantityForm, CheckoutForm
from demo_site.shop.models import Product
from demo_site.shop.shopper import Shopper


def show_cart(request: HttpRequest) -> HttpResponse:
    return render(request, "shop/cart.html", {"max_quantity": MAX_QUANTITY})


def add_to_cart(request: HttpRequest) -> HttpResponse:
    product = _get_product(request)
    form = AddToCartForm(request.POST or None, initial=request.GET.dict())
    if form.is_valid():
        shopper = Shopper.from_request(request, create=True)
        try:
            Cart(shopper).add_product(product, form.cleaned_data["quantity"])
        except ValidationError as error:
            form.add_error("quantity", error)
        else:
            messages.success(request, _("%(product)s is in your cart.") % {"product": product})
            return redirect("shop:cart")
    return render(request, "shop/add.html", {"product": product, "form": form})


@require_POST
def update_quantity(request: HttpRequest) -> HttpResponse:
    form = CartQuantityForm(request.POST)
    if form.is_valid():
        quantity = form.cleaned_data["quantity"]
        Cart(Shopper.from_request(request)).set_quantity(_get_product(request), quantity)
        messages.success(request, _("Your cart is updated."))
    else:
        messages.error(request, str(form.errors["quantity"][0]))
    return redirect("shop:cart")


def check_out(request: HttpRequest) -> HttpResponse:
    shopper = Shopper.from_request(request)
    if not Cart(shopper).lines:
        return redirect("shop:cart")
    form = CheckoutForm(request.POST or None, label_suffix="")
    if form.is_valid():
        try:
            Cart(shopper).check_out(form.instance, form.cleaned_data["shown_total"])
        except ValidationError as error:
            form.add_error(None, error)
        else:
            message = _("Thank you. Order %(order)s is placed.") % {"order": form.instance}
            messages.success(request, message)
            return redirect(form.instance)
    return render(request, "shop/checkout.html", {"form": form})


def _get_product(request: HttpRequest) -> Product:
    return get_object_or_404(Product, sku__iexact=request.GET.get("sku", "").strip())
