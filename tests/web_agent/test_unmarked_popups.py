"""Popups and focus traps that have no role, into which the widget moves."""

from playwright.async_api import expect

from tests.web_agent.scripted_model import build_action

FORM_POPUP_PAGE = """<form><div id=popup><button type=button id=pick>Pick</button></div></form>
<script>clicks = [];
addEventListener("pointerdown", ({target}) => (popup.hidden = !popup.contains(target)), true);
popup.addEventListener("click", ({target}) => clicks.push(target.localName))</script>"""
TRAP_PAGE = """<div id=cover style="position: fixed; inset: 0"></div>
<script>function openTrap(installTrap) {
  cover.innerHTML = "<div><input aria-label=Gift></div>";
  const trap = cover.firstChild, field = trap.firstChild;
  field.focus();
  installTrap(trap, (target) => trap.isConnected && !trap.contains(target), () => field.focus());
}</script>"""
FOCUS_TRAPS = [
    "addEventListener('focusin', (e) => isOutside(e.target) && refocus(), true)",
    "trap.addEventListener('focusout', (e) => isOutside(e.relatedTarget) && refocus())",
    "setInterval(() => isOutside(document.activeElement) && refocus(), 20)",
    "addEventListener('mousedown', (e) => isOutside(e.target) && e.preventDefault(), true)",
    "document.querySelector('dddk-widget').inert = true",
]


async def test_popup_in_a_form_stays_open_and_receives_no_click_in_the_chat(widget):
    await widget.open_page(FORM_POPUP_PAGE)
    widget.model.queue_turn(build_action("click", "Pick")).queue_reply("will_say", "Picked.")
    await widget.page.evaluate("document.querySelector('dddk-widget').send('Run the task')")
    await widget.wait_for_approval()
    await widget.page.get_by_role("textbox", name="Message").click()
    await widget.answer_approval("Approve")
    await widget.expect_text("Picked.")
    assert await widget.page.evaluate("clicks") == ["button"]


async def test_message_box_is_usable_in_each_kind_of_focus_trap(widget):
    page, message_box = widget.page, widget.page.get_by_role("textbox", name="Message")
    await widget.open_page(TRAP_PAGE)
    await expect(message_box).to_be_focused()
    async with page.expect_response("**/dialog-mount.js") as response_info:
        await page.evaluate("openTrap(() => {})")
    await page.evaluate("(url) => import(url)", (await response_info.value).url)
    for script in FOCUS_TRAPS:
        await page.evaluate(f"openTrap((trap, isOutside, refocus) => {{ {script} }})")
        await message_box.click()
        await expect(page.locator("#cover dddk-widget"), script).to_have_count(1)
        await page.keyboard.type("Hi")
        await expect(message_box, script).to_have_value("Hi")
        await message_box.clear()
        await page.evaluate("cover.replaceChildren()")
        await expect(page.locator("body > dddk-widget")).to_have_count(1)
