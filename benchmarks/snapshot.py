"""Time a WebAgent's page snapshot in Chromium, on pages of three sizes.

    python -m benchmarks.snapshot

Half of a page's elements are in product cards with one form each, and half in a table with a link
and a checkbox per row. "first" is the first snapshot after a page load, before JIT compilation.
"""

import asyncio
from importlib.resources import files
from statistics import median

from playwright.async_api import Page, Route, async_playwright

from tests.services import find_chromium

ELEMENT_COUNTS = (500, 5_000, 50_000)
PAGE_BUDGET, LOAD_COUNT, RUN_COUNT = 12_000, 5, 5
# `handle_route` fulfills every request, so no server listens at this origin.
ORIGIN = "http://snapshot.invalid"
CARD_HTML = """<article><h3><a href="/p/{n}/">Product {n}</a></h3><p>Forty grind settings,
<b>new</b> this year.</p><form method="post"><label>Quantity <input type="number" value="1"></label>
<span>$120</span><button>Add to cart</button></form></article>"""
ROW_HTML = """<tr><td><input type="checkbox" aria-label="Select {n}"></td><td><a
href="/o/{n}/">Order {n}</a></td><td><span>Shipped</span></td><td>2
March</td><td>$120</td><td>Card</td></tr>"""
ELEMENTS_PER_CARD_AND_ROW = 20
LOAD_SCRIPT = """async () => {
  window.takeSnapshot = (await import("/web_agent/snapshot.js")).takeSnapshot;
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}"""
TIMING_SCRIPT = """(budget) => {
  const start = performance.now();
  takeSnapshot(budget);
  return performance.now() - start;
}"""


async def handle_route(route: Route) -> None:
    name = route.request.url.removeprefix(f"{ORIGIN}/")
    if name.endswith(".js"):
        return await route.fulfill(path=str(files("dddk_django") / "static/dddk_django" / name))
    numbers = range(int(name) // ELEMENTS_PER_CARD_AND_ROW)
    cards, rows = (
        "".join(template.format(n=n) for n in numbers) for template in (CARD_HTML, ROW_HTML)
    )
    html = f"<!doctype html><body>{cards}<table>{rows}</table>"
    await route.fulfill(body=html, content_type="text/html")


async def measure_snapshots(page: Page) -> list[tuple[float, float]]:
    """Return the wall-clock ms and the main thread's CPU ms of each snapshot."""
    cdp_session = await page.context.new_cdp_session(page)
    await cdp_session.send("Performance.enable", {"timeDomain": "threadTicks"})

    async def get_cpu_ms() -> float:
        metrics = (await cdp_session.send("Performance.getMetrics"))["metrics"]
        seconds = next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")
        return float(seconds) * 1000

    await page.evaluate(LOAD_SCRIPT)
    results = []
    for _ in range(RUN_COUNT + 1):
        cpu_before = await get_cpu_ms()
        wall_ms = await page.evaluate(TIMING_SCRIPT, PAGE_BUDGET)
        results.append((wall_ms, await get_cpu_ms() - cpu_before))
    return results


async def main() -> None:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=find_chromium())
        print(f"Chromium {browser.version}, medians over {LOAD_COUNT} page loads, in ms")
        print("elements  first:  wall     CPU  later:  wall     CPU")
        for size in ELEMENT_COUNTS:
            cold_runs, warm_runs = [], []
            for _ in range(LOAD_COUNT):
                page = await browser.new_page()
                await page.route("**/*", handle_route)
                await page.goto(f"{ORIGIN}/{size}")
                element_count = await page.locator("body *").count()
                cold, *warm = await measure_snapshots(page)
                cold_runs.append(cold)
                warm_runs += warm
                await page.close()
            columns = [
                tuple(map(median, zip(*runs, strict=True))) for runs in (cold_runs, warm_runs)
            ]
            print(
                f"{element_count:8}"
                + "".join(f"{wall_ms:14.1f}{cpu_ms:8.1f}" for wall_ms, cpu_ms in columns)
            )
        await browser.close()


if __name__ == "__main__":
    asyncio.run(main())
