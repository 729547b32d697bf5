"""The pages, fields and users for which the inline editor opens."""

import pytest
from playwright.async_api import expect

from dddk_django import AgentSession
from tests.inline_agent.editor_driver import get_button, get_editor, request_suggestion, select_text


async def test_editor_loads_only_after_text_is_selected(page):
    requested_files = []
    page.on("request", lambda request: requested_files.append(request.url.rsplit("/", 1)[1]))
    await page.goto("/write/")
    await page.locator("#body").press_sequentially("typing")
    assert set(requested_files) - {"", "favicon.ico"} == {"inline.js", "private-fields.js"}
    await page.keyboard.press("Shift+Home")
    await expect(get_editor(page)).to_be_visible()
    assert await page.context.cookies() == []


async def test_editor_stays_closed_for_private_and_unmarked_fields(fields_page):
    for selector in ["#secret", "#shown", "#cvv", "#front", "#skipped", "#fixed", "#plain"]:
        await select_text(fields_page, "#nested", "words")
        await expect(get_editor(fields_page)).to_be_visible()
        await select_text(fields_page, selector, "hunter2")
        await expect(get_editor(fields_page), f"The editor is open for {selector}.").to_be_hidden()


async def test_editor_stays_closed_for_revealed_password_and_card_number(fields_page):
    await fields_page.evaluate("title.type = 'password'; title.type = 'text'")
    for selector, text in [("#title", "hunter2"), ("#body", "4111 1111 1111 1111")]:
        await select_text(fields_page, "#nested", "words")
        await expect(get_editor(fields_page)).to_be_visible()
        await select_text(fields_page, selector, text)
        await expect(get_editor(fields_page)).to_be_hidden()


async def test_editor_works_under_strict_content_security_policy(staff_page, model):
    await staff_page.add_init_script(
        "onsecuritypolicyviolation = (event) => { throw event.blockedURI }"
    )
    await staff_page.goto("/write/strict/")
    await select_text(staff_page, "#body", "teh")
    await request_suggestion(staff_page, model, "the")
    await expect(get_editor(staff_page)).to_have_css("display", "grid")
    await get_button(staff_page, "Accept").click()
    await expect(staff_page.locator("#body")).to_have_value("the")


async def test_editor_works_inside_a_modal_dialog(fields_page, model):
    await fields_page.locator("dialog").evaluate("dialog => dialog.showModal()")
    await select_text(fields_page, "#modal", "teh")
    await request_suggestion(fields_page, model, "the", "Sign off")
    await get_button(fields_page, "Accept").click()
    await expect(fields_page.locator("#modal")).to_have_value("the")


async def test_anonymous_user_can_use_only_the_public_agent(page, model):
    await page.goto("/write/")
    await select_text(page, "#body", "teh")
    await get_button(page, "Improve").click()
    await expect(page.get_by_role("alert")).to_contain_text("sign in")
    await get_button(page, "Close").click()
    await select_text(page, "#review", "teh")
    await request_suggestion(page, model, "the")
    await get_button(page, "Accept").click()
    await expect(page.locator("#review")).to_have_value("the")


@pytest.mark.parametrize("url", ["/write/form/", "/shop-admin/site/product/add/"])
async def test_form_widget_or_admin_mixin_enables_the_editor(staff_page, model, url):
    await staff_page.goto(url)
    await select_text(staff_page, "#id_title", "Grindr")
    await request_suggestion(staff_page, model, "Grinder")
    await get_button(staff_page, "Accept").click()
    await expect(staff_page.locator("#id_title")).to_have_value("Grinder")


async def test_admin_reply_box_has_the_editor(staff_page, model):
    session = await AgentSession.objects.anamed("help")
    await staff_page.goto(f"/admin/dddk_django/agentsession/{session.pk}/change/")
    await select_text(staff_page, "#dddk-text", "no refund")
    await request_suggestion(staff_page, model, "I am sorry, we cannot refund that.")
    await get_button(staff_page, "Accept").click()
    await expect(staff_page.locator("#dddk-text")).to_have_value(
        "I am sorry, we cannot refund that."
    )
    assert await AgentSession.objects.acount() == 1 and not await session.turns.aexists()
