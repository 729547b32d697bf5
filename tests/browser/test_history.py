"""The list of conversations, unread marks and links, in a browser."""

from asgiref.sync import sync_to_async
from django.contrib.auth.models import AnonymousUser
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import path
from playwright.async_api import expect

from dddk_django.conversations.switching import build_conversation_url, start_new_session
from dddk_django.models import AgentSession, Owner, Turn
from dddk_django.support.takeover import send_staff_reply
from tests.browser import urls
from tests.browser.widget_page import WidgetPage, get_open_session, log_in
from tests.client import wait_until

UNREAD = "There is a new reply in the chat."
ACCOUNT_TEMPLATE = "{% load dddk %}<!doctype html>{% dddk_widget check_unread=True %}"


def render_account_page(request):
    return HttpResponse(Template(ACCOUNT_TEMPLATE).render(RequestContext(request)))


urlpatterns = [path("account/", render_account_page), *urls.urlpatterns]


async def wait_until_read(session):
    await wait_until(lambda: not AgentSession.objects.get(pk=session.pk).has_unread)


async def test_reply_in_an_earlier_conversation_is_marked_opened_and_downloaded(
    widget, model, admin_user
):
    page, launcher = widget.page, widget.get_button("Open chat")
    await widget.exchange_messages(model, "First reply.")
    await wait_until_read(session := await get_open_session())
    await widget.get_button("New conversation").click()
    await expect(widget.log).not_to_contain_text("First reply.")
    await widget.message_input.fill("A draft")
    await widget.get_button("Close chat").click()
    await sync_to_async(send_staff_reply)(session, admin_user, "From staff")
    await expect(launcher).to_have_accessible_description(UNREAD)
    await page.goto("/other/")
    await expect(launcher).to_have_accessible_description(UNREAD)

    await widget.open_panel()
    await expect(widget.get_button("Conversations")).to_have_accessible_description(UNREAD)
    await widget.get_button("Conversations").click()
    await expect(widget.get_card("From staff")).to_contain_text("Unread")
    for color_scheme in ("light", "dark"):
        await page.emulate_media(color_scheme=color_scheme)
        assert await widget.get_axe_violations() == []
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download").click()
    assert "From staff" in (await (await download.value).path()).read_text()
    await page.keyboard.press("Escape")
    await expect(widget.message_input).to_have_value("A draft")

    await widget.get_button("Conversations").click()
    await widget.get_card("From staff").click()
    await widget.wait_for_text("First reply.")
    await expect(widget.message_input).to_be_focused()
    await expect(widget.message_input).to_have_value("")
    await wait_until_read(session)
    await widget.get_button("Close chat").click()
    await expect(launcher).to_have_accessible_description("")


async def test_link_opens_a_conversation_for_its_owner_and_tabs_stay_apart(
    page, live_url, model, customer
):
    session = await AgentSession.objects.anamed("support", customer)
    await sync_to_async(session.notify)("Your order has shipped.")
    widget, url = WidgetPage(page), build_conversation_url(session, "/other/#top")
    await page.goto(url)
    await expect(page.locator("#problem")).to_contain_text("Sign in if it is in your account.")
    await widget.exchange_messages(model, "Hello, guest.")
    await page.goto("about:blank")
    await log_in(page.context, live_url, customer)

    other_widget = WidgetPage(await page.context.new_page())
    await other_widget.page.goto("/")
    await other_widget.open_panel()
    await other_widget.wait_for_text("Your order has shipped.")
    await other_widget.get_button("New conversation").click()
    await expect(other_widget.log).not_to_contain_text("shipped")
    await page.goto(url)
    await widget.wait_for_text("Your order has shipped.")
    await expect(page).to_have_url("/other/")
    await other_widget.exchange_messages(model, "In the new one.")
    await page.reload()
    await widget.exchange_messages(model, "In the linked one.")
    assert (await Turn.objects.aget(text="In the linked one.")).session_id == session.pk
    assert (await Turn.objects.aget(text="In the new one.")).session_id != session.pk


async def test_new_device_is_marked_and_its_open_list_shows_a_second_reply(
    page, live_url, customer, admin_user, settings
):
    settings.ROOT_URLCONF = __name__
    first = await AgentSession.objects.anamed("support", customer)
    await sync_to_async(first.notify)("Shipped.")
    await first.arefresh_from_db()
    await sync_to_async(start_new_session)(first, Owner(customer))
    second = await AgentSession.objects.acreate(user=customer, name="support", title="Earlier")
    await log_in(page.context, live_url, customer)
    await page.clock.install()
    await page.goto("/account/")
    widget = WidgetPage(page)
    await expect(widget.get_button("Open chat")).to_have_accessible_description(UNREAD)
    await widget.open_panel()
    await widget.get_button("Conversations").click()
    await expect(widget.get_card("Shipped.")).to_contain_text("Unread")
    await sync_to_async(second.notify)("Delivered.")
    await page.clock.fast_forward(10_000)
    await expect(widget.get_card("Delivered.")).to_contain_text("Unread")


def test_tag_reports_only_the_users_own_unread_replies(rf, customer, admin_user):
    def is_marked(user):
        (request := rf.get("/")).user = user
        return b"data-unread" in render_account_page(request).content

    AgentSession.objects.named("billing", customer).notify("Under another name")
    AgentSession.objects.named("support", customer, site="other.test").notify("On another site")
    AgentSession.objects.named("support", admin_user).notify("For another user")
    assert list(map(is_marked, [customer, AnonymousUser(), admin_user])) == [False, False, True]
