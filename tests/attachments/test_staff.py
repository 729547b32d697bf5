"""What staff download, attach and approve."""

import pytest
from asgiref.sync import sync_to_async
from django.test import Client
from playwright.async_api import expect

from dddk_django import present_form
from dddk_django.models import Attachment, Wait
from dddk_django.support import links
from tests.admin.helpers import create_staff_client, reverse_admin
from tests.attachments.samples import HEIC_PATH, build_image, build_pdf, post_file
from tests.attachments.test_browser import describe_file, pick_file
from tests.attachments.test_forms import ClaimForm
from tests.attachments.test_views import create_client, send_file
from tests.browser.widget_page import WidgetPage, get_open_session, log_in
from tests.client import wait_until
from tests.site import agents
from tests.support.helpers import GUEST_ADDRESS, create_case, deliver_emails, find_link, post_action

pytestmark = pytest.mark.django_db(transaction=True)


def get_other_sites(request):
    return ["other.test"]


def upload_for_reply(client, session):
    url = reverse_admin("transcript_upload", session.pk)
    headers = {"X-File-Name": "label.pdf"}
    return client.post(url, build_pdf(), "application/octet-stream", headers=headers)


def test_download_needs_the_view_permission_and_the_site(override_config):
    attachment = send_file(visitor := create_client())
    url, viewer = f"/dddk/files/{attachment.pk}/", create_staff_client("view_agentsession")
    assert viewer.get(url, follow=True).content == attachment.read()
    assert create_staff_client().get(url, follow=True).status_code == 403
    assert visitor.get(reverse_admin("agentsession_attachment", attachment.pk)).status_code == 302
    unsent_id = post_file(visitor, build_image()).json()["handle"][:32]
    assert viewer.get(f"/dddk/files/{unsent_id}/", follow=True).status_code == 404
    assert upload_for_reply(viewer, attachment.session).status_code == 403
    override_config(ADMIN_SITES=f"{__name__}.get_other_sites")
    assert viewer.get(url, follow=True).status_code == 404
    replier = create_staff_client("take_over_agentsession")
    assert upload_for_reply(replier, attachment.session).status_code == 404


@pytest.mark.database
def test_reply_with_only_a_file_reaches_the_emailed_page(admin_client, admin_user):
    session = create_case(address=GUEST_ADDRESS)
    handle = upload_for_reply(admin_client, session).json()["handle"]
    colleague = create_staff_client("take_over_agentsession")
    assert "no longer available" in post_action(colleague, session, "reply", attachments=handle)
    assert post_action(admin_client, session, "reply", attachments=handle) == ""
    link, guest = find_link(*deliver_emails()), Client()
    admin_user.delete()
    html = guest.get(link, {"file": handle[:32]}).text
    assert "access code to open this attachment" in html and "label.pdf" not in html
    session.refresh_from_db()
    guest.post(link, {"action": "unlock", "code": links.get_access_code(session, GUEST_ADDRESS)})
    assert guest.get(link, {"file": handle[:32]}).content == Attachment.objects.get().read()
    assert guest.get(link, {"file": send_file(create_client()).pk}).status_code == 404


async def test_approved_form_gets_its_file(visitor, model, upload_file, admin_user, monkeypatch):
    contents = []

    def read_photo(ctx, form):
        contents.append(form.cleaned_data["photo"].read())

    tool = present_form(ClaimForm, read_photo, staff_approval="auth.change_user")
    monkeypatch.setattr(agents.support, "tools", {"claim_form": tool})
    model.otherwise = "Requested."
    model.will_call("claim_form")
    fields = {"details": ["Cracked"], "photo": [await upload_file(visitor)]}
    async with visitor.open_tab() as tab:
        await tab.send_message("It broke")
        [turn] = (await tab.wait_for_frame(lambda frame: frame.get("open")))["open"]
        assert await tab.send_answer(turn, fields=fields) is None
    wait = await wait_until(Wait.objects.filter(data__type="staff_approval").first)
    await sync_to_async(wait.approve)(admin_user)
    assert contents == [await sync_to_async((await Attachment.objects.aget()).read)()]


async def test_visitor_and_staff_exchange_files(page, browser, live_url, model, admin_user):
    await page.goto("/")
    await (widget := WidgetPage(page)).open_panel()
    await pick_file(widget, HEIC_PATH)
    await widget.exchange_messages(model)
    async with await browser.new_context(base_url=live_url) as context:
        await log_in(context, live_url, admin_user)
        admin = WidgetPage(await context.new_page())
        await admin.page.goto(reverse_admin("agentsession_change", (await get_open_session()).pk))
        await expect(admin.log.locator("img")).to_have_js_property("naturalHeight", 128)
        await log_in(context, live_url, admin_user)
        await context.clear_cookies(name="csrftoken")
        await pick_file(admin, describe_file("label.pdf", build_pdf()))
        await expect(admin.get_button("Remove: label.pdf")).to_be_visible()
        assert await admin.get_axe_violations() == []
        await admin.get_button("Send").click()
        await expect(admin.log.get_by_role("link", name="label.pdf")).to_be_visible()
        await expect(admin.get_button("Remove: label.pdf")).to_have_count(0)
    async with page.expect_download() as download:
        await widget.log.get_by_role("link", name="label.pdf").click()
    assert (await (await download.value).path()).read_bytes() == build_pdf()
