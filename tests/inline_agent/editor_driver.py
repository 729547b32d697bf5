"""Playwright helpers for the inline editor."""

from playwright.async_api import expect

SELECT_TEXT_SCRIPT = """(field, [value, substring]) => {
  field.value = value;
  field.focus();
  const start = value.indexOf(substring);
  field.setSelectionRange(start, start + substring.length);
}"""


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def get_editor(page):
    return page.get_by_role("dialog", name="Writing help")


async def select_text(page, selector, value, substring=None):
    await page.locator(selector).evaluate(SELECT_TEXT_SCRIPT, [value, substring or value])


async def request_suggestion(page, model, reply, action="Improve"):
    model.will_say(reply)
    await get_button(page, action).click()
    await expect(get_button(page, "Try again")).to_be_visible()
