"""Models owned by a shopper: cart lines, orders and return requests."""

from decimal import Decimal
from typing import Self

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from demo_site.shop.models.catalog import Product
from demo_site.shop.shopper import Shopper


class Owned(models.Model):
    customer = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, verbose_name=_("customer")
    )
    visitor = models.CharField(max_length=32, blank=True, editable=False, db_index=True)

    class Meta:
        abstract = True


class CartLine(Owned):
    product = models.ForeignKey(Product, models.CASCADE, verbose_name=_("product"))
    quantity = models.PositiveSmallIntegerField(_("quantity"), default=0)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.quantity} × {self.product}"

    @property
    def total(self) -> Decimal:
        return self.quantity * self.product.price


class Status(models.TextChoices):
    PLACED = "placed", _("Placed")
    PACKED = "packed", _("Packed")
    SHIPPED = "shipped", _("Shipped")
    DELIVERED = "delivered", _("Delivered")
    CANCELLED = "cancelled", _("Cancelled")


class OrderQuerySet(models.QuerySet["Order"]):
    def owned_by(self, shopper: Shopper) -> Self:
        return self.filter(shopper.owner_filter)

    def trackable_by(self, shopper: Shopper) -> Self:
        """Return the orders of `shopper` and the public samples."""
        return self.filter(shopper.owner_filter | models.Q(public_sample=True))

    def unshipped(self) -> Self:
        return self.filter(status__in=[Status.PLACED, Status.PACKED])


class Order(Owned):
    number = models.BigAutoField(_("number"), primary_key=True)
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.PLACED)
    public_sample = models.BooleanField(
        _("public sample"), default=False, help_text=_("Anybody may track it. For the demo only.")
    )
    placed_at = models.DateTimeField(_("placed"), default=timezone.now)
    expected_on = models.DateField(_("expected delivery"), null=True, blank=True)
    shipping = models.DecimalField(_("shipping"), max_digits=6, decimal_places=2, default=0)
    name = models.CharField(_("full name"), max_length=100)
    email = models.EmailField(_("email"))
    address = models.CharField(_("street address"), max_length=200)
    city = models.CharField(_("city"), max_length=100)
    postcode = models.CharField(_("postal code"), max_length=20)
    gift_wrap = models.BooleanField(_("wrap it as a gift"), default=False)
    note = models.TextField(_("delivery note"), max_length=500, blank=True)

    objects = OrderQuerySet.as_manager()

    class Meta:
        ordering = ["-placed_at"]
        verbose_name = _("order")
        verbose_name_plural = _("orders")

    def __str__(self) -> str:
        return f"#{self.number}"

    def get_absolute_url(self) -> str:
        return reverse("shop:order", args=[self.number])

    @property
    def total(self) -> Decimal:
        return sum((line.total for line in self.lines.all()), self.shipping)

    def cancel(self) -> None:
        self.status, self.expected_on = Status.CANCELLED, None
        self.save(update_fields=["status", "expected_on"])
        self.events.create(status=self.status)


class OrderLineQuerySet(models.QuerySet["OrderLine"]):
    def returnable(self) -> Self:
        return self.filter(order__status=Status.DELIVERED, returnrequest=None)


class OrderLine(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    product = models.ForeignKey(Product, models.PROTECT, verbose_name=_("product"))
    quantity = models.PositiveSmallIntegerField(_("quantity"), default=1)
    price = models.DecimalField(_("price"), max_digits=8, decimal_places=2)

    objects = OrderLineQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        verbose_name = _("item")
        verbose_name_plural = _("items")

    def __str__(self) -> str:
        return f"{self.product} ({self.order})"

    @property
    def total(self) -> Decimal:
        return self.quantity * self.price


class OrderEvent(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="events")
    status = models.CharField(_("status"), max_length=10, choices=Status)
    detail = models.CharField(_("detail"), max_length=200, blank=True)
    at = models.DateTimeField(_("time"), default=timezone.now)

    class Meta:
        ordering = ["at", "pk"]
        verbose_name = _("tracking event")
        verbose_name_plural = _("tracking events")

    def __str__(self) -> str:
        return self.get_status_display()


class ReturnRequest(models.Model):
    class Reason(models.TextChoices):
        DAMAGED = "damaged", _("It arrived damaged")
        WRONG = "wrong", _("It is not what I ordered")
        UNWANTED = "unwanted", _("I changed my mind")
        OTHER = "other", _("Something else")

    item = models.OneToOneField(OrderLine, models.CASCADE, verbose_name=_("item"))
    reason = models.CharField(_("reason"), max_length=10, choices=Reason)
    details = models.TextField(_("details"), max_length=500, blank=True)
    photo = models.ImageField(_("photo"), upload_to="returns", blank=True)
    created_at = models.DateTimeField(_("requested"), default=timezone.now)

    class Meta:
        verbose_name = _("return")
        verbose_name_plural = _("returns")

    def __str__(self) -> str:
        return f"R-{self.pk}"
