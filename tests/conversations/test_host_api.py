"""`session.notify`, `session.get_transcript` and `export_user_data`."""

import json
import random

import pytest
from django import forms
from django.apps import apps
from django.contrib.auth.models import AnonymousUser
from django.utils.translation import gettext_lazy

from dddk_django import (
    AgentSession,
    DddkError,
    TaskAgent,
    ToolError,
    Wait,
    escalate_to_human,
    export_user_data,
    present_form,
)
from dddk_django.conversations.plain_text import convert_markdown
from dddk_django.conversations.transcript import mask_private_values
from dddk_django.conversations.user_export import _find_foreign_keys
from dddk_django.models import Case, CaseNote, Turn
from dddk_django.runs.session_control import close_session
from dddk_django.support.takeover import send_staff_reply
from dddk_django.testing import Conversation
from dddk_django.widget.conversation_list import render_transcript_file

pytestmark = pytest.mark.django_db


class PaymentForm(forms.Form):
    name = forms.CharField()
    card_number = forms.CharField()
    token = forms.CharField(widget=forms.HiddenInput, initial="SECRET-hidden")


def look_up_margin() -> str:
    """Look up the margin."""
    return "SECRET-result"


@pytest.fixture
def session(model, customer, admin_user):
    """A conversation with a tool call, a form, an escalation, a note and a staff reply."""
    tools = [look_up_margin, escalate_to_human, present_form(PaymentForm, lambda ctx, form: "OK")]
    chat = Conversation(TaskAgent(system_prompt="", tools=tools), user=customer)
    model.will_call("look_up_margin").will_call("payment_form")
    chat.say("Hello")
    model.will_call("escalate_to_human", reason="SECRET-reason").will_say("One moment.")
    chat.submit(name="Ada", card_number="SECRET-card", token="SECRET-hidden")
    session = AgentSession.objects.get()
    CaseNote.objects.create(case=Case.objects.get(), author=admin_user, text="SECRET-note")
    admin_user.first_name = "Sam"
    send_staff_reply(session, admin_user, "Refunded.")
    return session


def test_transcript_has_only_what_the_visitor_was_shown(session):
    session.notify("Your order has shipped.")
    transcript = session.get_transcript()
    assert "SECRET" not in json.dumps(transcript)
    assert [
        (entry["role"], entry["text"]) for entry in transcript if entry["role"] != "notice"
    ] == [
        ("visitor", "Hello"),
        ("assistant", "Payment"),
        ("visitor", "Name: Ada\nCard number: (private)"),
        ("assistant", "One moment."),
        ("staff", "Refunded."),
    ]
    assert (transcript[-2]["name"], transcript[-1]["text"]) == ("Sam", "Your order has shipped.")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Karte: 4111 1111 1111 1111", "Karte: (private)"),
        ("Konto: DE89 3704 0044 0532 0130 00", "Konto: (private)"),
        ("What is your PIN? 1234\nCity: Oslo", "What is your PIN? (private)\nCity: Oslo"),
        ("Order: 4111111111111112", "Order: 4111111111111112"),
        ("Shipping: pin it to the door", "Shipping: pin it to the door"),
    ],
)
def test_private_form_values_are_masked(text, expected):
    assert mask_private_values(text) == expected


def test_downloaded_reply_is_plain_text():
    markdown = "[Order 1](/orders/1/) is **late** & lost.\n\n| a | b |\n|-|-|\n| 1 | 2 |"
    assert convert_markdown(markdown) == "Order 1 is late & lost.\na b\n1 2"


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("[Order](/orders/?a=1&b=2)", "Order (https://shop.test/orders/?a=1&b=2)"),
        ("https://a.test/x, <a@b.test>", "https://a.test/x, a@b.test"),
        ("[**Map**](https://a.test/)", "Map (https://a.test/)"),
        ("3. Grind\n   - fine\n4. Pour", "3. Grind\n- fine\n4. Pour"),
        ("~~$50~~ $40 <li></ul>", "~~$50~~ $40 <li></ul>"),
    ],
)
def test_downloaded_reply_keeps_urls_and_list_markers(markdown, expected):
    assert convert_markdown(markdown, "https://shop.test") == expected


def test_transcript_and_download_list_the_cited_pages(customer):
    session = AgentSession.objects.named("support", customer)
    sources = [{"number": 1, "title": "Returns", "url": "/help/returns/"}]
    data = {"citations": sources}
    Turn.objects.create(session=session, number=1, kind="assistant", text="Yes. [1]", data=data)
    assert session.get_transcript()[0]["sources"] == sources
    text = render_transcript_file(session, "https://shop.test")
    assert text.endswith("    Yes. [1]\n    [1] Returns https://shop.test/help/returns/\n")


def test_secret_field_is_masked_whatever_its_label(model):
    class GermanForm(forms.Form):
        gift_card_pin = forms.CharField(label="Geheimzahl")
        ziffern = forms.CharField(widget=forms.Textarea({"autocomplete": "cc-csc"}))
        shipping = forms.CharField(label="Versand")

    chat = Conversation(TaskAgent(system_prompt="", tools=[present_form(GermanForm)]))
    model.will_call("german_form").will_say("Danke.")
    chat.say("Hallo")
    chat.submit(gift_card_pin="1234", ziffern="56\n78", shipping="Post")
    expected = "Geheimzahl: (private)\nZiffern: (private)\nVersand: Post"
    assert AgentSession.objects.get().get_transcript()[2]["text"] == expected


def test_masking_accepts_any_text():
    generator = random.Random(16)
    for _ in range(300):
        parts = generator.choices(["DE", "41", "٤١", "1111", " ", "-", ":", "\n", "²", "X"], k=30)
        text = "".join(parts)
        assert mask_private_values(text).count("\n") == text.count("\n")


def test_export_has_everything_of_the_user_and_nothing_of_others(session, customer, admin_user):
    AgentSession.objects.named("support", admin_user).notify("For another user")
    export = export_user_data(customer)
    text, (conversation,) = json.dumps(export), export["conversations"]
    assert all(f"SECRET-{name}" in text for name in ("result", "reason", "card", "note"))
    assert "For another user" not in text
    assert len(conversation["turns"]) == session.turns.count()
    assert len(conversation["intents"]) == session.intents.count() > 0
    staff_export = export_user_data(admin_user)
    assert "SECRET" not in json.dumps(staff_export)
    assert {"agentsession", "casenote", "turn"} <= {
        reference["model"] for reference in staff_export["references"]
    }
    with pytest.raises(DddkError, match="AnonymousUser"):
        export_user_data(AnonymousUser())


def test_export_reaches_every_model_that_names_a_visitor():
    reachable = [AgentSession]
    for model in reachable:
        reachable += {field.model for field in _find_foreign_keys(model)} - set(reachable)
    for model in apps.get_app_config("dddk_django").get_models():
        names = {field.name for field in model._meta.local_concrete_fields}
        assert model in reachable or not names & {"user", "visitor", "session", "turn"}


def test_notification_is_unread_reaches_the_model_and_reopens_a_closed_session(model, customer):
    session = AgentSession.objects.named("help", customer)
    assert session.notify(gettext_lazy("100% <b>shipped</b>")).text == "100% <b>shipped</b>"
    model.will_say("Yes.")
    TaskAgent(system_prompt="").ask("Really?", session=session)
    assert "100% <b>shipped</b>" in model.requests[0].messages[0].text
    close_session(session)
    session.notify("Delivered")
    session.refresh_from_db()
    assert (session.closed_at, session.has_unread, session.is_current) == (None, True, False)


@pytest.mark.parametrize("text", ["", " \n", None, "x" * 10_001])
def test_notify_rejects_invalid_text(text):
    with pytest.raises(DddkError, match="text must"):
        AgentSession.objects.named("help").notify(text)


def test_form_shows_the_tool_error_of_its_handler(model):
    def reject_form(ctx, form):
        raise ToolError("This <card> has expired.")

    chat = Conversation(TaskAgent(system_prompt="", tools=[present_form(PaymentForm, reject_form)]))
    model.will_call("payment_form").will_say("Sorry.")
    chat.say("Pay")
    chat.submit(name="Ada", card_number="1", token="x")
    html = Wait.objects.latest("number").typed_data.html
    assert "This &lt;card&gt; has expired." in html and 'value="Ada"' in html
