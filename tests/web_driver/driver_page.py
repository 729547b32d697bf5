"""One browser page, in either engine, on which the driver's modules run without a server."""

import asyncio
import json
import re
import time
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

from dddk_django.widget.assets import STATIC_DIRECTORY
from tests.client import TIMEOUT_SECONDS

NODE_MODULES_DIRECTORY = Path(__file__).parents[1] / "widgets/node_modules"
DIRECTORIES = {
    "static": STATIC_DIRECTORY,
    "npm": NODE_MODULES_DIRECTORY,
    "tests": Path(__file__).parent,
}


class PageHandler(SimpleHTTPRequestHandler):
    """Serves `DIRECTORIES`, and the HTML of `pages` by path."""

    pages = {}

    def translate_path(self, path):
        _, prefix, relative_path = f"{path}/".split("/", 2)
        return str(DIRECTORIES.get(prefix, DIRECTORIES["tests"]) / relative_path.rstrip("/"))

    def do_GET(self):
        if self.path not in self.pages:
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"<!doctype html><body>{self.pages[self.path]}".encode())

    def end_headers(self):
        self.send_header("Cache-Control", "no-store" if self.path in self.pages else "max-age=600")
        super().end_headers()

    def log_message(self, *arguments):
        pass


class DriverPage:
    """`open_url` and `evaluate` are coroutine functions. `evaluate` takes an expression."""

    def __init__(self, origin, open_url, evaluate):
        self.origin, self._open_url, self.evaluate = origin, open_url, evaluate

    async def load_page(self, body, **other_pages):
        """Load `body`, and return its snapshot. `other_pages` are served at /NAME."""
        path = f"/page-{len(PageHandler.pages)}"
        PageHandler.pages |= {path: body} | {f"/{name}": html for name, html in other_pages.items()}
        await self._open_url(self.origin + path)
        await self.wait_until(
            f"location.pathname === '{path}' && document.readyState === 'complete'"
        )
        return await self.take_snapshot()

    async def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not await self.evaluate(f"Boolean({condition})"):
            assert time.monotonic() < deadline, f"{condition}\n{await self.take_snapshot()}"
            await asyncio.sleep(0.02)

    async def _call_harness(self, name, *arguments):
        call = f"harness.{name}(...{json.dumps(arguments)})"
        return await self.evaluate(f"import('/tests/harness.js').then((harness) => {call})")

    async def take_snapshot(self, budget=12_000):
        return await self._call_harness("takeSnapshot", budget)

    async def run_action(self, action, element=None, *, wait=False, **args):
        """`element` and `to` are texts from snapshot lines. With `wait`, wait until it is idle."""
        snapshot = await self.take_snapshot()
        for key, text in {"element": element, "to": args.get("to")}.items():
            if text is not None:
                match = re.search(rf"(?m)^\[(\d+)\] .*{re.escape(text)}", snapshot)
                assert match, f"No element matches {text!r} in the snapshot:\n{snapshot}"
                args[key] = int(match[1])
        return await self._call_harness("runAction", action, args | {"shouldWait": wait})

    async def get_result(self):
        """Return what the page's script has assigned to `window.outcome`."""
        return await self.evaluate("window.outcome ?? null")
