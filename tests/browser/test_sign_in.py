"""Unsent input and open approvals across a sign-in, a sign-out and an expired Django session."""

import pytest
from django.contrib.sessions.models import Session
from playwright.async_api import expect

from dddk_django.transports.login_url import get_login_url
from tests.browser.widget_page import log_in
from tests.site.agents import support


@pytest.fixture(autouse=True)
def _login_page(settings, customer):
    settings.LOGIN_URL = "admin:login"
    customer.is_staff = True
    customer.save()


async def submit_login_form(page, username="customer", password="secret"):
    await page.get_by_label("Username").fill(username)
    await page.get_by_label("Password").fill(password)
    async with page.expect_navigation():
        await page.get_by_role("button", name="Log in").click()


async def log_in_from_another_tab(page, *credentials):
    async with await page.context.new_page() as tab:
        await tab.goto("/admin/login/")
        await submit_login_form(tab, *credentials)


async def test_guest_draft_is_kept_after_login_in_another_tab(widget, model):
    await widget.open_panel()
    await widget.message_input.fill("Where is my order?")
    await log_in_from_another_tab(widget.page)
    await widget.page.wait_for_function("JSON.parse(sessionStorage['dddk:support/support']).isUser")
    await expect(widget.message_input).to_have_value("Where is my order?")


async def test_approval_and_draft_are_restored_after_an_expired_login(widget, model, order):
    page = widget.page
    await log_in(page.context, page.url, order.customer)
    await page.goto("/other/?page=2")
    model.will_call("cancel_order", id="12345").will_say("Cancelled.")
    await widget.send_message("Cancel my order")
    await expect(widget.get_button("Approve")).to_be_visible()
    await widget.message_input.fill("And a refund")
    await Session.objects.all().adelete()
    await widget.get_button("Approve").click()
    await expect(page.get_by_text("Sign in to continue")).to_be_visible()
    await expect(widget.log).not_to_contain_text("Cancel my order")
    await page.get_by_role("link", name="Sign in").click()
    await submit_login_form(page)
    await expect(widget.message_input).to_have_value("And a refund")
    await expect(widget.get_button("Approve")).to_be_enabled()
    await order.arefresh_from_db()
    assert (order.cancellations, page.url.endswith("/other/?page=2")) == (0, True)
    await widget.get_button("Approve").click()
    await widget.wait_for_reply("Cancelled.")


@pytest.mark.parametrize("next_identity", ["guest", "same user", "other user"])
async def test_message_sent_after_expiry_becomes_a_draft(
    widget, model, customer, admin_user, monkeypatch, next_identity
):
    page, prompt = widget.page, widget.page.get_by_text("Sign in to continue")
    monkeypatch.setattr(support, "login_required", next_identity == "same user")
    await log_in(page.context, page.url, customer)
    await widget.exchange_messages(model)
    await Session.objects.all().adelete()
    async with page.expect_response("**/open/"):
        await widget.send_message("My address")
    await expect(prompt).to_be_visible()
    await widget.message_input.press("Enter")
    await expect(widget.message_input).to_have_value("My address")
    if next_identity == "guest":
        await widget.get_button("Continue as a guest").click()
    elif next_identity == "same user":
        await expect(widget.get_button("Continue as a guest")).to_have_count(0)
        await log_in_from_another_tab(page)
        await widget.message_input.click()
        await widget.wait_for_text("Hello there.")
    else:
        await log_in_from_another_tab(page, "admin", "password")
    await expect(prompt).to_be_hidden()
    expected = "" if next_identity == "other user" else "My address"
    await expect(widget.message_input).to_have_value(expected)
    if next_identity == "guest":  # A later sign-in joins the guest's conversation to the user's.
        model.will_say("Noted.")
        await widget.message_input.press("Enter")
        await widget.wait_for_reply("Noted.")
        await log_in_from_another_tab(page)
        await page.wait_for_function("JSON.parse(sessionStorage['dddk:support/support']).isUser")
        await widget.wait_for_text("Noted.")
        await expect(widget.message_input).to_have_value("")
        await widget.get_button("Conversations").click()
        await expect(page.locator("#conversations .preview")).to_contain_text(["Noted."])
        await expect(widget.get_card("Hello there.")).to_be_visible()


async def test_draft_is_hidden_from_a_guest_and_restored_to_its_user(widget, customer):
    page = widget.page
    await log_in(page.context, page.url, customer)
    await widget.open_panel()
    await widget.message_input.fill("My address")
    await page.goto("/admin/")
    await page.get_by_role("button", name="Log out").click()
    await page.goto("/")
    await expect(widget.message_input).to_have_value("")
    await expect(page.get_by_text("Sign in to continue")).to_be_hidden()
    await page.goto("/admin/login/?next=/")
    await submit_login_form(page)
    await expect(widget.message_input).to_have_value("My address")


@pytest.mark.parametrize(
    ("login_url", "urlconf", "expected"),
    [
        ("/accounts/login/", "tests.site.urls", "/accounts/login/"),
        ("/accounts/login/", "tests.browser.urls", ""),
        ("unknown_name", "tests.site.urls", ""),
        ("https://sso.example/", "tests.site.urls", "https://sso.example/"),
    ],
)
def test_login_url_is_empty_without_a_login_page(rf, settings, login_url, urlconf, expected):
    settings.LOGIN_URL, settings.ROOT_URLCONF = login_url, urlconf
    assert get_login_url(rf.get("/")) == expected
