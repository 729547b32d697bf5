from django import forms
from django.db.models import F

from dddk_django import AgentContext, TaskAgent, present_form, tool
from tests.site.models import Order


@tool(login_required=True)
def lookup_order(ctx: AgentContext, id: str) -> dict:
    """Order status by id."""
    return Order.objects.filter(customer=ctx.user).values("status").get(number=id)


@tool(login_required=True, confirm=True)
def cancel_order(ctx: AgentContext, id: str) -> str:
    """Cancel an order."""
    orders = Order.objects.filter(customer=ctx.user, number=id)
    orders.update(status="cancelled", cancellations=F("cancellations") + 1)
    return f"Order {id} is cancelled."


@tool(label="Checking our hours")
def opening_hours() -> str:
    """When the shop is open."""
    return "9 to 5"


class CallbackForm(forms.Form):
    """Ask us to call you back."""

    phone = forms.CharField()
    day = forms.DateField(localize=True)

    def clean_day(self):
        if self.cleaned_data["day"].weekday() == 6:
            raise forms.ValidationError("We are closed on Sundays.")
        return self.cleaned_data["day"]


def book_callback(ctx, form):
    return f"Booked for {form.cleaned_data['day']}."


support = TaskAgent(
    system_prompt="Help the shop's customers.",
    tools=[lookup_order, cancel_order, opening_hours, present_form(CallbackForm, book_callback)],
    allow_present=True,
)
