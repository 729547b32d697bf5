"""Elements that only a listener or a style makes interactive."""

import re

from tests.web_driver.marks import DRIVER_MARKS

pytestmark = DRIVER_MARKS

# Each entry has its markup, and a script in which `listen(selector, type)` adds a listener to each
# match. The scripts run before the driver loads.
LISTENER_CASES = [
    ("<div class=tile>A0</div><div class=tile>B0</div>", "listen('.tile', 'click')"),
    ("<ul id=days><li>A1<li>B1</ul>", "listen('#days', 'click')"),
    ("<p><span class=size>A2</span> <span class=size>B2</span>", "listen('.size', 'mousedown')"),
    ("<p>Text <span id=more>B3</span>", "listen('#more', 'pointerup', true)"),
    ("<table id=rows><tr><td>A4<td>$1<tr><td>B4<td>$200</table>", "listen('#rows tr', 'click')"),
    ("<table id=cells><tr><td>A5<td>B5</table>", "listen('#cells td', 'click')"),
    ("<h2>B6</h2>", "document.querySelector('h2').onmouseup = record"),
    ("<p><a>B7</a> or not", "listen('a', 'click')"),
    ("<p data-day=friday>B8</p>", "listen('[data-day]', 'click')"),
    ("<div style='cursor: pointer'><p>A9<p class=''>B9</div>", "listen('[style]', 'click')"),
    ("<h3>B10</h3>", "jQuery(document).on('click', 'h3', record)"),
    ("<h4>B11</h4>", "jQuery('h4').on('mousedown', record)"),
    ("<section class=card><b>B12</b></section>", "listen('.card', 'click')"),
    ("<h5 class=card>A13</h5><h5 class=card>B13</h5>", "listen('h5', 'click')"),
    ("<div id=times><p>A14<p>B14</div>", "listen('#times p', 'click')"),
    ("<p>See <u class=guide>B15</u>", "listen('.guide', 'click')"),
]
LISTENER_PRELUDE = """<style>.card { border: 1px solid }</style>
<script src=/npm/jquery/dist/jquery.js></script><script>
const record = ({ target }) => (window.outcome = target.textContent);
const listen = (selector, type, capture) => document.querySelectorAll(selector)
  .forEach((element) => element.addEventListener(type, record, capture));
</script>"""


async def test_element_with_an_earlier_listener_is_listed_and_clickable(driver):
    cases = (f"<aside>{html}</aside><script>{script}</script>" for html, script in LISTENER_CASES)
    await driver.load_page(LISTENER_PRELUDE + "<hr>".join(cases))
    for index in range(len(LISTENER_CASES)):
        assert await driver.run_action("click", f'"B{index}"') == ""
        assert re.fullmatch(rf"B{index}(\$200)?|\$200", await driver.get_result())


async def test_later_listener_is_recorded(driver):
    assert await driver.load_page("<p>Show more</p>") == "Show more"
    await driver.evaluate("document.querySelector('p').addEventListener('click', () => {})")
    assert await driver.take_snapshot() == '[1] clickable "Show more"'


async def test_prose_has_no_items_and_neither_has_a_page_without_scripts(driver):
    prose = "<h1>Returns</h1><p>Within <b>30</b> days.</p><p>Keep the <em>receipt</em>.</p>"
    assert "[" not in await driver.load_page(f"{prose}<script>0</script>")
    assert "[" not in await driver.load_page("<ul><li>Beans<li>Filters</ul>")


async def test_text_without_a_number_is_clickable_if_it_is_unambiguous(driver):
    await driver.load_page(
        """<p>Open the <b>size  guide</b>, or the size guide's PDF.</p><p>Twice</p><p>Twice</p>
        <p hidden>Hidden</p><p data-dddk-skip>Skipped</p>
        <script>addEventListener("click", ({ target }) => (outcome = target.localName))</script>"""
    )
    assert await driver.run_action("click", text="Size guide") == ""
    assert await driver.get_result() == "b"
    assert "occurs 2 times" in await driver.run_action("click", text="twice")
    for text in ("Hidden", "Skipped", "(.*"):
        assert "not found" in await driver.run_action("click", text=text)
