"""The command palette in a browser."""

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

EVENT_RECORDER = """() => {
  window.pageEvents = [];
  for (const type of ["theme:set", "cart:changed"])
    document.addEventListener(type, (event) => pageEvents.push([type, event.detail]));
}"""


@pytest.fixture
async def shop_page(page):
    await page.goto("/shop/")
    await page.evaluate(EVENT_RECORDER)
    return page


@pytest.fixture
async def customer_page(shop_page, authenticated_visitor, live_url, settings):
    cookie_name = settings.SESSION_COOKIE_NAME
    session_key = authenticated_visitor.client.cookies[cookie_name].value
    await shop_page.context.add_cookies(
        [{"name": cookie_name, "value": session_key, "url": live_url}]
    )
    return shop_page


def get_dialog(page):
    return page.get_by_role("dialog", name="Search and commands")


async def submit_query(page, query):
    """Type `query` and Enter without a delay, so that the keys precede the dialog's first load."""
    await page.keyboard.press("Control+k")
    await page.keyboard.type(query)
    await page.keyboard.press("Enter")


async def get_axe_violations(page):
    await page.wait_for_function(
        "document.querySelector('dddk-palette').shadowRoot.getAnimations().length == 0"
    )
    return [violation["id"] for violation in (await Axe().run(page)).response["violations"]]


async def test_only_the_entry_script_loads_before_the_palette_opens(page):
    requested_files = []
    page.on("request", lambda request: requested_files.append(request.url.rsplit("/", 1)[1]))
    await page.goto("/shop/")
    assert set(requested_files) - {"", "favicon.ico"} == {"loader.js", "launcher.css", "palette.js"}
    assert await page.context.cookies() == []


async def test_search_ignores_case_accents_character_width_and_spacing(shop_page):
    await shop_page.get_by_role("button", name="Search").click()
    for query, expected_option in {
        "CREME  brulee": "Crème",
        "strasse creme": "Crème",
        "ｓｅｔｔｈｅｍｅ": "Set theme",
        "ｺｰﾋｰ": "コーヒー豆",
        "こーひー": "コーヒー豆",
        "colours": "Set theme",
        "ca": "Call me back",
        "<b>zz": "Ask <b>zz",
    }.items():
        await shop_page.get_by_role("combobox").fill(query)
        await expect(shop_page.get_by_role("option", selected=True)).to_contain_text(
            expected_option
        )
        await expect(shop_page.get_by_role("option").last).to_contain_text("Ask")


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
async def test_combobox_is_accessible_and_restores_focus(shop_page, color_scheme):
    await shop_page.emulate_media(color_scheme=color_scheme)
    search_button = shop_page.get_by_role("button", name="Search", exact=True)
    await search_button.press("Control+k")
    await expect(shop_page.get_by_role("option")).to_have_count(6)
    assert await get_axe_violations(shop_page) == []
    await shop_page.keyboard.press("ArrowUp")
    await expect(shop_page.get_by_role("combobox")).to_have_attribute(
        "aria-activedescendant", "page-1"
    )
    await shop_page.get_by_role("option", name="Book a tasting").click()
    await expect(shop_page.get_by_label("Day")).to_be_focused()
    assert await get_axe_violations(shop_page) == []
    await shop_page.keyboard.press("Escape")
    await expect(shop_page.get_by_role("combobox")).to_be_focused()
    await shop_page.keyboard.press("Escape")
    await expect(search_button).to_be_focused()


async def test_page_option_navigates_to_its_url(shop_page, live_url):
    await submit_query(shop_page, "creme")
    await expect(shop_page).to_have_url(f"{live_url}/other/")


async def test_unmatched_query_is_sent_to_the_chat_where_the_shortcut_also_works(shop_page, model):
    model.will_say("We ship worldwide.")
    await submit_query(shop_page, "Do you ship?")
    await expect(shop_page.get_by_role("log")).to_contain_text("We ship worldwide.")
    assert model.requests[0].messages[0].text == "Do you ship?"
    await shop_page.get_by_role("textbox", name="Message").press("Meta+k")
    await expect(shop_page.get_by_role("combobox")).to_have_value("")
    await shop_page.keyboard.press("Meta+k")
    await expect(get_dialog(shop_page)).to_be_hidden()


async def test_command_dispatches_page_event_without_opening_the_chat(customer_page):
    await submit_query(customer_page, "theme")
    await customer_page.get_by_label("Dark").check()
    await customer_page.keyboard.press("Enter")
    await customer_page.wait_for_function("pageEvents.length == 1")
    await expect(get_dialog(customer_page)).to_be_hidden()
    await submit_query(customer_page, "empty")
    await customer_page.wait_for_function("pageEvents.length == 2")
    expected_events = [["theme:set", {"mode": "dark"}], ["cart:changed", {"count": 0}]]
    assert await customer_page.evaluate("pageEvents") == expected_events
    await expect(customer_page.get_by_role("log")).to_be_hidden()


async def test_command_failure_opens_the_chat_with_the_error(shop_page):
    await submit_query(shop_page, "empty")
    await expect(shop_page.get_by_text("The cart is <empty> already.")).to_be_visible()
    assert await shop_page.evaluate("pageEvents") == []


async def test_command_collects_arguments_then_approval_and_shows_the_result(customer_page, order):
    await submit_query(customer_page, "cancel")
    await customer_page.get_by_role("button", name="Run").click()
    await expect(get_dialog(customer_page)).to_contain_text("This field is required.")
    await customer_page.get_by_role("button", name="Back").focus()
    await customer_page.get_by_role("textbox", name="Id").click()
    await customer_page.keyboard.type("12345\n")
    await customer_page.get_by_role("button", name="Approve").click()
    await expect(customer_page.get_by_role("log")).to_contain_text("Order 12345 is cancelled.")


async def test_command_during_a_reply_is_refused_and_keeps_its_form(shop_page, model):
    gate = model.will_hold("Thinking", " done.")
    await submit_query(shop_page, "Hello there")
    await expect(shop_page.get_by_role("log")).to_contain_text("Thinking")
    await submit_query(shop_page, "theme")
    await shop_page.get_by_label("Dark").check()
    await shop_page.get_by_role("button", name="Run").click()
    await expect(get_dialog(shop_page).get_by_role("alert")).to_contain_text("still replying")
    gate.set()
    await expect(shop_page.locator("#stop")).to_be_hidden()
    await shop_page.get_by_role("button", name="Run").click()
    await shop_page.wait_for_function("pageEvents.length == 1")


async def test_shortcut_is_ignored_if_the_page_prevents_its_default(shop_page):
    await shop_page.evaluate(
        "() => { document.body.onkeydown = (event) => event.preventDefault() }"
    )
    await shop_page.keyboard.press("Control+k")
    await expect(get_dialog(shop_page)).to_have_count(0)
