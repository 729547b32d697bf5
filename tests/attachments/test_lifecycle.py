"""One conversation with every kind of support data, from a guest's upload to its deletion."""

import json
from datetime import timedelta

import pytest
from asgiref.sync import sync_to_async
from django.apps import apps
from django.core.management import call_command
from django.core.serializers import serialize
from django.utils import timezone

from dddk_django import AgentSession, export_user_data, tool
from dddk_django.models import Attachment, IntentEvent, Wait
from dddk_django.support import takeover
from dddk_django.support.contact import store_guest_contact
from dddk_django.support.escalation import escalate_session
from tests.attachments.test_staff import upload_for_reply
from tests.attachments.test_views import list_files
from tests.connections.test_history import (
    download_conversation,
    open_tab,
    switch_conversation,
    wait_for_state,
)
from tests.site.agents import support
from tests.support.helpers import post_action

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.database]


@tool(staff_approval="auth.change_user")
def refund_order(number: str) -> str:
    """Refund an order."""
    return "Refunded."


def dump_package_rows():
    models = apps.get_app_config("dddk_django").get_models()
    return serialize("json", (row for model in models for row in model._base_manager.all()))


@pytest.mark.parametrize("cause", ["user", "retention"])
async def test_guests_data_passes_to_the_user_and_is_deleted_whole(
    visitor,
    model,
    upload_file,
    customer,
    admin_user,
    admin_client,
    settings,
    override_config,
    monkeypatch,
    tmp_path,
    cause,
):
    settings.MEDIA_ROOT, model.otherwise = tmp_path, "Noted."
    monkeypatch.setattr(support, "tools", {"refund_order": refund_order})
    model.will_call("refund_order", number="PRIVATE-order")
    async with open_tab(visitor) as tab:
        handle = await upload_file(visitor, "PRIVATE-photo.jpg")
        assert await tab.send_message("PRIVATE-message", attachments=[handle]) is None
        await tab.wait_for_reply("Sent to our team for approval")
        session = await AgentSession.objects.aget()
        await tab.send_frame("read", session=session.pk, turn=99)
        await sync_to_async(escalate_session)(session, "PRIVATE-reason")
        await sync_to_async(store_guest_contact)(session, guest_name="PRIVATE-name")
        await switch_conversation(tab, "new")
    await visitor.client.aforce_login(customer)

    def answer_as_staff():
        session.refresh_from_db()
        takeover.add_note(session, admin_user, "PRIVATE-note")
        handle = upload_for_reply(admin_client, session).json()["handle"]
        assert post_action(admin_client, session, "reply", attachments=handle) == ""
        Wait.objects.get(data__type="staff_approval").approve(admin_user)

    async with open_tab(visitor) as tab:
        await sync_to_async(answer_as_staff)()
        await wait_for_state(tab, unreadElsewhere=True)
        await sync_to_async(session.notify)("PRIVATE-notification")

    @sync_to_async
    def check_and_delete_data():
        text = download_conversation(visitor, session.pk).text
        shown = ["photo.jpg", "message", "order", "notification"]
        assert text.count("PRIVATE-") == len(shown) + 1  # The outcome repeats the order.
        assert all(f"PRIVATE-{name}" in text for name in shown) and "label.pdf" in text
        export = json.dumps(export_user_data(customer))
        assert all(f"PRIVATE-{name}" in export for name in (*shown, "reason", "name", "note"))
        for attachment in Attachment.objects.all():
            assert attachment.encryption_key not in export
            response = visitor.client.get(f"/dddk/files/{attachment.pk}/", HTTP_HOST="127.0.0.1")
            assert response.content == attachment.read()
        call_command("dddk_maintain", verbosity=0)
        assert len(list_files(tmp_path)) == 3
        if cause == "user":
            customer.delete()
        else:
            override_config(RETENTION_DAYS=1)
            AgentSession.objects.update(updated_at=(date := timezone.now() - timedelta(days=2)))
            IntentEvent.objects.update(created_at=date)
            call_command("dddk_maintain", verbosity=0)
        assert list_files(tmp_path) == []
        assert "private-" not in dump_package_rows().lower()

    await check_and_delete_data()
