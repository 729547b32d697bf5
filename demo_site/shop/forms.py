# ModelForm is generic only in Django's type stubs.
# mypy: disable-error-code="type-arg"
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from dddk_django import InlineAgentTextarea
from demo_site.shop.cart import MAX_QUANTITY
from demo_site.shop.models import Order, OrderLine, ReturnRequest


class AddToCartForm(forms.Form):
    quantity = forms.IntegerField(
        label=_("Quantity"), label_suffix="", min_value=1, max_value=MAX_QUANTITY, initial=1
    )


class CartQuantityForm(forms.Form):
    quantity = forms.IntegerField(min_value=0, max_value=MAX_QUANTITY)


class CheckoutForm(forms.ModelForm):
    # checkout.html renders this beside the total, so that a refresh updates both.
    shown_total = forms.DecimalField(widget=forms.HiddenInput, required=False)

    class Meta:
        model = Order
        fields = ["name", "email", "address", "city", "postcode", "note", "gift_wrap"]
        widgets = {
            "name": forms.TextInput({"autocomplete": "name"}),
            "email": forms.EmailInput({"autocomplete": "email"}),
            "address": forms.TextInput({"autocomplete": "street-address"}),
            "city": forms.TextInput({"autocomplete": "address-level2"}),
            "postcode": forms.TextInput({"autocomplete": "postal-code"}),
            "note": InlineAgentTextarea({"rows": 2}, agent="note_editor"),
        }


class ReturnForm(forms.ModelForm):
    """Return an item from a delivered order."""

    class Meta:
        model = ReturnRequest
        fields = ["item", "reason", "details", "photo"]
        widgets = {"details": forms.Textarea({"rows": 2})}

    def __init__(self, *args: Any, customer: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        items = OrderLine.objects.returnable().filter(order__customer=customer)
        self.fields["item"].queryset = items.select_related("order", "product")  # type: ignore[attr-defined]

    def clean(self) -> None:
        super().clean()
        reasons_requiring_details = {ReturnRequest.Reason.DAMAGED, ReturnRequest.Reason.OTHER}
        data = self.cleaned_data
        if data.get("reason") in reasons_requiring_details and not data.get("details"):
            self.add_error("details", _("Please tell us what is wrong with it."))
