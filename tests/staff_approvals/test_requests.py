"""How a request is created, and how the conversation continues around it."""

from decimal import Decimal
from io import BytesIO

import pytest
from django import forms
from django.core.exceptions import ImproperlyConfigured
from django.core.files.base import ContentFile
from PIL import Image

from dddk_django import AgentSession, DddkError, InvalidAnswer, WebAgent, present_form, tool
from dddk_django.models import StaffApproval, Turn
from dddk_django.pieces import Text
from dddk_django.runs import staff_requests
from dddk_django.runs.history.steps import AWAITING_STAFF
from dddk_django.testing import Conversation
from tests.site.models import Product
from tests.staff_approvals.conftest import PERMISSION, capture_wait

pytestmark = pytest.mark.database


class RefundForm(forms.Form):
    product = forms.ModelChoiceField(Product.objects.all())
    amount = forms.DecimalField()


def test_request_from_python_stores_one_session(
    request_refund, approver, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        (wait := request_refund()).decline(approver)
    assert AgentSession.objects.get().pk == wait.session_id


@pytest.mark.parametrize("value", [True, "", ["shop.refund"], lambda missing: PERMISSION])
def test_invalid_option_is_rejected(build_refund_tool, value):
    with pytest.raises(ImproperlyConfigured, match="staff_approval"):
        build_refund_tool(staff_approval=value)


@pytest.mark.parametrize("is_async", [False, True])
def test_only_false_waives_the_approval(agent_factory, model, build_refund_tool, refunds, is_async):
    def get_permission(amount):
        return {1: False, 2: None, 3: True}.get(amount, PERMISSION)

    async def get_permission_async(amount):
        return get_permission(amount)

    option = get_permission_async if is_async else get_permission
    chat = Conversation(agent_factory(build_refund_tool(staff_approval=option)))
    for amount in (1, 2, 3):
        model.will_call("refund_order", number="1", amount=amount).will_say("Done.")
        assert chat.say("Refund").text == "Done."
    model.will_call("refund_order", number="1", amount=4)
    assert chat.say("Refund").wait.type == "staff_approval"
    assert [amount for *_, amount in refunds] == [1]


def test_several_requests_wait_and_a_repeated_one_is_merged(
    agent_factory, model, build_refund_tool, refunds, customer, approver
):
    agent = agent_factory(build_refund_tool(read_only=True))
    chat = Conversation(agent, customer)
    calls = [("refund_order", {"number": number, "amount": "20"}) for number in "121"]
    model.will_reply("", *calls).will_say("It is with our team.")
    first_wait = chat.say("Refund both").wait
    assert chat.say("approve").text == "It is with our team."
    assert model.results == [AWAITING_STAFF] * 3
    model.will_call("refund_order", amount="20.00", number="1")
    assert Conversation(agent, customer).say("Refund the first").wait == first_wait
    waits = [row.load_wait() for row in StaffApproval.objects.order_by("-pk")]
    for wait in waits:
        wait.approve(approver)
    assert [number for _, number, _ in refunds] == ["2", "1"]
    model.will_call("refund_order", number="1", amount="20")
    assert chat.say("Again").wait not in [None, *waits]


def test_open_requests_of_one_owner_are_limited(request_refund, monkeypatch, model):
    monkeypatch.setattr(staff_requests, "MAX_OPEN_REQUESTS", 1)
    request_refund("1")
    with pytest.raises(DddkError, match="no queued reply"):
        request_refund("2")
    assert "already waiting" in model.results[0]


def test_unstored_run_stores_no_request(agent_factory, model, build_refund_tool):
    model.will_call("refund_order", number="1")
    with pytest.raises(DddkError, match="store=False"):
        agent_factory(build_refund_tool()).ask("Refund", store=False)
    assert not StaffApproval.objects.exists()


def test_visitor_confirms_before_staff_are_asked(
    agent_factory, model, build_refund_tool, refunds, approver
):
    chat = Conversation(agent_factory(build_refund_tool(confirm=True)))
    model.will_call("refund_order", number="1")
    confirmation = chat.say("Refund").wait
    with pytest.raises(DddkError, match="type 'approval'"):
        confirmation.approve(approver)
    assert not StaffApproval.objects.exists()
    wait = chat.approve().wait
    assert (wait.type, refunds) == ("staff_approval", [])
    wait.approve(approver)
    assert refunds == [("AnonymousUser", "1", Decimal(5))]


def test_form_is_validated_again_before_its_handler_runs(agent_factory, model, products, approver):
    submitted = []
    form_tool = present_form(
        RefundForm,
        lambda ctx, form: submitted.append(form.cleaned_data),
        staff_approval=lambda product, amount: amount > product.price and PERMISSION,
    )
    chat, waits = Conversation(agent_factory(form_tool)), []
    for product in products[:2]:
        model.will_call("refund_form")
        assert chat.say("Refund").wait.type == "form"
        waits.append(chat.submit(product=product, amount="200").wait)
    assert (waits[0].arguments, submitted) == ({"product": products[0].pk, "amount": "200"}, [])
    products[1].delete()
    with pytest.raises(InvalidAnswer, match="no longer accepts"):
        waits[1].approve(approver)
    waits[0].approve(approver)
    assert submitted == [{"product": products[0], "amount": Decimal(200)}]
    assert "200" not in model.requests[-1].messages[-1].text


def test_form_handler_gets_the_uploaded_file(agent_factory, model, approver):
    class ClaimForm(forms.Form):
        photo = forms.ImageField()

    def get_photo_size(ctx, form):
        return form.cleaned_data["photo"].image.size

    Image.new("RGB", (3, 2)).save(content := BytesIO(), "PNG")
    model.will_call("claim_form")
    form_tool = present_form(ClaimForm, get_photo_size, staff_approval=PERMISSION)
    (chat := Conversation(agent_factory(form_tool))).say("It is broken")
    wait = chat.submit(photo=ContentFile(content.getvalue(), "mug.png")).wait
    wait.approve(approver)
    assert (wait.arguments, StaffApproval.objects.get().outcome) == ({"photo": "mug.png"}, "[3,2]")


def test_async_tool_shows_its_piece_and_refreshes_the_page(agent_factory, model, approver):
    async def issue_voucher():
        return Text(text="Voucher V-1")

    model.will_call("issue_voucher")
    agent = agent_factory(tool(issue_voucher, staff_approval=PERMISSION, refresh=True))
    capture_wait(agent.ask, "Voucher").approve(approver)
    assert "Voucher V-1" in Turn.objects.get(kind="surface").data["html"]
    assert Turn.objects.get(data__code="approval_succeeded").data["effect"]["module"] == "refresh"


def test_delegate_stops_at_the_request(agent_factory, model, build_refund_tool, refunds, approver):
    delegate = WebAgent(tools=[build_refund_tool()])
    chat = Conversation(agent_factory(delegate.as_tool()))
    model.will_call("operate_site", task="Refund")
    model.will_reply("", ("refund_order", {"number": "1"}), ("refund_order", {"number": "2"}))
    chat.say("Refund").wait.approve(approver)
    assert model.results == [AWAITING_STAFF]
    assert ([number for _, number, _ in refunds], StaffApproval.objects.count()) == (["1"], 1)


def test_requests_stay_append_only_when_staff_decide_during_a_run(
    agent_factory, model, build_refund_tool, approver
):
    def look_up_order():
        waits[0].decline(approver, "Too late")

    session = AgentSession.objects.named("a")
    tools = build_refund_tool(), look_up_order, tool(lambda: "", name="cancel", confirm=True)
    agent, waits = agent_factory(*tools, session=session), []
    for number in "123":
        model.will_call("refund_order", number=number)
        waits.append(capture_wait(agent.ask, "Refund"))
    model.will_call("look_up_order").will_call("cancel").will_say("Cancelled.")
    confirmation = capture_wait(agent.ask, "Look it up and cancel it")
    waits[1].approve(approver)
    assert agent.resume(confirmation, True) == "Cancelled."
    model.will_say("Two were paid.").will_say("Bye.")
    assert waits[2].approve(approver) == "Two were paid."
    agent.ask("Thanks")
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later.messages[: len(earlier.messages)] == earlier.messages
    notes = model.requests[-2].messages[-1].text
    assert (notes.count("it has now run"), notes.count("Too late")) == (2, 1)
    assert model.requests[-1].allows_calls
