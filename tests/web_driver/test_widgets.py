"""Third-party widgets, from their npm packages."""

import subprocess

import pytest

from tests.web_driver.driver_page import NODE_MODULES_DIRECTORY
from tests.web_driver.marks import DRIVER_MARKS

pytestmark = DRIVER_MARKS

BOOTSTRAP = """<link rel=stylesheet href=/npm/bootstrap/dist/css/bootstrap.min.css>
<script src=/npm/bootstrap/dist/js/bootstrap.bundle.min.js></script>"""
SELECT2 = """<link rel=stylesheet href=/npm/select2/dist/css/select2.min.css>
<script src=/npm/jquery/dist/jquery.min.js></script>
<script src=/npm/select2/dist/js/select2.min.js></script>
<label for=country>Country</label>
<select id=country style="width: 200px"><option>Japan<option>Poland<option>Portugal</select>
<label for=tags>Tags</label>
<select id=tags multiple style="width: 200px"><option>Decaf<option>Organic</select>
<script>$("select").select2()</script>"""
FLATPICKR = """<link rel=stylesheet href=/npm/flatpickr/dist/flatpickr.min.css>
<script src=/npm/flatpickr/dist/flatpickr.min.js></script>"""
MODAL = """<div class=dropdown>
<button class="btn dropdown-toggle" data-bs-toggle=dropdown aria-expanded=false>Actions</button>
<ul class=dropdown-menu><li>
<button class=dropdown-item data-bs-toggle=modal data-bs-target=#delivery>Reschedule</button></ul>
</div><div class="modal fade" id=delivery tabindex=-1 aria-label=Delivery><div class=modal-dialog>
<div class=modal-content><label>Day <input id=day></label><label>Note <input id=note></label>
<button data-bs-dismiss=modal onclick="outcome = [day.value, note.value]">Save</button>
</div></div></div>
<script>flatpickr(day, { defaultDate: "2030-01-15", disable: ["2030-02-13"] })</script>"""


@pytest.fixture(scope="module")
def react_bundle():
    command = [NODE_MODULES_DIRECTORY / ".bin/esbuild", "--bundle", "--minify", "--jsx=automatic"]
    source_path = NODE_MODULES_DIRECTORY.parent / "react-form.jsx"
    return subprocess.check_output([*command, source_path], text=True)


async def test_select2_is_searched_and_picked_from(driver):
    await driver.load_page(SELECT2)
    await driver.run_action("click", "combobox")
    await driver.run_action("fill_input", 'searchbox "Search" type=search', value="po", wait=True)
    assert 'option "Japan"' not in await driver.take_snapshot()
    await driver.run_action("click", 'option "Portugal"')
    await driver.run_action("select_option", 'multiselect "Tags"', value=["Organic"])
    assert await driver.evaluate("[country.value, tags.value]") == ["Portugal", "Organic"]
    assert await driver.evaluate("$('.select2-selection__choice').attr('title')") == "Organic"


async def test_bootstrap_dropdown_opens_a_modal_with_a_flatpickr_calendar(driver):
    assert "Reschedule" not in await driver.load_page(BOOTSTRAP + FLATPICKR + MODAL)
    await driver.run_action("click", '"Actions" collapsed')
    await driver.run_action("click", "Reschedule", wait=True)
    await driver.wait_until("document.activeElement === delivery")
    assert "Actions" not in await driver.take_snapshot()
    assert "may open a picker" in await driver.run_action("fill_input", '"Day"', value="2030-02-14")
    await driver.run_action("click", '"Day"', wait=True)
    await driver.run_action("click", "next month", wait=True)
    assert "disabled" in await driver.run_action("click", "February 13, 2030")
    await driver.run_action("click", "February 14, 2030")
    await driver.run_action("fill_input", "Note", value="For Sam")
    await driver.run_action("click", "Save")
    assert await driver.get_result() == ["2030-02-14", "For Sam"]
    await driver.wait_until("!document.querySelector('.modal-backdrop')")
    assert "Actions" in await driver.take_snapshot()


async def test_react_controlled_form_receives_every_value(driver, react_bundle):
    await driver.load_page(f"<div id=root></div><script>{react_bundle}</script>")
    await driver.wait_until("document.forms.length")
    assert await driver.run_action("fill_input", "Name", value="Sam") == 'It now holds "SAM".'
    await driver.run_action("select_option", "Grind", value="Coarse")
    await driver.run_action("click", "Gift")
    await driver.run_action("set_slider", "Strength", value=4)
    await driver.run_action("fill_input", "Note", value="Line 1\nLine 2")
    await driver.run_action("click", 'clickable "Friday"')
    await driver.run_action("click", 'button "Order"')
    assert await driver.get_result() == {
        "name": "SAM",
        "grind": "Coarse",
        "isGift": True,
        "strength": "4",
        "note": "Line 1\nLine 2",
        "day": "Friday",
    }
