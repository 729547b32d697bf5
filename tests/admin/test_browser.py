"""Browser tests of the admin pages."""

import pytest
from asgiref.sync import sync_to_async
from axe_playwright_python.async_playwright import Axe
from django.test import Client
from playwright.async_api import expect

from dddk_django.conversations.log import write_session
from dddk_django.models import AgentSession, Turn
from dddk_django.support.escalation import escalate_session
from dddk_django.testing import Conversation
from tests.admin.helpers import record_question, reverse_admin
from tests.client import wait_until
from tests.site.agents import support


@sync_to_async
def append_user_messages(session, *texts):
    current = AgentSession.objects.get(pk=session.pk)
    write_session(
        current, lambda change: [change.append_turn(Turn.Kind.USER, text) for text in texts]
    )


@pytest.fixture
async def admin_page(page, live_url, admin_user, settings):
    """A superuser's page under a strict Content Security Policy. A violation fails the test."""
    client = Client()
    await client.aforce_login(admin_user)
    name = settings.SESSION_COOKIE_NAME
    cookie = {"name": name, "value": client.cookies[name].value, "url": live_url}
    await page.context.add_cookies([cookie])
    violations = []

    async def add_policy_header(route):
        if route.request.resource_type != "document":
            return await route.continue_()
        response = await route.fetch()
        policy = {"content-security-policy": "default-src 'self'"}
        await route.fulfill(response=response, headers=response.headers | policy)

    def record_violation(message):
        if "Content Security" in message.text:
            violations.append(message.text)

    await page.route("**/admin/**", add_policy_header)
    page.on("console", record_violation)
    yield page
    await page.unroute_all(behavior="ignoreErrors")
    assert violations == []


@pytest.fixture
def answered_session(live_url, model, products):
    root = {"kind": "OptionGroup", "bind": "pick", "options": [{"sku": "g1"}, {"sku": "g2"}]}
    model.will_call("present_surface", surface={"root": root}).will_say("Good.")
    conversation = Conversation(support)
    conversation.say("A gift")
    conversation.pick("g2")
    escalate_session(conversation.session, "Wants wrapping")
    return conversation.session


async def test_filters_update_without_reload_and_persist_in_url(admin_page):
    await sync_to_async(record_question)("Pay how?", agent="billing")
    await sync_to_async(record_question)("Which gift?", agent="support")
    await admin_page.goto(reverse_admin("dashboard"))
    await admin_page.evaluate("window.notReloaded = true")
    await admin_page.get_by_label("Agent", exact=True).select_option("billing")
    await expect(admin_page.get_by_text("Which gift?")).to_have_count(0)
    await admin_page.get_by_role("link", name="7 days").click()
    await admin_page.wait_for_url("**/?days=7&agent=billing")
    assert await admin_page.evaluate("window.notReloaded")
    await admin_page.reload()
    await expect(admin_page.get_by_label("Agent", exact=True)).to_have_value("billing")
    await admin_page.get_by_label("To", exact=True).fill("2020-01-01")
    await expect(admin_page.get_by_text("The first day is after the last day.")).to_be_visible()
    await admin_page.go_back()
    await expect(admin_page.get_by_text("Pay how?")).to_be_visible()


async def test_export_streams_under_asgi(admin_page, recwarn):
    await sync_to_async(record_question)()
    response = await admin_page.request.get(reverse_admin("export", "jsonl"))
    assert len((await response.text()).splitlines()) == 2
    assert not [warning for warning in recwarn if "StreamingHttpResponse" in str(warning.message)]


async def test_staff_reply_from_inbox_reaches_visitor_live(admin_page, visitor, model):
    await admin_page.goto(reverse_admin("inbox"))
    async with visitor.open_tab() as tab:
        model.will_say("Hello.")
        await tab.send_message("My parcel is lost")
        await tab.wait_for_text("Hello.")
        session = await wait_until(AgentSession.objects.filter(lease="").first)
        await sync_to_async(escalate_session)(session, "Lost parcel")
        await expect(admin_page).to_have_title("(1) Inbox")
        await admin_page.get_by_role("link", name="Lost parcel").click()

        reply_input = admin_page.get_by_role("textbox", name="Reply")
        await reply_input.fill("I am on it.")
        await reply_input.press("Control+Enter")
        await tab.wait_for_text("I am on it.")
        await expect(reply_input).to_have_value("")
        await tab.send_message("Thank you!")
        await expect(admin_page.get_by_role("log").get_by_text("Thank you!")).to_be_visible()
        await expect(admin_page.get_by_role("log").get_by_text("I am on it.")).to_have_count(1)

        await admin_page.get_by_role("button", name="Hand back").click()
        await tab.wait_for_text("handed you back")
        await expect(admin_page.get_by_text("With the agent")).to_be_visible()


async def test_polling_preserves_draft_and_scroll_position(admin_page):
    session = await AgentSession.objects.acreate()
    await append_user_messages(session, *(f"line {number}." for number in range(210)))
    await admin_page.goto(reverse_admin("agentsession_change", session.pk))
    log, reply_input = (
        admin_page.get_by_role("log"),
        admin_page.get_by_role("textbox", name="Reply"),
    )
    await reply_input.fill("Half a thou")
    await append_user_messages(session, "followed")
    await expect(log.get_by_text("followed")).to_be_in_viewport()

    await log.evaluate("log => log.scrollTop = 0")
    await append_user_messages(session, "not followed")
    await expect(log.get_by_text("not followed")).to_be_attached()
    assert await log.evaluate("log => log.scrollTop") == 0
    await expect(reply_input).to_be_focused()

    await admin_page.get_by_role("button", name="Show earlier").click()
    await expect(log.get_by_text("line 0.")).to_be_attached()
    await expect(log.get_by_text("line 10.")).to_be_in_viewport()

    await admin_page.context.clear_cookies()
    await admin_page.get_by_role("button", name="Send").click()
    await expect(admin_page.get_by_text("You are signed out")).to_be_visible()
    await expect(reply_input).to_have_value("Half a thou")


async def test_surface_is_disabled_and_marks_picked_option(admin_page, answered_session):
    await admin_page.goto(reverse_admin("agentsession_change", answered_session.pk))
    await expect(admin_page.locator(".surface [data-picked]")).to_contain_text("Burr grinder")
    await expect(admin_page.get_by_role("button", name="Pour-over kit")).to_be_disabled()


@pytest.mark.parametrize("scheme", ["light", "dark"])
async def test_pages_pass_axe_and_fit_mobile_viewport(admin_page, answered_session, scheme):
    await admin_page.emulate_media(color_scheme=scheme)
    await admin_page.set_viewport_size({"width": 375, "height": 700})
    for path in (
        reverse_admin("dashboard"),
        reverse_admin("inbox"),
        reverse_admin("agentsession_change", answered_session.pk),
    ):
        await admin_page.goto(path)
        # With `preload`, axe inlines the styles of shadow roots, which violates the CSP.
        results = await Axe().run(admin_page, context="#content", options={"preload": False})
        assert not results.violations_count, results.generate_report()
        overflow_script = "e => e.scrollWidth - e.clientWidth"
        assert await admin_page.locator("#content-start").evaluate(overflow_script) == 0
