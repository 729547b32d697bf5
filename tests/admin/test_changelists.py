import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils.html import strip_tags

from dddk_django.analytics.aggregation import aggregate_new_events
from dddk_django.analytics.drilldown import get_drilldown_name
from dddk_django.analytics.recording import track
from dddk_django.models import AgentSession, Intent, IntentEvent, Turn
from dddk_django.models.intents import INTENT_LABELS
from tests.admin.helpers import create_staff_client, record_question, reverse_admin

pytestmark = pytest.mark.database
MODEL_NAMES = ["agentsession", "turn", "intentevent"]


def create_session(text, **fields):
    session = AgentSession.objects.create(**fields)
    session.turns.create(number=1, kind=Turn.Kind.USER, text=text)
    track("message_sent", session=session, question=text)
    return session


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_changelist_paginates_all_rows_without_counting(admin_client, customer, name):
    for number in range(53):
        create_session(f"message {number}", user=customer)
    path = reverse_admin(f"{name}_changelist")
    with CaptureQueriesContext(connection) as queries:
        first_page = admin_client.get(path, {"o": "2", "_facets": "1"}).context["cl"]
    assert len(queries) < 9
    assert not any(
        keyword in query["sql"] for query in queries for keyword in ("COUNT(", "DISTINCT")
    )
    second_page = admin_client.get(path + first_page.older_url).context["cl"]
    assert len({*first_page.result_list, *second_page.result_list}) == 53
    assert second_page.newer_url and not second_page.older_url


@pytest.mark.parametrize("name", MODEL_NAMES)
@pytest.mark.parametrize(
    "query",
    ["p=0", f"p={10**30}", "q=%00", "q=²", "alias=%00", f"figure={10**30}", "figure=x&start=x"],
)
def test_invalid_query_string_causes_no_server_error(admin_client, name, query):
    create_session("hello")
    assert admin_client.get(f"{reverse_admin(f'{name}_changelist')}?{query}").status_code in (
        200,
        302,
    )


def test_turns_and_events_are_read_only_for_superuser(admin_client):
    session = create_session("<b>hello")
    for name, row in [("turn", Turn.objects.get()), ("intentevent", IntentEvent.objects.get())]:
        assert "&lt;b&gt;hello" in admin_client.get(reverse_admin(f"{name}_change", row.pk)).text
        for path in (
            reverse_admin(f"{name}_change", row.pk),
            reverse_admin(f"{name}_delete", row.pk),
            reverse_admin(f"{name}_add"),
        ):
            assert admin_client.post(path, {"post": "yes"}).status_code == 403
    assert admin_client.post(reverse_admin("agentsession_change", session.pk)).status_code == 403


def test_deleting_user_cascades_without_session_permission(customer):
    session = create_session("hello", user=customer)
    client = create_staff_client("view_user", "delete_user")
    assert (
        client.post(reverse_admin("agentsession_delete", session.pk), {"post": "yes"}).status_code
        == 403
    )
    client.post(reverse("admin:auth_user_delete", args=[customer.pk]), {"post": "yes"})
    assert not any(model.objects.exists() for model in (AgentSession, Turn, IntentEvent))


def test_bulk_user_deletion_cascades_to_sessions(customer):
    create_session("hello", user=customer)
    create_staff_client("view_user", "delete_user").post(
        reverse("admin:auth_user_changelist"),
        {"action": "delete_selected", "_selected_action": customer.pk, "post": "yes"},
    )
    assert not AgentSession.objects.exists()


def test_admin_log_omits_title_of_deleted_session(db):
    session = create_session("secret", title="secret")
    client = create_staff_client("view_agentsession", "delete_agentsession")
    client.post(reverse_admin("agentsession_delete", session.pk), {"post": "yes"})
    assert not Turn.objects.exists()
    assert LogEntry.objects.get().object_repr == f"#{session.pk}"


def test_every_built_in_intent_kind_has_label():
    assert set(INTENT_LABELS) == {kind for name, kind in vars(Intent).items() if name.isupper()}


@pytest.mark.parametrize(
    ("fields", "english", "german"),
    [
        ({"kind": Intent.RUN_COMPLETED}, "Reply completed agent_run_completed", "abgeschlossen"),
        ({"kind": Intent.TOOL_FAILED, "answer": "timeout"}, "Timed out timeout", "Zeitübers"),
        ({"kind": Intent.ANSWERED, "answer": "g2", "payload": {"label": "Mill"}}, "Mill g2", "g2"),
        ({"kind": Intent.ANSWERED, "answer": "g2", "payload": []}, "g2", "g2"),
        ({"kind": Intent.ANSWERED}, "Dismissed", "Übersprungen"),
        ({"kind": "custom_kind", "answer": "timeout"}, "custom_kind", "timeout"),
    ],
)
def test_event_shows_translated_labels_with_codes(admin_client, fields, english, german):
    event = IntentEvent.objects.create(via="gesture", **fields)
    for path in (
        reverse_admin("intentevent_changelist"),
        reverse_admin("intentevent_change", event.pk),
    ):
        assert english in (text := strip_tags(admin_client.get(path).text))
        assert german in admin_client.get(path, headers={"accept-language": "de"}).text
    assert "Click or key gesture" in text
    exported = admin_client.get(reverse_admin("export", "csv"), {"days": 2}).getvalue().decode()
    assert f'"{event.kind}","","","","{event.answer}","gesture"' in exported


def test_drilldown_heading_uses_labels(admin_client):
    record_question()
    track(Intent.FEEDBACK, answer="down")
    aggregate_new_events()
    for path, heading in [
        ((Intent.ANSWERED, "Which gift?", "g2"), "Answer › Which gift? › Burr grinder"),
        ((Intent.FEEDBACK, "down"), "Feedback › Not helpful"),
    ]:
        params = {"figure": get_drilldown_name(("kind", *path))}
        assert heading in admin_client.get(reverse_admin("agentsession_changelist"), params).text


def test_list_omits_new_conversation_without_turns(admin_client):
    AgentSession.objects.create(address="empty")
    session = create_session("hello", address="used", last_turn=1)
    response = admin_client.get(reverse_admin("agentsession_changelist"))
    assert response.context["cl"].result_list == [session]
