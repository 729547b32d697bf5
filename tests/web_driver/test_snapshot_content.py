"""What a snapshot says about prices, names, values, regions and frames."""

import json
import re

from tests.web_driver.marks import DRIVER_MARKS

pytestmark = DRIVER_MARKS

PRICES = {
    "<del>$40</del> $29": "~~$40~~ $29",
    "$18 <s>$25</s>": "$18 ~~$25~~",
    "<strike><b>$</b>40</strike>$29": "~~$40~~$29",
    '<span style="text-decoration: line-through"> $40 </span>$29': "~~$40~~ $29",
    '<span class="drawn">$40</span> $29': "~~$40~~ $29",
    '<span class="gradient">$40</span> $29': "~~$40~~ $29",
    '<span data-cents="50">$12</span>': "$12^50",
    "$12<sup>50</sup>": "$12^50",
    "$12\n<sup>50</sup>": "$12^50",
    "<del>$12<sup>50</sup></del>": "~~$12^50~~",
    '$12<span style="vertical-align: super">50</span>': "$12^50",
    '$12<span style="position: relative; top: -0.5em">50</span>': "$12^50",
    '$12<span style="font-size: 60%; vertical-align: top">50</span>': "$12^50",
    '<span style="display: inline-flex"><b>$</b><b>12</b><small>50</small></span>': "$12^50",
    "$12<sup>.50</sup>": "$12.50",
    "$1<b>250</b>": "$1250",
    "$12 <small>3 left</small>": "$12 3 left",
    '<u>$40</u> <del style="text-decoration: none">$29</del>': "$40 $29",
}
PRICE_STYLE = """<style>.drawn { position: relative }
.drawn::after { content: ""; position: absolute; inset: 50% 0 auto; border-top: 1px solid }
.gradient { background: linear-gradient(transparent 45%, red 45% 55%, transparent 55%) }
[data-cents]::after { content: attr(data-cents) }
</style>"""
NAMES = {
    '<button uk-tooltip="title: Archive; pos: top"></button>': "Archive",
    '<button data-tooltip-html="<b>Edit</b> it"></button>': "Edit it",
    '<sl-tooltip content="Flag"><button></button></sl-tooltip>': "Flag",
    '<button><span class="material-icons" aria-hidden="true">delete</span></button>': "delete icon",
    '<button data-bs-title="Print"><i class="icon"></i></button>': "Print",
    '<button data-bs-original-title="Copy" title="">×</button>': "Copy",
    '<button data-tooltip="Share"></button>': "Share",
    '<button><i data-tippy-content="Pin"></i></button>': "Pin",
    '<span data-tip="Undo"><button disabled></button></span>': "Undo",
    '<button aria-describedby="tip"></button><p id="tip" hidden>Redo</p>': "Redo",
    '<button><span class="tooltip-text" hidden>Zoom</span></button>': "Zoom",
    '<button data-bs-title="Ignored">Save</button>': "Save",
    '<button class="btn btn-sm"><i class="fa-solid fa-trash-can"></i></button>': "trash can icon",
    '<button class="p-2 text-gray-500" id="closeCart"></button>': "close cart icon",
    '<button><svg><use href="#icon-pencil"/></svg></button>': "pencil icon",
    '<button><img src="/img/shopping_bag.3f2a9c1b.svg?v=2"></button>': "shopping bag icon",
    '<button style="background-image: url(/img/heart.png)"></button>': "heart icon",
    '<button class="wishlist">\ue001</button>': "wishlist icon",
    '<button><i data-dddk-skip title="Secret" class="fa-secret"></i></button>': "",
}


async def test_prices_read_as_a_person_sees_them_in_text_and_in_names(driver):
    body = "".join(f"<p>Mug {html}</p><p><button>Buy {html}</button></p>" for html in PRICES)
    snapshot = await driver.load_page(PRICE_STYLE + body)
    assert re.findall(r"(?m)^Mug (.*)", snapshot) == list(PRICES.values())
    assert re.findall(r'button "Buy (.*)"', snapshot) == list(PRICES.values())


async def test_unlabelled_button_is_named_by_its_tooltip_or_icon(driver):
    snapshot = await driver.load_page("".join(f"<div>{html}</div>" for html in NAMES))
    assert re.findall(r'button "(.*)"', snapshot) == list(NAMES.values())


async def test_card_number_in_any_kind_of_editor_is_private(driver):
    card_number = "4242 4242 4242 4242"
    snapshot = await driver.load_page(
        f"""<div contenteditable role=combobox>{card_number}</div>
        <div style="cursor: pointer"><div contenteditable>{card_number}</div> Note</div>
        <iframe srcdoc="{card_number}<script>document.designMode = 'on'</script>"></iframe>"""
    )
    assert "4242" not in snapshot
    assert snapshot.count("private, filled") == 3


async def test_snapshot_omits_empty_values_empty_regions_and_a_repeated_heading(driver):
    snapshot = await driver.load_page("<p>Cart<h1>Cart</h1><p role=status></p><input name=note>")
    assert snapshot == '# Cart\n[1] textbox "note"'


async def test_sliders_and_spin_buttons_have_values(driver):
    snapshot = await driver.load_page(
        """<input type=range aria-label=Heat value=30>
        <div role=slider aria-label=Roast aria-valuenow=2 aria-valuemax=4 aria-valuetext=Medium
          >o</div>
        <span role=spinbutton aria-label=Bags aria-valuenow=3 aria-valuemin=1>3</span>"""
    )
    assert 'slider "Heat" type=range value="30" min="0" max="100"' in snapshot
    assert 'slider "Roast" value="2" text="Medium" min="0" max="4"' in snapshot
    assert 'spinbutton "Bags" value="3" min="1"' in snapshot


async def test_read_text_pages_through_a_long_field(driver):
    text = "".join(f'"word{index}" 😀\n' for index in range(1_200))
    options = "".join(f"<option>City {index}" for index in range(60))
    snapshot = await driver.load_page(
        f"""<textarea aria-label=Terms>{text}</textarea><select aria-label=City>{options}</select>
        <input aria-label=Pin type=password value=1234><button>Go</button>"""
    )
    assert "word100" not in snapshot
    assert "City 59" not in snapshot
    parts, start, length = [], 0, None
    while start != length:
        await driver.run_action("read_text", "Terms", start=start)
        pattern = r'value=(".*") \(characters \d+-(\d+) of (\d+)\)'
        part, *offsets = re.search(pattern, await driver.take_snapshot()).groups()
        parts.append(json.loads(part))
        start, length = map(int, offsets)
    assert "".join(parts) == text
    await driver.run_action("read_text", "City")
    assert "City 59" in await driver.take_snapshot()
    assert await driver.run_action("read_text", "Pin") == "private: "
    assert "unsuitable" in await driver.run_action("read_text", "Go")


async def test_scrollable_region_is_listed_and_scrolls(driver):
    links = "".join(f"<p><a href='/'>Row {index}</a></p>" for index in range(20))
    snapshot = await driver.load_page(
        f"""<div aria-label=Orders style="height: 100px; overflow: auto">{links}</div>
        <div id=gallery style="width: 50px; overflow-x: scroll"><p style="width: 900px">Wide</div>
        <div style="overflow: auto">Fits</div><div style="height: 3000px"></div>"""
    )
    assert re.findall("scrollable .*", snapshot) == [
        'scrollable "Orders" (scrolls down)',
        'scrollable "gallery" (scrolls right)',
    ]
    assert '"Row 5" / (out of view)' in snapshot
    assert await driver.run_action("scroll", "Orders", direction="down") == ""
    assert '"Orders" (scrolls up, down)' in await driver.take_snapshot()
    assert await driver.run_action("scroll", "Orders", direction="bottom") == "That is the end."
    await driver.run_action("scroll", "gallery", direction="right")
    snapshot = await driver.take_snapshot()
    assert '"Row 19" /\n' in snapshot
    assert '"gallery" (scrolls left, right)' in snapshot
    assert await driver.evaluate("scrollY") == 0
    await driver.run_action("scroll", direction="down")
    assert await driver.evaluate("scrollY") > 400


async def test_same_origin_frames_are_readable_and_operable(driver):
    snapshot = await driver.load_page(
        """<iframe title=Address src=/outer width=500 height=300 style="margin: 50px"></iframe>
        <div data-dddk-skip><iframe srcdoc="Skipped words"></iframe></div>
        <iframe sandbox srcdoc="Opaque words"></iframe>
        <iframe hidden srcdoc="Hidden words"></iframe>""",
        outer="""<label>City <input></label><input type=password value=words>
        <iframe src=/inner></iframe>""",
        inner="""<button onclick="top.outcome = [parent.document.querySelector('input').value,
        document.elementFromPoint(event.clientX, event.clientY) === this]">Save</button>""",
    )
    assert "(frame: Address)" in snapshot
    assert snapshot.count("cannot be read") == 1
    assert "words" not in snapshot
    await driver.run_action("fill_input", "City", value="Oslo")
    await driver.run_action("click", "Save")
    assert await driver.get_result() == ["Oslo", True]


async def test_long_list_is_read_around_the_viewport_with_its_fixed_banner(driver):
    entries = "".join(f"<li><a href='/'>Entry {index}</a></li>" for index in range(1_000))
    await driver.load_page(
        f"""<ul>{entries}</ul>
        <footer>Imprint<p style="position: fixed; top: 0"><button>Accept</button></p></footer>"""
    )
    await driver.evaluate("document.links[500].scrollIntoView()")
    snapshot = await driver.take_snapshot()
    indexes = [int(index) for index in re.findall(r"Entry (\d+)", snapshot)]
    assert indexes == list(range(indexes[0], indexes[-1] + 1))
    assert 300 < indexes[0] < 450 < 600 < indexes[-1] < 750
    assert 'button "Accept"\n' in f"{snapshot}\n"
    assert (await driver.take_snapshot(50_000)).count("Entry") == 1_000
