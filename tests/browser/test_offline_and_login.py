from asgiref.sync import sync_to_async
from playwright.async_api import expect

from dddk_django.models import Turn
from tests.browser.widget_page import WebSocketProxy, WidgetPage, log_in
from tests.site.agents import support


async def get_user_messages():
    return [turn.text async for turn in Turn.objects.filter(kind="user").order_by("pk")]


async def test_offline_message_is_sent_once_from_the_next_page(page, model):
    proxy, widget = await WebSocketProxy().attach_to_page(page), WidgetPage(page)
    await page.goto("/")
    await widget.exchange_messages(model)
    await proxy.drop_connections()
    await expect(page.get_by_text("Reconnecting")).to_be_visible()
    await widget.send_message("Are you there?")
    await widget.wait_for_text("Are you there?")
    model.will_say("I am.")
    await page.goto("/other/")
    proxy.is_online = True
    await widget.wait_for_reply("I am.")
    assert await get_user_messages() == ["Hi", "Are you there?"]


async def test_refused_message_is_restored_to_the_input(widget, override_config):
    override_config(LIMITS={"MESSAGE_LENGTH": 10, "FRAME_SIZE": 1_000})
    for text in ("Far more than ten characters", "x" * 2_000):
        await widget.send_message(text)
        await expect(widget.page.locator("#problem")).not_to_be_empty()
        await expect(widget.message_input).to_have_value(text)
    assert await get_user_messages() == []


async def test_unsent_input_persists_across_login_but_not_for_another_user(
    widget, model, django_user_model
):
    create_user = sync_to_async(django_user_model.objects.create_user)
    first_user, second_user = [
        await create_user(name, password="secret", is_staff=True) for name in ("ann", "bob")
    ]
    await widget.exchange_messages(model)
    await widget.message_input.fill("my secret")
    await widget.page.goto("/admin/login/?next=/")
    await widget.page.get_by_label("Username").fill(first_user.username)
    await widget.page.get_by_label("Password").fill("secret")
    await widget.page.get_by_role("button", name="Log in").click()
    await expect(widget.message_input).to_have_value("my secret")
    await widget.wait_for_text("Hello there.")

    site_url = widget.page.url
    await widget.page.goto("/admin/")
    await widget.page.context.clear_cookies()
    await log_in(widget.page.context, site_url, second_user)
    await widget.page.goto("/")
    await widget.page.wait_for_function("!JSON.stringify(sessionStorage).includes('my secret')")
    await expect(widget.message_input).to_have_value("")
    await expect(widget.log).not_to_contain_text("Hello there.")


async def test_offline_message_is_discarded_when_the_user_changes(page, model):
    proxy, widget = await WebSocketProxy().attach_to_page(page), WidgetPage(page)
    await page.goto("/")
    await widget.exchange_messages(model)
    await proxy.drop_connections()
    await expect(page.get_by_text("Reconnecting")).to_be_visible()
    await widget.send_message("My secret")
    await page.context.clear_cookies()
    await page.evaluate("document.querySelector('dddk-widget').fetchPanel()")
    proxy.is_online = True
    await expect(widget.log).not_to_contain_text("My secret")
    await widget.exchange_messages(model, "Hello, stranger.")
    assert await get_user_messages() == ["Hi", "Hi"]


async def test_logout_in_another_tab_resets_the_widget(widget, model, admin_user):
    await log_in(widget.page.context, widget.page.url, admin_user)
    await widget.exchange_messages(model, "Your address is private.")
    await widget.message_input.fill("a draft")
    tab = await widget.page.context.new_page()
    await tab.goto("/admin/")
    await tab.get_by_role("button", name="Log out").click()
    await expect(widget.log).not_to_contain_text("private")
    await expect(widget.message_input).to_have_value("")
    assert "a draft" not in await widget.page.evaluate("JSON.stringify(sessionStorage)")
    await widget.exchange_messages(model, "Hello, stranger.")


async def test_visitor_without_access_sees_an_error(widget, monkeypatch):
    monkeypatch.setattr(support, "is_accessible_to", lambda user: False)
    await widget.send_message("Let me in")
    await expect(widget.page.locator("#problem")).not_to_be_empty()
    await expect(widget.message_input).to_have_value("Let me in")
