"""The Wagtail recipe of docs/hosts.md, on a project with two sites."""

import os
import signal
import sys
from pathlib import Path

from playwright.async_api import expect

from tests.browser.widget_page import WidgetPage
from tests.projects.oscar_shop.model import format_script
from tests.services import Service, find_free_port

SOUTH_PAGE_ID = 7


async def test_search_and_cards_are_limited_to_the_visitors_site(browser, tmp_path):
    port, module = find_free_port(), "tests.projects.wagtail_site"
    env = {"DJANGO_SETTINGS_MODULE": f"{module}.settings", "WAGTAIL_SITE_DIRECTORY": str(tmp_path)}
    options = {"env": os.environ | env, "cwd": Path(__file__).parents[3]}
    server = Service([sys.executable, "-m", module, port], port, tmp_path, **options)
    server.stop_signal = signal.SIGKILL
    surface = {"root": {"kind": "MediaCard", "id": SOUTH_PAGE_ID}}
    with server:
        async with await browser.new_context(reduced_motion="reduce") as context:
            widget = WidgetPage(await context.new_page())
            for name, other_name in (("north", "south"), ("south", "north")):
                await widget.page.goto(f"http://{name}.localhost:{port}/chat/")
                search = {"tool": "search_pages", "args": {"query": "delivery"}}
                await widget.send_message(format_script(search))
                await widget.wait_for_reply(f"Delivery {name}")
                for hidden_text in (other_name, "draft", "private"):
                    await expect(widget.log).not_to_contain_text(hidden_text)
                present = {"tool": "present_surface", "args": {"surface": surface}}
                await widget.send_message(format_script(present))
                if name == "north":
                    await widget.wait_for_reply("Nothing available")
            link = widget.log.get_by_role("link", name="Delivery south")
            await expect(link).to_have_attribute("href", "/delivery-south/")
