"""A shopper's cart, stored in the database so that tools can access it without a request."""

from datetime import timedelta
from decimal import Decimal
from functools import cached_property

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from demo_site.shop.models import CartLine, Order, Product
from demo_site.shop.money import format_dollars
from demo_site.shop.shopper import Shopper

MAX_QUANTITY = 20
FREE_SHIPPING_THRESHOLD = Decimal(50)
SHIPPING_FEE = Decimal(5)
DELIVERY_TIME = timedelta(days=5)


class Cart:
    def __init__(self, shopper: Shopper) -> None:
        self.shopper = shopper
        self.queryset = CartLine.objects.filter(shopper.owner_filter)

    @cached_property
    def lines(self) -> list[CartLine]:
        return list(self.queryset.select_related("product"))

    @property
    def item_count(self) -> int:
        return sum(line.quantity for line in self.lines)

    @property
    def subtotal(self) -> Decimal:
        return sum((line.total for line in self.lines), Decimal())

    @property
    def shipping(self) -> Decimal:
        return SHIPPING_FEE if 0 < self.subtotal < FREE_SHIPPING_THRESHOLD else Decimal()

    @property
    def total(self) -> Decimal:
        return self.subtotal + self.shipping

    @transaction.atomic
    def add_product(self, product: Product, quantity: int) -> None:
        _require_stock(product)
        line = self._get_or_create_line(product)
        line.quantity += quantity
        if quantity < 1 or line.quantity > MAX_QUANTITY:
            message = _("A cart holds 1 to %(most)d of each product.")
            raise ValidationError(message % {"most": MAX_QUANTITY})
        line.save()

    def set_quantity(self, product: Product, quantity: int) -> None:
        if quantity:
            self.queryset.filter(product=product).update(quantity=quantity)
        else:
            self.queryset.filter(product=product).delete()

    @transaction.atomic
    def merge_guest(self, guest: Shopper) -> None:
        """Transfer the cart lines and orders of `guest` to this cart's shopper."""
        guest_cart = Cart(guest)
        for guest_line in guest_cart.lines:
            line = self._get_or_create_line(guest_line.product)
            line.quantity = min(line.quantity + guest_line.quantity, MAX_QUANTITY)
            line.save()
        guest_cart.queryset.delete()
        Order.objects.owned_by(guest).update(**self.shopper.owner_fields)

    @transaction.atomic
    def check_out(self, order: Order, shown_total: Decimal | None) -> None:
        """Save `order`, which has its address set, with this cart's lines. Empty the cart."""
        if not self.lines:
            raise ValidationError(_("Your cart is empty."))
        if shown_total != self.total:
            message = _("Your total is now %(total)s. Check your cart, then place the order again.")
            raise ValidationError(message % {"total": format_dollars(self.total)})
        order.customer, order.visitor = self.shopper.customer, self.shopper.visitor
        order.shipping = self.shipping
        order.expected_on = timezone.localdate() + DELIVERY_TIME
        order.save()
        for line in self.lines:
            product = line.product
            _require_stock(product)
            order.lines.create(product=product, quantity=line.quantity, price=product.price)
        order.events.create(status=order.status)
        self.queryset.filter(pk__in=[line.pk for line in self.lines]).delete()

    def _get_or_create_line(self, product: Product) -> CartLine:
        if not self.shopper:
            raise ValidationError(_("Only a visitor to the shop has a cart."))
        return CartLine.objects.get_or_create(product=product, **self.shopper.owner_fields)[0]


def _require_stock(product: Product) -> None:
    if not product.in_stock:
        raise ValidationError(_("%(product)s is out of stock.") % {"product": product})
