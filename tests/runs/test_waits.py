import json
from datetime import timedelta

import pytest
from django import forms
from django.contrib.auth.models import Permission
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from dddk_django import (
    AgentSession,
    InputRequired,
    InvalidAnswer,
    SurfaceError,
    Wait,
    present_form,
    tool,
)
from dddk_django.models import Turn
from dddk_django.pieces import Text
from dddk_django.runs import triggers
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.recovery import expire_overdue_sessions
from dddk_django.runs.waits.base import UserResponse
from dddk_django.testing import Conversation
from tests.site.agents import cancel_order, opening_hours
from tests.site.models import Order, Product

pytestmark = pytest.mark.database
GIFT_SURFACE = {"root": {"kind": "OptionGroup", "options": [{"sku": "g1"}, {"sku": "g2"}]}}
PICKED_RESULT, CANCELLED_RESULT = (
    {"value": "g2", "cancelled": False},
    {"value": None, "cancelled": True},
)


@pytest.fixture
def conversation(agent_factory, model, customer, products):
    model.otherwise = "Noted."
    return Conversation(agent_factory(cancel_order, opening_hours, allow_present=True), customer)


@pytest.mark.parametrize(
    ("respond", "expected_result", "via", "expected_answer"),
    [
        (lambda conversation: conversation.pick("g2"), PICKED_RESULT, "gesture", "g2"),
        (lambda conversation: conversation.say("  burr  GRINDER "), PICKED_RESULT, "text", "g2"),
        (lambda conversation: conversation.say("Ｇ２"), PICKED_RESULT, "text", "g2"),
        (lambda conversation: conversation.dismiss(), CANCELLED_RESULT, "gesture", ""),
        (lambda conversation: conversation.say("Something cheaper?"), CANCELLED_RESULT, "text", ""),
    ],
)
def test_surface_wait_records_each_kind_of_response(
    conversation, model, respond, expected_result, via, expected_answer
):
    model.will_call("present_surface", surface=GIFT_SURFACE)
    assert conversation.say("A gift?").wait.placement == "subtitle"
    assert respond(conversation).text == "Noted."
    assert json.loads(model.results[0]) == expected_result
    (asked_event,), (answered_event,) = (
        conversation.intents("agent_asked"),
        conversation.intents("agent_answered"),
    )
    assert (answered_event.via, answered_event.answer) == (via, expected_answer)
    assert (
        answered_event.payload["options"]
        == asked_event.payload["options"]
        == [
            {"value": "g1", "label": "Pour-over kit"},
            {"value": "g2", "label": "Burr grinder"},
        ]
    )
    is_new_message = model.requests[-1].messages[-1].text == "Something cheaper?"
    assert is_new_message == ((via, expected_answer) == ("text", ""))


def test_surface_tools_require_allow_present_and_present(agent_factory, model):
    model.otherwise = "Hi."
    agent_factory().ask("Hi", present=True)
    agent_factory(allow_present=True).ask("Hi")
    agent_factory(allow_present=True).ask("Hi", present=True)
    tool_names = [[spec.name for spec in request.tools] for request in model.requests]
    assert tool_names == [[], [], ["present_surface", "ask_user_choice"]]


def test_picked_value_must_be_offered_and_still_available(conversation, model):
    model.will_call("present_surface", surface=GIFT_SURFACE)
    wait = conversation.say("A gift?").wait
    Product.objects.filter(sku="g2").update(in_stock=False)
    for value in ("g3", "g2", None):
        with pytest.raises(InvalidAnswer):
            conversation.pick(value)
    assert conversation.agent.resume(Wait.objects.get(pk=wait.pk), "g1") == "Noted."
    with pytest.raises(InvalidAnswer, match="already"):
        conversation.agent.resume(wait, "g1")


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ({"surface": {"root": {"kind": "OptionGroup", "options": [{"sku": "zz"}]}}}, "zz"),
        ({"surface": {"root": {"kind": "Hologram"}}}, "Hologram"),
        ({"surface": GIFT_SURFACE, "placement": "banner"}, "placement"),
        (GIFT_SURFACE, "surface"),
    ],
)
def test_invalid_surface_is_not_shown_and_returns_an_error_to_the_model(
    conversation, model, arguments, expected_error
):
    model.will_call("present_surface", **arguments)
    assert conversation.say("A gift?").text == "Noted."
    assert expected_error in json.loads(model.results[0])["error"]
    assert conversation.intents("agent_asked") == []


def test_waits_of_one_round_open_sequentially(conversation, model, order):
    choice_arguments = {"question": "Why?", "options": ["Too slow", "Too expensive"]}
    model.will_reply(
        "",
        ("ask_user_choice", choice_arguments),
        ("opening_hours", {}),
        ("cancel_order", {"id": "12345"}),
    )
    assert conversation.say("Cancel").wait.question == "Why?"
    assert conversation.pick("Too expensive").wait.arguments == {"id": "12345"}
    assert conversation.approve().text == "Noted."
    assert model.results[1:] == ["9 to 5", "Order 12345 is cancelled."]
    assert [event.answer for event in conversation.intents("agent_answered")] == ["Too expensive"]
    assert [event.answer for event in conversation.intents("confirm_action")] == ["approved"]


def test_answered_waits_do_not_count_toward_max_tool_rounds(conversation, model):
    for _ in range(6):
        model.will_call("ask_user_choice", question="More?", options=["Yes", "No"])
    conversation.say("Quiz me")
    assert [conversation.pick("Yes").text for _ in range(6)] == [""] * 5 + ["Noted."]


@pytest.mark.django_db(transaction=True)
async def test_aask_raises_input_required_and_aresume_continues(
    agent_factory, model, customer, order
):
    agent = agent_factory(cancel_order)
    model.will_call("cancel_order", id="12345").will_say("Done.")
    with pytest.raises(InputRequired) as raised:
        await agent.aask("Cancel", user=customer)
    assert await agent.aresume(raised.value.wait, True) == "Done."
    assert model.results == ["Order 12345 is cancelled."]


def test_last_stream_chunk_contains_the_wait(agent_factory, model, customer):
    model.will_call("cancel_order", id="1")
    *_, last_chunk = agent_factory(cancel_order).stream_ask("Cancel", user=customer)
    assert (last_chunk.done, last_chunk.wait.type, last_chunk.wait.tool) == (
        True,
        "approval",
        "cancel_order",
    )
    assert timedelta(minutes=59) < last_chunk.wait.expires_at - timezone.now() <= timedelta(hours=1)


def expire_approval(conversation):
    AgentSession.objects.update(deadline=timezone.now())
    with pytest.raises(InvalidAnswer, match="expired"):
        conversation.approve()
    assert expire_overdue_sessions() == 1


@pytest.mark.parametrize(
    ("respond", "expected_answer"),
    [
        (Conversation.decline, "declined"),
        (lambda conversation: conversation.pick(False), "declined"),
        (lambda conversation: conversation.say("yes, but not that one"), "declined"),
        (expire_approval, "expired"),
    ],
)
def test_tool_does_not_run_without_approval(conversation, model, order, respond, expected_answer):
    model.will_reply("", ("cancel_order", {"id": "12345"}), ("opening_hours", {}))
    assert "12345" in conversation.say("Cancel").html
    respond(conversation)
    conversation.say("And now?")
    assert Order.objects.get().cancellations == 0
    assert "nothing was done" in model.results[0]
    assert [event.answer for event in conversation.intents("confirm_action")] == [expected_answer]


def test_permission_is_checked_again_on_approval(agent_factory, model, customer):
    @tool(
        permission="site.delete_order", confirm=lambda ctx, reason: f"Purge, {ctx.user}? {reason}"
    )
    def purge_orders(reason: str):
        raise AssertionError

    customer.user_permissions.add(Permission.objects.get(codename="delete_order"))
    model.will_call("purge_orders", reason="<b>").will_say("Sorry.")
    agent = agent_factory(purge_orders)
    with pytest.raises(InputRequired) as raised:
        agent.ask("Purge", user=customer)
    assert "Purge, customer? &lt;b&gt;" in raised.value.wait.typed_data.html
    customer.user_permissions.clear()
    agent.resume(raised.value.wait, True)
    assert "permission" in model.results[0]


def test_approved_tool_is_not_rerun_after_a_crash(conversation, model, order, customer):
    model.will_call("cancel_order", id="12345")
    wait = conversation.say("Cancel").wait
    session, caller = AgentSession.objects.get(), Caller(conversation.agent, customer, "en")
    triggers.submit_answer(
        session, triggers.validate_answer(session, caller, wait.number, UserResponse(True))
    )
    AgentSession.objects.update(deadline=timezone.now())
    conversation.say("Did it work?")
    assert "unknown" in model.results[0]
    assert Order.objects.get().cancellations == 0


class ReturnForm(forms.ModelForm):
    """Start a return."""

    original = forms.ModelChoiceField(Order.objects.none())
    refund = forms.DecimalField(initial=5, disabled=True)

    class Meta:
        model = Order
        fields = ["number"]

    def __init__(self, *, user, **kwargs):
        super().__init__(instance=Order(customer=user), **kwargs)
        self.fields["original"].queryset = Order.objects.filter(customer=user)


def test_model_form_is_prefilled_scoped_to_the_user_and_saved(
    agent_factory, model, order, customer, django_user_model
):
    other_users_order = Order.objects.create(
        customer=django_user_model.objects.create(), number="999"
    )
    form_tool = present_form(ReturnForm, form_kwargs=lambda ctx: {"user": ctx.user})
    conversation = Conversation(agent_factory(form_tool), customer)
    model.will_call("return_form", original="12345", refund=500, bogus=[1]).will_say("Done.")
    html = conversation.say("Return it").html
    assert f'value="{order.pk}" selected' in html
    assert "999" not in html and "500" not in html
    with pytest.raises(InvalidAnswer, match="Original: Select a valid choice"):
        conversation.submit(original=other_users_order.pk, number="private")
    conversation.submit(original=order.pk, number="private")
    assert Order.objects.filter(number="private", customer=customer).count() == 1
    (answered_event,) = conversation.intents("agent_answered")
    assert "private" not in f"{model.results} {answered_event.payload} {answered_event.answer}"


def test_present_form_rejects_a_password_field():
    class LoginForm(forms.Form):
        secret = forms.CharField(widget=forms.PasswordInput)

    with pytest.raises(ImproperlyConfigured, match=r"LoginForm\.secret"):
        present_form(LoginForm)


def test_input_values_reach_the_model_but_not_the_intent_event(agent_factory, model):
    conversation = Conversation(agent_factory(allow_present=True, pieces=["TextField"]))
    root = {"kind": "TextField", "label": "Name", "bind": "name"}
    model.will_call("present_surface", surface={"root": root}).will_say("Thanks.")
    conversation.say("Hi")
    conversation.submit(name="Private")
    assert json.loads(model.results[0])["data"] == {"name": "Private"}
    assert "Private" not in str(vars(conversation.intents("agent_answered")[0]))


def test_tool_can_return_a_piece_without_a_wait(agent_factory, model):
    def track_order():
        return Text(text="Out for delivery")

    model.will_call("track_order").will_say("There it is.")
    assert agent_factory(track_order).ask("Where?") == "There it is."
    assert "Out for delivery" in Turn.objects.get(kind="surface").typed_data.html
    assert "Out for delivery" in model.results[0]


def test_host_surface_closes_the_previous_one_in_its_placement(conversation):
    for _ in range(2):
        latest_turn = conversation.session.present(GIFT_SURFACE, placement="dock")
    assert AgentSession.objects.get().pinned == {"dock": latest_turn.number}
    assert [event.payload["ended"] for event in conversation.intents("agent_answered")] == [
        "closed"
    ]
    with pytest.raises(SurfaceError, match="nowhere"):
        conversation.session.present(GIFT_SURFACE, placement="nowhere")


def test_approval_is_bound_to_its_tool_and_a_text_reply_does_not_approve(
    agent_factory, model, customer
):
    @tool(name="cancel_order", confirm=True)
    def cancel_other_order(id: str):
        raise AssertionError

    conversation = Conversation(agent_factory(cancel_order), customer)
    model.will_call("cancel_order", id="12345").will_say("Up to you.")
    wait = conversation.say("Cancel").wait
    with pytest.raises(InvalidAnswer):
        agent_factory(cancel_other_order).resume(wait, True)
    conversation.say("Approve?")
    assert "instead of pressing Approve" in model.results[0]


def test_password_field_added_in_init_is_never_shown(agent_factory, model):
    class DynamicForm(forms.Form):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.fields["secret"] = forms.CharField(widget=forms.PasswordInput)

    model.will_call("dynamic_form").will_say("Sorry.")
    assert Conversation(agent_factory(present_form(DynamicForm))).say("Go").wait is None


def test_returned_list_of_pieces_is_one_surface(agent_factory, model):
    model.will_call("get_pieces").will_say("There.")
    agent_factory(tool(lambda: [Text(text="One"), Text(text="Two")], name="get_pieces")).ask("Go")
    assert "Two" in Turn.objects.get(kind="surface").typed_data.html
