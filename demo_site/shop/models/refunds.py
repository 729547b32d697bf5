from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from demo_site.shop.models.orders import Order


class Refund(models.Model):
    order = models.OneToOneField(Order, models.CASCADE, verbose_name=_("order"))
    amount = models.DecimalField(_("amount"), max_digits=8, decimal_places=2)
    created_at = models.DateTimeField(_("time"), default=timezone.now)

    class Meta:
        verbose_name = _("refund")
        verbose_name_plural = _("refunds")
        permissions = [("approve_refund", "Can approve refunds")]

    def __str__(self) -> str:
        return f"RF-{self.pk}"
