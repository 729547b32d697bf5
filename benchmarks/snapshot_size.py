"""Compare the size of a WebAgent's snapshot with Playwright's ARIA snapshot of the same pages.

    python -m benchmarks.snapshot_size

Sizes are in characters, and neither snapshot is truncated. Playwright's default snapshot has no
element references, so a model cannot act on it. Its "ai" mode adds them.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Page, Route, sync_playwright

from benchmarks.harness.report import print_table
from benchmarks.miniwob.sample import START_SCRIPT, get_html_directory, get_sample
from dddk_django.widget.assets import STATIC_DIRECTORY
from tests.demo.server import DemoServer, build_environment
from tests.projects.oscar_shop.server import OscarServer
from tests.services import find_chromium

# `serve_file` fulfills every request, so no server listens at this origin.
MINIWOB_ORIGIN = "http://miniwob.invalid"
DEMO_PATHS = ("/", "/products/g2/", "/help/", "/cart/", "/sign-in/")
ADMIN_PATHS = ("/admin/", "/admin/auth/user/", "/admin/auth/user/1/change/")
OSCAR_PATHS = ("/catalogue/", "/catalogue/stoneware-mug_1/", "/basket/", "/accounts/login/")
SNAPSHOT_SCRIPT = """async () => {
  const excluded = "dddk-widget, dddk-palette, #query, #reward-display";
  for (const element of document.querySelectorAll(excluded)) element.remove();
  return (await import("/driver/web_agent/snapshot.js")).takeSnapshot(1e6);
}"""


def serve_file(route: Route) -> None:
    path = route.request.url.split("/", 3)[3]
    is_driver = path.startswith("driver/")
    file = (
        STATIC_DIRECTORY / path.removeprefix("driver/")
        if is_driver
        else get_html_directory() / path
    )
    route.fulfill(path=file) if file.is_file() else route.abort()


def visit_urls(page: Page, origin: str, paths: tuple[str, ...]) -> Iterator[None]:
    for path in paths:
        response = page.goto(origin + path)
        assert response and response.ok, f"{path} did not load."
        yield


def visit_admin(page: Page, origin: str) -> Iterator[None]:
    page.goto(f"{origin}/admin/")
    page.get_by_label("Username").fill("staff")
    page.get_by_label("Password:", exact=True).fill("slow-pour")
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url(f"{origin}/admin/")
    yield from visit_urls(page, origin, ADMIN_PATHS)


def visit_miniwob(page: Page) -> Iterator[None]:
    for task in get_sample():
        page.goto(f"{MINIWOB_ORIGIN}/miniwob/{task}.html")
        page.evaluate(START_SCRIPT, 100)
        yield


def measure_pages(page: Page, visits: Iterator[None]) -> list[object]:
    sizes = [
        (
            len(page.evaluate(SNAPSHOT_SCRIPT)),
            len(page.locator("body").aria_snapshot()),
            len(page.locator("body").aria_snapshot(mode="ai")),
        )
        for _ in visits
    ]
    own_size, default_size, ai_size = map(sum, zip(*sizes, strict=True))
    return [
        len(sizes),
        own_size,
        default_size,
        own_size / default_size,
        ai_size,
        own_size / ai_size,
    ]


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as demo_directory,
        tempfile.TemporaryDirectory() as oscar_directory,
        DemoServer(demo_directory, build_environment(Path(demo_directory, "db.sqlite3"))) as demo,
        OscarServer(oscar_directory) as oscar,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        page.route("**/driver/**", serve_file)
        page.route(f"{MINIWOB_ORIGIN}/**", serve_file)
        rows = [
            ["The demo shop", *measure_pages(page, visit_urls(page, demo.url, DEMO_PATHS))],
            ["The Django admin", *measure_pages(page, visit_admin(page, demo.url))],
            ["django-oscar", *measure_pages(page, visit_urls(page, oscar.url, OSCAR_PATHS))],
            ["MiniWoB++", *measure_pages(page, visit_miniwob(page))],
        ]
    print_table(["Site", "Pages", "WebAgent", "ARIA", "Ratio", 'ARIA, "ai" mode', "Ratio"], rows)


if __name__ == "__main__":
    main()
