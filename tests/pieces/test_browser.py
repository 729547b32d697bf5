"""The pieces in Chromium, in a shadow root with the widget's CSS variables, under a strict CSP."""

from pathlib import Path

import pytest
from axe_playwright_python.async_playwright import Axe
from django import forms
from playwright.async_api import expect

import dddk_django
from dddk_django import InvalidAnswer, pieces
from tests.pieces.examples import EXAMPLES

STATIC_DIRECTORY = Path(dddk_django.__file__).parent / "static" / "dddk_django"
STYLESHEETS = ["launcher.css", "panel.css", "placements.css"]
STYLESHEETS += sorted(path.name for path in STATIC_DIRECTORY.glob("pieces*.css"))
SVG_IMAGE = '<svg xmlns="http://www.w3.org/2000/svg" width="900" height="900"/>'
SCRIPT = """
import enhance from "/widget/pieces.js";
const root = document.querySelector("main").shadowRoot;
root.querySelector(".theme").style.background = "var(--bg)";
window.submittedValues = [];
root.addEventListener("submit", (event) => {
  event.preventDefault();
  submittedValues.push(event.submitter.value);
});
window.dispose = enhance(root);
"""


class AllWidgetsForm(forms.Form):
    reason = forms.ChoiceField(choices=[(1, "Damaged"), (2, "Late")], widget=forms.RadioSelect)
    extras = forms.MultipleChoiceField(choices=[(1, "Box")], widget=forms.CheckboxSelectMultiple)
    day = forms.DateField(help_text="When it arrived.")
    at = forms.SplitDateTimeField()
    born = forms.DateField(widget=forms.SelectDateWidget)
    agreed = forms.BooleanField()


@pytest.fixture(scope="module")
async def shared_page(browser):
    """One tab for the module, because starting a renderer takes longer than most of the tests."""
    async with await browser.new_context() as context:
        yield await context.new_page()


@pytest.fixture
async def page_factory(shared_page):
    """Loads a document that contains `html`. Requests are intercepted, so there is no server."""
    page, errors = shared_page, []

    async def open_page(html, *, width=340, direction="ltr", scheme="light", disabled=False):
        links = "".join(f'<link rel="stylesheet" href="/{name}">' for name in STYLESHEETS)
        body = f"""<!doctype html><html lang="en"><meta charset="utf-8"><title>Pieces</title>
            <main><template shadowrootmode="open">{links}<div class="theme" dir="{direction}">
            <h1>Pieces</h1><form class="surface" novalidate>
            <fieldset {"disabled" * disabled}>{html}</fieldset></form></div></template></main>
            <script type="module" src="/page.js"></script>"""

        async def fulfill_request(route):
            name = route.request.url.removeprefix("http://127.0.0.1/")
            if not name:
                headers = {"Content-Security-Policy": "default-src 'self'"}
                await route.fulfill(body=body, content_type="text/html", headers=headers)
            elif name == "page.js":
                await route.fulfill(body=SCRIPT, content_type="text/javascript")
            elif name.endswith((".css", ".js")):
                await route.fulfill(path=STATIC_DIRECTORY / name)
            else:
                await route.fulfill(body=SVG_IMAGE, content_type="image/svg+xml")

        await page.route("**/*", fulfill_request)
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size({"width": width + 16, "height": 800})
        await page.goto("http://127.0.0.1/")
        return page

    def record_console_error(message):
        if message.type == "error":
            errors.append(message.text)

    def record_page_error(error):
        errors.append(error)

    page.on("console", record_console_error)
    page.on("pageerror", record_page_error)
    yield open_page
    page.remove_listener("console", record_console_error)
    page.remove_listener("pageerror", record_page_error)
    await page.unroute_all()
    assert errors == []


@pytest.mark.parametrize(("scheme", "width"), [("light", 320), ("dark", 720)])
async def test_all_kinds_fit_viewport_and_pass_axe(page_factory, resolver, scheme, width):
    html = "".join(resolver(example).render(kind) for kind, example in EXAMPLES.items())
    with pytest.raises(InvalidAnswer) as exc_info:
        resolver(EXAMPLES["TextField"]).clean("bad", None, {})
    html += exc_info.value.html + pieces.render_form(AllWidgetsForm({}), title="Return")
    html += pieces.render_approval("Cancel it?", [("Order", "1" * 200)])
    html += resolver(
        pieces.Markdown(text=f"{'w' * 200}\n\n    {'c' * 200}\n\n|{'h' * 200}|\n|-|")
    ).render("m")
    page = await page_factory(html, scheme=scheme, width=width)
    assert await page.evaluate("document.documentElement.scrollWidth") == width + 16
    results = await Axe().run(page, options={"preload": False})
    assert results.violations_count == 0, results.generate_report()


@pytest.mark.parametrize(
    ("direction", "forward_key"), [("ltr", "ArrowRight"), ("rtl", "ArrowLeft")]
)
async def test_three_cards_share_a_row_and_are_selectable_by_keyboard(
    page_factory, resolver, direction, forward_key
):
    page = await page_factory(resolver(EXAMPLES["OptionGroup"]).render("p"), direction=direction)
    boxes = [await card.bounding_box() for card in await page.get_by_role("button").all()]
    assert len(boxes) == 3 and len({(box["y"], box["height"]) for box in boxes}) == 1
    for key in ("Tab", forward_key, "Enter", "End", "Space", "ArrowDown"):
        await page.keyboard.press(key)
    assert await page.evaluate("submittedValues") == ["g2", "g3"]
    await expect(page.get_by_role("button", name="Pour-over kit")).to_be_focused()


async def test_accessible_name_of_option_is_its_card_text(page_factory, resolver):
    group = pieces.OptionGroup(
        options=[{"title": "Kettle", "description": "Steel", "meta": ["$60"]}]
    )
    page = await page_factory(resolver(group).render("p"))
    await expect(page.get_by_role("button")).to_have_accessible_name("Kettle Steel $60")


async def test_accessible_name_of_option_without_text_is_its_label(page_factory, resolver):
    page = await page_factory(
        resolver(pieces.OptionGroup(options=[{"title": "Kettle"}])).render("p")
    )
    await page.locator(".tile").evaluate("card => card.replaceChildren(new Image())")
    await expect(page.get_by_role("button")).to_have_accessible_name("Kettle")


async def test_vertical_arrow_keys_move_focus_by_row(page_factory, resolver):
    group = pieces.OptionGroup(options=[{"title": title} for title in "abcde"], columns=3)
    page = await page_factory(resolver(group).render("p"))
    for key in ("Tab", "ArrowDown", "Enter", "ArrowUp", "Enter"):
        await page.keyboard.press(key)
    assert await page.evaluate("submittedValues") == ["d", "a"]


async def test_tabs_respond_to_click_and_keyboard_in_disabled_fieldset(page_factory, resolver):
    page = await page_factory(resolver(EXAMPLES["Tabs"]).render("p"), disabled=True)
    await page.get_by_role("tab", name="Care").click(force=True)
    await expect(page.get_by_role("tabpanel")).to_have_text("Brush it out weekly.")
    await page.keyboard.press("ArrowLeft")
    await expect(page.get_by_role("tabpanel")).to_have_text("Steel burrs, 40 settings.")
    await expect(page.get_by_role("tab", selected=True)).to_be_focused()


async def test_slider_readout_updates_until_script_is_disposed(page_factory, resolver):
    page = await page_factory(resolver(EXAMPLES["Slider"]).render("p"))
    slider = page.get_by_role("slider", name="Budget", exact=True)
    await slider.press("ArrowRight")
    await expect(page.locator(".readout")).to_have_text("30")
    await page.evaluate("dispose()")
    await slider.press("ArrowRight")
    await expect(page.locator(".readout")).to_have_text("30")


@pytest.mark.parametrize(("variant", "expected"), [("primary", ["Save"]), ("secondary", [])])
async def test_enter_in_input_submits_only_primary_button(
    page_factory, resolver, variant, expected
):
    buttons = [pieces.Button(label="Delete"), pieces.Button(label="Save", variant=variant)]
    page = await page_factory(
        resolver(pieces.Group(children=[EXAMPLES["TextField"], *buttons])).render("p")
    )
    await page.get_by_label("Email").press("Enter")
    assert await page.evaluate("submittedValues") == expected
