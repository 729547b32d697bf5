from django import forms
from django.db import models

from dddk_django import present_form
from dddk_django.testing import Conversation
from tests.site.models import Product


class ExchangeForm(forms.Form):
    reason = models.IntegerField(choices=[(1, "Damaged"), (2, "Too small")]).formfield()
    size = forms.ChoiceField(choices=[("s", "S"), ("l", "L")])
    product = forms.ModelChoiceField(Product.objects.order_by("sku"))


def test_model_is_given_the_choices_of_a_form(agent_factory, model, products):
    conversation = Conversation(agent_factory(present_form(ExchangeForm)))
    model.will_call("exchange_form").will_say("No problem.")
    conversation.say("Exchange it")
    conversation.dismiss()
    assert model.requests[0].tools[0].parameters["properties"] == {
        "reason": {"type": "string", "enum": ["1", "2"], "description": "1: Damaged; 2: Too small"},
        "size": {"type": "string", "enum": ["s", "l"]},
        "product": {"type": "string", "description": "The name of one of the form's choices."},
    }
    note = model.requests[-1].messages[-1].metadata
    assert all(str(product) in note for product in products) and "Damaged" not in note
