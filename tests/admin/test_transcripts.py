import pytest
from django.urls import reverse

from dddk_django.admin import transcript
from dddk_django.models import AgentSession, Turn
from dddk_django.support.escalation import escalate_session
from dddk_django.testing import Conversation
from tests.admin.helpers import create_staff_client, reverse_admin
from tests.site.agents import support

pytestmark = pytest.mark.database
HTMX_HEADERS = {"HX-Request": "true"}


@pytest.fixture
def conversation(model, order, customer):
    model.will_call("lookup_order", id="12345").will_say("It is **open**. <script>x</script>")
    conversation = Conversation(support, customer)
    conversation.say("<b>Where is it?")
    conversation.session.refresh_from_db()
    return conversation


def test_transcript_shows_messages_tool_calls_and_usage(conversation, admin_client):
    html = admin_client.get(reverse_admin("agentsession_change", conversation.session.pk)).text
    assert "&lt;b&gt;Where is it?" in html and "<strong>open</strong>" in html
    assert "<script>x" not in html
    for expected in ("lookup_order", "&quot;id&quot;: &quot;12345&quot;", "Time to first token"):
        assert expected in html


def test_long_transcript_is_paginated(conversation, admin_client, monkeypatch):
    monkeypatch.setattr(transcript, "PAGE_SIZE", 2)
    latest_html = admin_client.get(
        reverse_admin("agentsession_change", conversation.session.pk)
    ).text
    assert (
        "Where is it?</p>" not in latest_html
        and "12345" in latest_html
        and "?upto=2" in latest_html
    )
    earlier_html = admin_client.get(
        reverse_admin("transcript_earlier", conversation.session.pk), {"upto": 2}
    ).text
    assert "Where is it?</p>" in earlier_html and "?upto" not in earlier_html


def test_polling_returns_only_new_turns(conversation, model, admin_client):
    params = {"after": conversation.session.last_turn, "version": conversation.session.version}
    poll_url = reverse_admin("transcript_news", conversation.session.pk)
    assert admin_client.get(poll_url, params).status_code == 204
    model.will_say("Welcome.")
    conversation.say("Thanks")
    html = admin_client.get(poll_url, params).text
    assert "Welcome." in html and "Where is it?" not in html
    assert admin_client.get(poll_url, {"version": "x"}).status_code == 400


def test_viewing_and_replying_require_permissions(conversation):
    unauthorized_client, viewer = (
        create_staff_client("view_intentevent"),
        create_staff_client("view_agentsession"),
    )
    operator, pk = create_staff_client("take_over_agentsession"), conversation.session.pk
    for path in (
        reverse_admin("inbox"),
        reverse_admin("agentsession_change", pk),
        reverse_admin("transcript_news", pk) + "?after=0&version=0",
        reverse_admin("transcript_earlier", pk) + "?upto=9",
    ):
        assert [
            client.get(path).status_code for client in (unauthorized_client, viewer, operator)
        ] == [
            403,
            200,
            200,
        ]
    assert reverse_admin("inbox") in operator.get(reverse("admin:index")).text
    assert "<textarea" not in viewer.get(reverse_admin("agentsession_change", pk)).text
    assert viewer.post(reverse_admin("transcript_act", pk), {"text": "Hi"}).status_code == 403
    assert operator.get(reverse_admin("transcript_act", pk), {"text": "Hi"}).status_code == 405
    assert (
        operator.post(reverse_admin("transcript_act", pk), {"text": "Hi\r\nthere"}).status_code
        == 302
    )
    assert Turn.objects.get(kind=Turn.Kind.STAFF).text == "Hi\nthere"
    assert (
        "(staff-take_over_agentsession)"
        in viewer.get(reverse_admin("agentsession_change", pk)).text
    )


def test_refused_reply_shows_error_and_keeps_draft(conversation, admin_client, override_config):
    override_config(LIMITS={"MESSAGE_LENGTH": 5})
    action_url, form_data = (
        reverse_admin("transcript_act", conversation.session.pk),
        {"text": "Far too long"},
    )
    assert (
        "1 to 5 characters" in admin_client.post(action_url, form_data, headers=HTMX_HEADERS).text
    )
    assert "Far too long</textarea>" in admin_client.post(action_url, form_data).text


def test_inbox_tracks_session_from_escalation_to_hand_back(conversation, admin_client):
    def get_inbox_state():
        waiting, _, taken = admin_client.get(reverse_admin("inbox")).text.partition(
            'id="dddk-waiting_for_customer"'
        )
        return "Wants a refund" in waiting, "Wants a refund" in taken

    def post_action(action):
        admin_client.post(
            reverse_admin("transcript_act", conversation.session.pk),
            {"action": action, "text": "Hello"},
        )

    digest = admin_client.get(reverse_admin("inbox")).context["digest"]
    assert (
        admin_client.get(reverse_admin("inbox"), {"seen": digest}, headers=HTMX_HEADERS).status_code
        == 204
    )
    escalate_session(conversation.session, "Wants a refund")
    assert get_inbox_state() == (True, False)
    waiting = admin_client.get(reverse_admin("agentsession_changelist"), {"status": "waiting"})
    assert waiting.context["cl"].result_list == [AgentSession.objects.get()]
    post_action("take_over")
    assert get_inbox_state() == (True, False)
    post_action("reply")
    assert get_inbox_state() == (False, True)
    post_action("hand_back")
    assert get_inbox_state() == (False, False)
