from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from dddk_django.models import IntentEvent


async def test_comment_form_loads_after_a_negative_rating(mobile_widget, model):
    widget, page, urls = mobile_widget, mobile_widget.page, []
    page.on("request", lambda request: urls.append(request.url))
    await widget.exchange_messages(model)
    field = page.get_by_role("textbox", name="What was wrong?")
    assert not any("comment" in url for url in urls)
    for dismiss_name in ("Good reply", "No, thanks"):
        await widget.get_button("Poor reply").click()
        await expect(field).to_be_in_viewport()
        await widget.get_button(dismiss_name).click()
        await expect(field).to_have_count(0)
    await widget.get_button("Poor reply").click()
    await field.fill("It ignored my question")
    results = await Axe().run(page, context="dddk-widget")
    assert not results.violations_count, results.generate_report()
    await widget.get_button("Submit comment").click()
    await expect(page.get_by_role("log").get_by_text("Our team will read this")).to_be_visible()
    event = await IntentEvent.objects.aget(kind="agent_feedback")
    assert (event.answer, event.question) == ("down", "It ignored my question")
