"""A guest and a member of staff, each in their own browser."""

import re

import pytest
from asgiref.sync import sync_to_async
from django.core import mail
from playwright.async_api import expect

from dddk_django import escalate_to_human
from dddk_django.models import Turn
from tests.admin.helpers import reverse_admin
from tests.browser.widget_page import WidgetPage
from tests.client import wait_until
from tests.site.agents import support
from tests.support.helpers import GUEST_ADDRESS, deliver_emails, find_link

# The headless shell denies every notification.
FAKE_NOTIFICATION_SCRIPT = """window.Notification = class {
  static permission = "granted";
  static requestPermission = async () => "granted";
  constructor(title) { localStorage.notified = title; }
}"""


@pytest.fixture
async def other_context(browser, live_url):
    context = await browser.new_context(base_url=live_url, reduced_motion="reduce")
    yield context
    await context.close()


async def log_in_as_admin(page):
    await page.goto("/admin/login/")
    await page.get_by_label("Username").fill("admin")
    await page.get_by_label("Password").first.fill("password")
    await page.get_by_role("button", name="Log in").click()
    await expect(page.locator("#user-tools")).to_be_visible()


async def test_guest_asks_for_a_person_and_continues_on_another_device(
    page, other_context, model, admin_user, override_config, monkeypatch, settings
):
    settings.CSRF_COOKIE_HTTPONLY = True
    override_config(SUPPORT={"OFFICE_HOURS": {"MON-SUN": "0-24"}})
    monkeypatch.setattr(support, "tools", {"escalate_to_human": escalate_to_human})
    await other_context.add_init_script(FAKE_NOTIFICATION_SCRIPT)
    await log_in_as_admin(staff_page := await other_context.new_page())
    await staff_page.goto(reverse_admin("inbox"))
    await staff_page.get_by_label("Notify me in this browser").check()
    await staff_page.wait_for_function("JSON.stringify(localStorage).includes('latest\\\\\":0')")
    await staff_page.goto("/admin/auth/user/")

    await page.goto("/")
    model.will_call("escalate_to_human", reason="Lost parcel").will_say("I have told them.")
    await (widget := WidgetPage(page)).send_message("A person, please")
    await widget.wait_for_reply("I have told them.")
    await widget.wait_for_text("Office hours: Mon–Sun")
    await widget.get_button("Get the reply by email").click()
    await page.get_by_label("Email address").fill("guest@")
    await widget.get_button("Save").click()
    await widget.wait_for_text("Enter a valid email address.")
    assert await widget.get_axe_violations() == []
    await page.get_by_label("Email address").fill(GUEST_ADDRESS)
    await page.get_by_label("Email address").press("Enter")
    code = await page.locator("#access-code").inner_text()
    await page.goto("about:blank")

    await expect(staff_page).to_have_title(re.compile(r"^\(1\) Select user"))
    await staff_page.wait_for_function("localStorage.notified === 'Waiting for staff 1'")
    await staff_page.get_by_role("link", name="Waiting for staff 1").click()
    await staff_page.get_by_role("link", name="Lost parcel").click()
    await staff_page.get_by_role("textbox", name="Private note").fill("Third time this year")
    await staff_page.get_by_role("button", name="Add note").click()
    await expect(staff_page.locator("#dddk-notes")).to_contain_text("Third time this year")
    await staff_page.get_by_role("textbox", name="Reply").fill("We have found it.")
    login_page = await other_context.new_page()
    await other_context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    await log_in_as_admin(login_page)
    await login_page.close()
    await staff_page.get_by_role("button", name="Send").click()
    await wait_until(Turn.objects.filter(kind="staff", text="We have found it.").exists)
    await expect(staff_page.get_by_role("link", name="Waiting for staff")).to_be_hidden()

    await sync_to_async(deliver_emails)()
    await page.context.clear_cookies()
    await page.goto(find_link(*mail.outbox))
    await expect(page.get_by_text("We have found it.")).to_be_visible()
    await expect(page.get_by_text("A person, please")).to_have_count(0)
    assert await widget.get_axe_violations() == []
    await page.get_by_label("Access code").fill(code)
    await widget.get_button("Open the conversation").click()
    await expect(page.get_by_text("A person, please")).to_be_visible()
    await widget.message_input.fill("Thank you!")
    await widget.get_button("Send").click()
    await expect(staff_page.get_by_role("log")).to_contain_text("Thank you!")
