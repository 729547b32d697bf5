"""Hovering, dragging, sliders and text selection."""

from tests.web_driver.marks import DRIVER_MARKS

pytestmark = DRIVER_MARKS

HOVER_PAGE = """<style>
.menu ul { display: none } @media (min-width: 1px) { .menu:hover > ul { display: block } }
</style><div class=menu>Account<ul><li><a href=#orders>Orders</a></ul></div>
<p id=info>Info</p><p id=tip hidden>Ships in a day</p><button>Elsewhere</button><script>
addEventListener("mouseover", ({ target }) => target === info && (tip.hidden = false));
info.addEventListener("pointerleave", () => (tip.hidden = true));
</script>"""
DRAG_PAGE = """<div draggable=true id=mug>Mug</div><div id=wishlist class=dropzone>Wishlist</div>
<p id=knob style="cursor: grab; width: 50px">Knob</p><script>
mug.ondragstart = (event) => event.dataTransfer.setData("text/plain", "mug");
wishlist.ondragover = (event) => event.preventDefault();
wishlist.ondrop = (event) => (outcome = event.dataTransfer.getData("text/plain"));
knob.onpointerdown = (start) => {
  knob.setPointerCapture(start.pointerId);
  knob.onpointerup = (end) => (outcome = [end.x - start.x, end.y - start.y]);
};
</script>"""
SLIDER_PAGE = """<input type=range aria-label=Heat step=5 id=heat>
<div id=keys role=slider tabindex=0 aria-label=Roast aria-valuenow=8 aria-valuemax=10>o</div>
<div id=track style="width: 400px"><div id=thumb role=slider aria-label=Price aria-valuenow=0
  aria-valuemax=200 style="width: 10px; height: 10px"></div></div><button>Go</button><script>
heat.addEventListener("change", () => (outcome = heat.value));
keys.onkeydown = ({ key }) => (keys.ariaValueNow -= { ArrowLeft: 2, ArrowRight: -2 }[key]);
thumb.onmousedown = () => document.addEventListener("mousemove", ({ clientX }) => {
  thumb.ariaValueNow = Math.round((clientX - track.offsetLeft) / 2);
});
</script>"""


async def test_hover_applies_css_rules_and_dispatches_boundary_events(driver):
    assert "Orders" not in await driver.load_page(HOVER_PAGE)
    await driver.run_action("hover", 'hoverable "Account"')
    await driver.run_action("click", 'link "Orders"')
    assert await driver.evaluate("location.hash") == "#orders"
    await driver.run_action("hover", text="Info")
    snapshot = await driver.take_snapshot()
    assert "Ships in a day" in snapshot
    assert "Orders" not in snapshot
    await driver.run_action("click", "Elsewhere")
    assert "Ships in a day" not in await driver.take_snapshot()


async def test_drag_performs_html_drag_and_drop_or_a_captured_pointer_gesture(driver):
    await driver.load_page(DRAG_PAGE)
    await driver.run_action("drag", 'draggable "Mug"', to="Wishlist")
    assert await driver.get_result() == "mug"
    await driver.run_action("drag", 'draggable "Knob"', x=200, y=40)
    assert await driver.get_result() == [200, 40]


async def test_set_slider_uses_the_value_the_keyboard_or_the_pointer(driver):
    await driver.load_page(SLIDER_PAGE)
    for name, value, expected in [
        ("Heat", 72, "Its value is 70."),
        ("Roast", 2, "Its value is 2."),
        ("Price", 150, "Its value is 150."),
        ("Roast", 11, "bad_value: Its range is 0 to 10."),
        ("Go", 1, "unsuitable: It is no slider. Drag it instead."),
    ]:
        assert await driver.run_action("set_slider", name, value=value) == expected
    assert await driver.get_result() == "70"


async def test_select_text_spans_elements_and_works_in_fields(driver):
    await driver.load_page(
        """<p>A category. A cat  sat <b>on the</b> mat.</p>
        <textarea aria-label=Note id=note>Leave it at the door</textarea>
        <input type=password aria-label=Pin value=1234>
        <script>onmouseup = () => (outcome = getSelection().getRangeAt(0))</script>"""
    )
    await driver.run_action("select_text", text="cat sat on")
    assert await driver.evaluate("`${outcome}`") == "cat  sat on"
    await driver.run_action("select_text", text="cat")
    assert await driver.evaluate("outcome.startOffset") == 14
    await driver.run_action("select_text", "Note", text="the door")
    assert await driver.evaluate("[note.selectionStart, note.selectionEnd]") == [12, 20]
    assert await driver.run_action("select_text", "Pin", text="1") == "private: "


async def test_drag_does_not_drop_on_a_skipped_element(driver):
    await driver.load_page(
        """<div draggable=true>Mug</div><div data-dddk-skip style="height: 99px"
        ondragover="return false" ondrop="window.outcome = 'dropped'"></div>"""
    )
    assert await driver.run_action("drag", "Mug", y=50) == ""
    assert await driver.get_result() is None
