"""Measure the HTTP transport on one sync gunicorn worker, against the WebSocket on daphne.

A word's delay is the time from the model's sending it to the client's receiving it.
"""

import argparse
import asyncio
import json
import re
import statistics
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack
from typing import Any

from playwright.async_api import async_playwright

from benchmarks.harness.report import print_table
from tests.http_socket import WIDGET_INTERVALS
from tests.llm.endpoint import build_chat_stream
from tests.production.browser import Browser
from tests.production.deployment import DAPHNE, SYNC_GUNICORN, create_sqlite_deployment
from tests.production.model import run_fake_model
from tests.services import find_chromium
from tests.transports.poll_counter import count_polls

WORDS_PER_SECOND, WORD_COUNT, PAGE_INTERVAL_SECONDS = 40, 240, 0.05
_WORD_PATTERN = re.compile(r"\bw\d+x\d+z")


class TimedReplies:
    """The model's replies. It records when each word is sent."""

    def __init__(self) -> None:
        self.sent_at: dict[str, float] = {}

    def build_reply(self, prompt: str, _chunks: list[Any]) -> Iterator[Any]:
        words = [f"w{prompt}x{index}z" for index in range(WORD_COUNT)]
        parts = [word + ("\n\n" if index % 40 == 39 else " ") for index, word in enumerate(words)]
        for chunk in build_chat_stream(*parts):
            self.sent_at |= dict.fromkeys(_WORD_PATTERN.findall(str(chunk)), time.monotonic())
            yield chunk


async def receive_reply(socket: Any, prompt: int, start_delay: float) -> dict[str, float]:
    """Send a message, and return the time at which each word of its reply first arrived."""
    await asyncio.sleep(start_delay)
    await socket.send(json.dumps({"type": "say", "id": f"m{prompt}", "text": str(prompt)}))
    received_at: dict[str, float] = {}
    while len(received_at) < WORD_COUNT:
        for word in _WORD_PATTERN.findall(await socket.recv()):
            received_at.setdefault(word, time.monotonic())
    return received_at


async def measure_page(url: str, replies: asyncio.Future[Any]) -> list[float]:
    durations, browser = [], Browser()
    while not replies.done():
        start_time = time.monotonic()
        await browser.fetch_text(f"{url}/")
        durations.append(time.monotonic() - start_time)
        await asyncio.sleep(PAGE_INTERVAL_SECONDS)
    return durations


def get_percentiles_ms(seconds: list[float]) -> list[float]:
    quantiles = statistics.quantiles(seconds, n=100)
    return [1000 * quantiles[49], 1000 * quantiles[94]]


async def measure_replies(
    url: str, model: TimedReplies, count: int, uses_http: bool
) -> list[float]:
    """Return the median and the p95 of the words' delay, and then those of the page's latency."""
    async with AsyncExitStack() as stack:
        sockets = []
        for _ in range(count):
            browser = await Browser.open_site(url)
            connection = (
                browser.connect_http(url, intervals=WIDGET_INTERVALS)
                if uses_http
                else browser.connect_socket(url)
            )
            sockets.append(await stack.enter_async_context(connection))
            await sockets[-1].recv()
        replies = asyncio.gather(
            *(receive_reply(socket, index, index / count) for index, socket in enumerate(sockets))
        )
        page_durations = await measure_page(url, replies)
    arrivals = [arrival for reply in replies.result() for arrival in reply.items()]
    delays = [received_at - model.sent_at[word] for word, received_at in arrivals]
    return [*get_percentiles_ms(delays), *get_percentiles_ms(page_durations)]


async def measure_poll_rates(url: str) -> list[list[Any]]:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=find_chromium())
        page = await browser.new_page()
        await page.clock.install()
        await page.goto(url)
        await page.get_by_role("button", name="Open chat").click()
        await page.locator("#thread.loaded").wait_for()
        return [
            [name, await count_polls(page, 60 * minutes, is_hidden=is_hidden) / minutes]
            for name, minutes, is_hidden in (("Idle, visible", 2, False), ("Idle, hidden", 5, True))
        ]


async def run_benchmark(replies: int, workers: int) -> None:
    timed_replies, results = TimedReplies(), {}
    async with run_fake_model() as model:
        model.chunk_interval, model.inject_fault = 1 / WORDS_PER_SECOND, timed_replies.build_reply
        with create_sqlite_deployment(model) as site:
            servers = site.start_servers(DAPHNE, f"{SYNC_GUNICORN} --workers {workers}")
            for name, server in zip(("WebSocket", "HTTP"), servers, strict=True):
                for count in (2 * workers, replies):  # The first round warms the server up.
                    measurement = measure_replies(server.url, timed_replies, count, name == "HTTP")
                    results[name] = await asyncio.wait_for(measurement, 120)
            poll_rates = await measure_poll_rates(servers[1].url)
    titles = ("Text delay, median", "Text delay, p95", "Host page, median", "Host page, p95")
    rows = [[*row, row[2] - row[1]] for row in zip(titles, *results.values(), strict=True)]
    print_table([f"{replies} replies at once, ms", *results, "Difference"], rows)
    print_table(["An open widget on HTTP", "Requests per minute"], poll_rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replies", type=int, default=20)
    parser.add_argument("--workers", type=int, default=1)
    asyncio.run(run_benchmark(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
