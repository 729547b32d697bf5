"""Measure the gzipped size of the widget's downloads, before the first open and in total."""

import gzip

from playwright.sync_api import Response, sync_playwright

from benchmarks.harness.processes import serve_model
from benchmarks.harness.report import print_table
from benchmarks.harness.workload import LAST_WORD
from benchmarks.servers import OWN_TARGET, TARGETS, run_target
from tests.services import find_chromium, find_free_port


def get_gzipped_kb(responses: list[Response]) -> float:
    """Return the gzipped kB of `responses`, including the host page, which holds only the tag."""
    return sum(len(gzip.compress(response.body())) for response in responses if response.ok) / 1000


def main() -> None:
    model_port, responses = find_free_port(), list[Response]()
    with (
        run_target(TARGETS[OWN_TARGET], model_port) as (port, _),
        serve_model(model_port, 0),
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        page.on("response", lambda response: responses.append(response))
        page.goto(f"http://127.0.0.1:{port}/?agent=picker", wait_until="networkidle")
        initial_kb = get_gzipped_kb(responses)
        page.get_by_role("button", name="Open chat").click()
        page.get_by_role("textbox", name="Message").fill("surface 5")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Gift 0").click()
        page.get_by_role("log").get_by_text(LAST_WORD).wait_for()
        rows = [
            ["Before the first open", initial_kb],
            ["After a pick and a reply", get_gzipped_kb(responses)],
        ]
    print_table(["Download, the tag's HTML included", "kB, gzipped"], rows)


if __name__ == "__main__":
    main()
