"""Forms: relation fields, handler failures, deferral and long choice lists."""

import asyncio
import json

import pytest
from django import forms
from django.contrib.auth.models import Group, User
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from dddk_django import AgentSession, InvalidAnswer, Wait, present_form
from dddk_django.models import Turn
from dddk_django.pieces.choice_search import render_matching_choices
from dddk_django.runs import triggers
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.recovery import expire_overdue_sessions
from dddk_django.runs.session_control import close_session
from dddk_django.runs.waits.base import UserResponse
from dddk_django.support.takeover import hand_back_session, take_over_session
from dddk_django.testing import Conversation
from tests.site.agents import CallbackForm, support
from tests.site.models import Order, Product

pytestmark = pytest.mark.database
CALLBACK_VALUES = {"phone": "555 0100", "day": "2027-01-04"}


@pytest.fixture
def show_form(agent_factory, model, customer):
    def start_conversation(form_class, handler=None, prefill=frozendict(), **options):
        form_tool = present_form(form_class, handler, name="form", **options)
        model.otherwise = "Noted."
        model.will_call("form", **prefill)
        conversation = Conversation(agent_factory(form_tool), customer)
        conversation.say("Show the form")
        return conversation

    return start_conversation


def build_order_form(configure_field):
    class OrderForm(forms.ModelForm):
        class Meta:
            model = Order
            fields = ["customer", "number"]

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            configure_field(self.fields["customer"])

    return OrderForm


def get_step_labels():
    return [turn.typed_data.label for turn in Turn.objects.filter(kind="tool").order_by("number")]


@pytest.mark.parametrize(
    ("model_class", "name", "widgets"),
    [
        (Order, "customer", {}),
        (Order, "customer", {"customer": forms.HiddenInput}),
        (User, "groups", {}),
    ],
)
def test_generated_relation_field_is_rejected_at_definition(model_class, name, widgets):
    form_class = forms.modelform_factory(model_class, fields=[name], widgets=widgets)
    with pytest.raises(ImproperlyConfigured, match=rf"Form\.{name} "):
        present_form(form_class)


@pytest.mark.parametrize("attributes", [{"label": "Owner"}, {"choices": [("", "None")]}])
def test_form_is_not_shown_if_its_constructor_keeps_the_queryset(show_form, caplog, attributes):
    form_class = build_order_form(
        lambda field: [setattr(field, *item) for item in attributes.items()]
    )
    assert show_form(form_class).last.wait is None
    assert "OrderForm.customer" in caplog.text


def test_queryset_assigned_in_the_constructor_may_have_every_row(show_form, customer):
    form_class = build_order_form(lambda field: setattr(field, "queryset", User.objects.all()))
    show_form(form_class).submit(customer=customer.pk, number="1")
    assert Order.objects.get().customer == customer
    assert get_step_labels() == ["Submitted"]


def test_declared_queryset_exposes_rows(show_form):
    class GroupsForm(forms.ModelForm):
        groups = forms.ModelMultipleChoiceField(Group.objects.all())

        class Meta:
            model = User
            fields = ["groups"]

    Group.objects.create(name="Baristas")
    assert "Baristas" in show_form(GroupsForm).last.html


def test_limit_choices_to_does_not_expose_rows(show_form, monkeypatch, caplog):
    User.objects.create(username="employee", is_staff=True)
    relation = Order._meta.get_field("customer").remote_field
    monkeypatch.setattr(relation, "limit_choices_to", {"is_staff": True})
    with pytest.raises(ImproperlyConfigured, match="limit_choices_to is not sufficient"):
        present_form(forms.modelform_factory(Order, fields=["customer"]))
    assert show_form(build_order_form(lambda field: None)).last.wait is None
    assert "OrderForm.customer" in caplog.text
    form_class = build_order_form(lambda field: setattr(field, "queryset", field.queryset))
    html = show_form(form_class).last.html
    assert ">employee<" in html and ">customer<" not in html


def test_disabled_relation_field_lists_only_its_value(show_form, customer):
    User.objects.create(username="other@example.com")
    conversation = show_form(
        build_order_form(lambda field: setattr(field, "disabled", True)),
        form_kwargs=lambda ctx: {"instance": Order(customer=ctx.user)},
    )
    assert "other@example.com" not in conversation.last.html
    conversation.submit(number="1")
    assert Order.objects.get().customer == customer


def test_failed_save_reopens_the_form_with_its_values(show_form):
    conversation = show_form(forms.modelform_factory(Order, fields=["number"]))
    conversation.submit(number="A-17")
    html = Wait.objects.latest("number").typed_data.html
    assert "did not go through" in html and 'value="A-17"' in html
    assert get_step_labels() == [None]
    assert Turn.objects.get(kind="answer").text == "Number: A-17"


def test_thread_shows_the_entered_values_and_not_the_cleaned_ones(show_form):
    class CouponForm(forms.Form):
        code = forms.CharField()
        size = forms.TypedChoiceField(choices=[(1, "Small")], coerce=int)
        gift = forms.BooleanField(required=False)

        def clean_code(self):
            return "internal record"

    show_form(CouponForm).submit(code="SPRING", size=1, gift=True)
    assert Turn.objects.get(kind="answer").text == "Code: SPRING\nSize: Small\nGift: Yes"


async def test_timed_out_handler_is_shown_as_a_failure(
    visitor, model, override_config, monkeypatch
):
    async def wait_forever(ctx, form):
        await asyncio.Event().wait()

    override_config(LIMITS={"TOOL_SECONDS": 1})
    monkeypatch.setattr(support.tools["callback_form"], "form_handler", wait_forever)
    model.will_call("callback_form").will_say("Sorry.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Call me")
        await tab.wait_for_reply("Phone")
        fields = {name: [value] for name, value in CALLBACK_VALUES.items()}
        await tab.send_answer((await Wait.objects.aget()).number, fields=fields)
        await tab.wait_for_reply("Sorry.")
    assert "could not confirm" in tab.html and "Submitted" not in tab.html


def test_interrupted_handler_reopens_the_form_for_a_retry(show_form, customer):
    calls = []
    conversation = show_form(CallbackForm, lambda ctx, form: calls.append(form))
    session, caller = AgentSession.objects.get(), Caller(conversation.agent, customer, "en")
    number, response = conversation.last.wait.number, UserResponse(data=CALLBACK_VALUES)
    triggers.submit_answer(session, triggers.validate_answer(session, caller, number, response))
    AgentSession.objects.update(deadline=timezone.now())
    expire_overdue_sessions()
    wait = Wait.objects.latest("number")
    assert "could not confirm" in wait.typed_data.html
    assert conversation.agent.resume(wait, data=CALLBACK_VALUES) == "Noted."
    assert len(calls) == 1


def test_deferred_form_runs_its_handler_once(show_form, model):
    calls = []
    conversation = show_form(CallbackForm, lambda ctx, form: calls.append(ctx.call_id) or "Booked.")
    wait = conversation.last.wait
    conversation.say("Are you open on Sunday?")
    assert conversation.intents("agent_answered") == []
    assert conversation.agent.resume(wait, data=CALLBACK_VALUES) == "Noted."
    with pytest.raises(InvalidAnswer, match="already"):
        conversation.agent.resume(wait, data=CALLBACK_VALUES)
    assert len(calls) == 1
    assert model.requests[-1].messages[-1].text == "Booked."
    assert "555" not in str(model.requests[-1].messages)
    assert [event.answer for event in conversation.intents("agent_answered")] == ["submitted"]


def test_deferred_form_ends_when_replaced_or_when_the_session_closes(show_form, model):
    conversation = show_form(CallbackForm)
    first_wait = conversation.last.wait
    model.will_call("form")
    conversation.say("Again, please")
    with pytest.raises(InvalidAnswer, match="already"):
        conversation.agent.resume(first_wait, data=CALLBACK_VALUES)
    conversation.say("Never mind")
    close_session(AgentSession.objects.get())
    assert len(conversation.intents("agent_answered")) == 2


@pytest.mark.parametrize("is_closed", [False, True])
def test_takeover_defers_the_form_until_hand_back_or_close(show_form, admin_user, is_closed):
    conversation = show_form(CallbackForm)
    wait = conversation.last.wait
    take_over_session(conversation.session, admin_user)
    with pytest.raises(InvalidAnswer, match="handed you back"):
        conversation.agent.resume(wait, data=CALLBACK_VALUES)
    if is_closed:
        close_session(AgentSession.objects.get())
    else:
        hand_back_session(conversation.session, admin_user)
        assert conversation.agent.resume(wait, data=CALLBACK_VALUES) == "Noted."
    assert Turn.objects.get(kind="answer").typed_data.cancelled == is_closed


@pytest.mark.parametrize(
    ("query", "label"), [("town 1999", "Töwn 1999"), ("tówn", "Town"), ("lodz", "Łódź")]
)
def test_search_ignores_accents(query, label):
    form = forms.Form()
    form.fields["town"] = forms.ChoiceField(choices=[(1, label), (2, "Village")])
    result = render_matching_choices(form["town"], query)
    assert label in result["control"] and result["status"] == "Matches: 1"


def test_surface_with_inputs_is_deferred_too(agent_factory, model):
    conversation = Conversation(agent_factory(allow_present=True, pieces=["TextField"]))
    model.otherwise = "Noted."
    root = {"kind": "TextField", "label": "Name", "bind": "name"}
    model.will_call("present_surface", surface={"root": root})
    wait = conversation.say("Hi").wait
    conversation.say("Why do you ask?")
    conversation.agent.resume(wait, data={"name": "Ada"})
    assert json.dumps({"name": "Ada"}, separators=",:") in model.requests[-1].messages[-1].text


def test_large_model_choice_field_is_bounded_and_prefilled_by_label(show_form):
    class ProductForm(forms.Form):
        product = forms.ModelChoiceField(Product.objects.order_by("pk"))

    Product.objects.bulk_create(Product(sku=n, title=f"Part {n}", price=1) for n in range(2_000))
    product = Product.objects.get(sku="1999")
    conversation = show_form(ProductForm, prefill={"product": "part 1999"})
    assert len(conversation.last.html) < 4_000
    assert f'value="{product.pk}" selected' in conversation.last.html
    with pytest.raises(InvalidAnswer, match="valid choice"):
        conversation.submit(product="not a key")
    conversation.submit(product=product.pk)
    assert Turn.objects.get(kind="answer").text == "Product: Part 1999"


@pytest.mark.parametrize(
    ("field_class", "widget"),
    [
        (forms.ChoiceField, forms.Select),
        (forms.ChoiceField, forms.RadioSelect),
        (forms.MultipleChoiceField, forms.SelectMultiple),
        (forms.MultipleChoiceField, forms.CheckboxSelectMultiple),
    ],
)
def test_search_lists_the_matches_and_the_selection(field_class, widget):
    form = forms.Form()
    choices = [("Towns", [(n, f"Town {n}") for n in range(1_000)])]
    form.fields["town"] = field_class(choices=choices, widget=widget)
    result = render_matching_choices(form["town"], "999 TOWN", ["500"])
    assert result["control"].count("Town ") == 2
    assert "Town 500" in result["control"] and result["status"] == "Matches: 1"
