"""A page object that starts WebAgent tasks from the widget and answers their approvals."""

from playwright.async_api import expect


class WidgetDriver:
    def __init__(self, page, site=None, model=None):
        self.page, self.site, self.model = page, site, model
        self.transcript = page.locator("dddk-widget #turns")
        self._task_count = 0

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    async def open_page(self, body=None, path="/"):
        """Load `path` and open the panel. `body` replaces the HTML of the start page."""
        if body is not None:
            self.site.pages["start"] = body
        await self.page.goto(path)
        await self.open_panel()

    async def open_panel(self):
        await self.page.evaluate("document.querySelector('dddk-widget').open()")

    async def send_message(self, text="Run the task"):
        await self.page.get_by_role("textbox", name="Message", exact=True).fill(text)
        await self.get_button("Send").click()

    async def expect_text(self, text, locator=None):
        await expect(locator or self.transcript).to_contain_text(text)

    async def wait_for_approval(self):
        """Return the text of the open approval, once it is visible."""
        sheet = self.page.locator(".sheet.open:not([aria-busy])", has=self.get_button("Approve"))
        await expect(sheet).to_be_visible()
        return await sheet.inner_text()

    async def answer_approval(self, button_name):
        """Click `button_name` in the open approval, and return the approval's text."""
        approval_text = await self.wait_for_approval()
        await self.page.locator(".sheet.open").get_by_role("button", name=button_name).click()
        return approval_text

    async def start_task(self, *actions):
        """Queue a turn of `actions`, if any, and a final reply. Then send a message."""
        self._task_count += 1
        if actions:
            self.model.queue_turn(*actions)
        self.model.queue_reply("will_say", f"End of task {self._task_count}.")
        await self.send_message()

    async def wait_for_task_end(self):
        await self.expect_text(f"End of task {self._task_count}.")
        # The final reply is streamed before it is stored. Stop is hidden once the run has ended.
        await expect(self.page.locator("dddk-widget #stop")).to_have_attribute("hidden", "")

    async def run_task(self, *actions):
        """Run `actions`, which must need no approval, and return their tool result."""
        await self.start_task(*actions)
        await self.wait_for_task_end()
        return self.model.last_tool_result

    async def take_snapshot(self, body=None):
        """Return the snapshot that the model receives, after loading `body` if it is given."""
        if body is not None:
            await self.open_page(body)
        await self.start_task()
        await self.wait_for_task_end()
        return self.model.last_snapshot
