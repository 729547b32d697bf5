import pytest
from django.contrib.auth.models import Permission
from django.urls import reverse

from dddk_django import AgentSession, tool
from dddk_django.evaluation.masking import Masker
from dddk_django.testing import Conversation
from tests.site import agents


def get_download(client, session):
    return client.get(reverse("admin:dddk_django_transcript_test_case", args=[session.pk]))


def get_other_sites(request):
    return ["other.example"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Mail a.b+c@x.co.uk or A.B+C@x.co.uk.",
            "Mail person1@example.com or person1@example.com.",
        ),
        ("Call +1 (415) 555-2671 or 4155552671.", "Call +12025550001 or +12025550001."),
        ("Tel. 030/1234567", "Tel. +12025550001"),
        ("Card 4111 1111 1111 1111, yes", "Card 4000000000000001, yes"),
        ("IBAN DE89 3704 0044 0532 0130 00", "IBAN 4000000000000001"),
        ("I'm Zoë O'Neil. zoë here", "I'm Name1 Name2. Name1 here"),
        ("my name is jo bloggs and hi", "my name is Name1 and hi"),
        ("To 22b Baker St, London NW1 6XE", "To 1 Example Street, City1 00001"),
        ("Hauptstraße 5, 10115 Berlin", "1 Example Street, 00001 City1"),
        ("我叫王小明，電話0912345678", "我叫Name1，電話+12025550001"),
        ("Order #1234567890 of 2027-01-02 cost 12345.60, and order 1234567 cost $1,200.", None),
    ],
)
def test_details_in_text_are_masked(text, expected):
    masker = Masker()
    masker.collect_details(text)
    assert masker.mask_value(text) == (expected or text)


def test_saved_case_is_masked_and_passes(
    evaluate, install_agent, model, admin_client, customer, order, products
):
    @tool(read_only=True)
    def find_account(email: str) -> dict:
        contact = {"name": "Ada Quill", "street": "Rosenhof 9", "phone": "0301234567"}
        return {"email": email, "contact": contact, "items": [{"name": "Mug"}]}

    def script_model(email, name):
        options = [{"sku": "g1"}, {"sku": "g2"}]
        surface = {"root": {"kind": "OptionGroup", "label": "Which?", "options": options}}
        model.will_call("unknown").will_call("find_account", email=email)
        model.will_call("present_surface", surface=surface).will_call("cancel_order", id="12345")
        model.will_call("callback_form").will_say(f"Thanks, {name}.")

    customer.first_name = "Ada"
    customer.save()
    chat = Conversation(install_agent(find_account, *agents.support.tools.values()), customer)
    script_model("aq@shop.test", "Ada")
    chat.say("Ada here, order #12345, aq@shop.test, at rosenhof 9")
    chat.pick("g1")
    chat.approve()
    chat.submit(phone="030 1234567", day="2027-01-08")
    response = get_download(admin_client, chat.session)
    assert response["Content-Disposition"].endswith(f'"conversation-{chat.session.pk}.yaml"')
    text = response.text
    for detail in ("ada", "quill", "aq@", "rosenhof", "1234567"):
        assert detail not in text.lower()
    assert (text.count("person1@example.com"), text.count("+12025550001")) == (4, 2)
    assert "name: Mug" in text
    assert "day: '2027-01-08'" in text

    script_model("person1@example.com", "Name2")
    outcome = evaluate(text.replace("day: '2027-01-08'", "day: no longer valid"))
    assert outcome.exit_code == 0, outcome.output + outcome.error
    assert model.results[-2:] == ["Order 12345 is cancelled.", "Booked for 2027-01-08."]
    order.refresh_from_db()
    assert order.cancellations == 1


def test_download_needs_permission_and_site(client, customer, model, override_config):
    model.will_say("Hello.")
    (chat := Conversation(agents.support)).say("Hi")
    customer.is_staff = True
    customer.save()
    client.force_login(customer)
    assert get_download(client, chat.session).status_code == 403
    customer.user_permissions.add(Permission.objects.get(codename="view_agentsession"))
    page = client.get(reverse("admin:dddk_django_agentsession_change", args=[chat.session.pk]))
    assert "Save as a test case" in page.text
    assert get_download(client, chat.session).status_code == 200
    assert get_download(client, AgentSession.objects.create()).status_code == 302
    override_config(ADMIN_SITES=f"{__name__}.get_other_sites")
    assert get_download(client, chat.session).status_code == 404


def test_saved_refund_passes_after_its_rows_changed(
    evaluate, install_agent, model, admin_client, customer
):
    permissions = ["auth.change_user"]

    @tool(staff_approval=lambda: permissions.pop())
    def refund(id: str) -> str:
        raise SystemError("This handler must not run.")

    model.will_call("refund", id="1").will_call("refund", id="1")
    (chat := Conversation(install_agent(refund), customer)).say("Refund order 1")
    content = get_download(admin_client, chat.session).text
    assert "wait: staff_approval" in content
    outcome = evaluate(content)
    assert outcome.exit_code == 0, outcome.output
