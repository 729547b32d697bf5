"""A task runs once, in its own tab, despite other tabs, reconnects and new messages."""

from playwright.async_api import expect

from tests.client import wait_until
from tests.web_agent.driver import WidgetDriver
from tests.web_agent.scripted_model import build_action

CHECKBOXES = (
    "<label><input type=checkbox id=first>One</label>"
    "<p><label><input type=checkbox id=second>Two</label>"
)


async def test_only_the_task_tab_acts_when_another_tab_approves(widget):
    form = "<form method=post action='/save/'><input name=note aria-label=Note>"
    await widget.open_page(f"{form}<button>Save</button></form>")
    other_tab = WidgetDriver(await widget.page.context.new_page())
    await other_tab.open_page()
    await widget.start_task(
        build_action("fill_input", "Note", value="Hello"), build_action("click", "Save")
    )
    await other_tab.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert widget.page.url.endswith("/p/saved/")
    await expect(other_tab.page.locator("input[name=note]")).to_be_empty()
    assert widget.site.posted_bodies == [{"note": "Hello"}]


async def test_duplicated_tab_does_not_run_actions(widget):
    await widget.open_page(CHECKBOXES)
    async with widget.page.expect_popup() as popup:
        await widget.page.evaluate("open('/')")  # The new tab copies sessionStorage.
    duplicate_tab = WidgetDriver(await popup.value)
    await expect(duplicate_tab.get_button("Send")).to_be_visible()
    await widget.run_task(build_action("navigate", path="/p/next/"))
    await duplicate_tab.expect_text("End of task 1.")
    assert widget.site.requested_paths == ["/", "/", "/p/next/"]


async def test_socket_reconnect_does_not_repeat_an_action(widget):
    await widget.open_page(
        """<p id=counter>0</p>
        <button data-dddk-safe onclick="counter.textContent++; socket.close()">Go</button>
        <script>WebSocket = class extends WebSocket {
          constructor(url) { window.socket = super(url) } }</script>"""
    )
    assert "Done" in await widget.run_task(build_action("click", "Go"))
    await expect(widget.page.locator("#counter")).to_have_text("1")


async def test_message_sent_during_a_turn_starts_a_task_with_page_access(widget):
    await widget.open_page(CHECKBOXES)
    gate = widget.model.will_hold("Thinking")
    await widget.send_message("Check one")
    await wait_until(lambda: widget.model.requests)
    await widget.start_task(build_action("click", "Two"))
    await widget.expect_text("Run the task", widget.page.locator("#queued"))
    gate.set()
    await widget.wait_for_task_end()
    await expect(widget.page.locator("#second")).to_be_checked()
