"""Solve MiniWoB++ tasks through the widget, a real server and Chromium, with a rule-based model.

    python -m benchmarks.miniwob [--seeds 1 2 3] [--trace] [TASK...]

An episode is solved if it earns the full reward. Its time limit is lifted. The visitor presses
Approve, with the mouse, whenever it appears. No task sends a request.
"""

import argparse
import asyncio
import contextlib
import socket
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import uvicorn
from playwright.async_api import Browser, Page, async_playwright
from playwright.async_api import TimeoutError as PlaywrightTimeoutError

from benchmarks.harness.report import print_table
from benchmarks.miniwob import form_rules, pointer_rules  # noqa: F401 (They register the rules.)
from benchmarks.miniwob.sample import START_SCRIPT, get_sample
from tests.services import find_chromium

EPISODE_TIMEOUT_SECONDS = 45
SEND_SCRIPT = """async (task) => {
  const widget = document.querySelector("dddk-widget");
  window.app = await widget.connect();
  await widget.send(task);
}"""
# Returns the turn number of an open approval, or another truthy value if the episode has ended.
STATE_SCRIPT = """() => {
  if (WOB_DONE_GLOBAL) return "done";
  const button = app.root.querySelector(".sheet.open:not([aria-busy]) button:enabled");
  if (button) return app.state.open[0];
  return app.getElement("turns").textContent.match(/Finished\\.|I have (stopped|not finished)/);
}"""


@dataclass(frozen=True)
class Episode:
    task: str
    seed: int
    is_solved: bool
    approval_count: int


async def run_episode(page: Page, task: str, seed: int, worker_index: int) -> Episode:
    await page.goto(f"/miniwob/{task}.html?agent=worker{worker_index}&session={task}-{seed}")
    await page.evaluate(SEND_SCRIPT, await page.evaluate(START_SCRIPT, seed))
    approval_turns = set[int]()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(EPISODE_TIMEOUT_SECONDS):
            while True:
                handle = await page.wait_for_function(STATE_SCRIPT, polling=100, timeout=0)
                if not isinstance(turn := await handle.json_value(), int):
                    break
                approval_turns.add(turn)
                # The card may still be moving, or may be answered already.
                with contextlib.suppress(PlaywrightTimeoutError):
                    await page.get_by_role("button", name="Approve").click(timeout=2_000)
    reward = await page.evaluate("WOB_RAW_REWARD_GLOBAL")
    await page.evaluate("app.send({ type: 'stop' })")
    return Episode(task, seed, reward > 0.999, len(approval_turns))


async def run_worker(
    browser: Browser,
    site: ModuleType,
    url: str,
    worker_index: int,
    jobs: Iterator[tuple[str, int]],
    prints_trace: bool,
) -> list[Episode]:
    context = await browser.new_context(base_url=url, reduced_motion="reduce")
    page, model, episodes = await context.new_page(), site.MODELS[worker_index], []
    for task, seed in jobs:
        model.start_episode()
        episodes.append(episode := await run_episode(page, task, seed, worker_index))
        if prints_trace and not episode.is_solved:
            print(episode, model.trace[0].partition("\n")[0], *model.trace[-2:], sep="\n")
    return episodes


async def run_episodes(site: ModuleType, options: argparse.Namespace) -> list[Episode]:
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    server = uvicorn.Server(uvicorn.Config(site.application, log_level="error", lifespan="off"))
    server_task = asyncio.create_task(server.serve([listener]))
    jobs = ((task, seed) for seed in options.seeds for task in options.tasks or get_sample())
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=find_chromium(), args=["--disable-gpu"]
        )
        results = await asyncio.gather(
            *(
                run_worker(browser, site, url, index, jobs, options.trace)
                for index in range(site.WORKER_COUNT)
            )
        )
    server.should_exit = True
    await server_task
    return [episode for episodes in results for episode in episodes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--seeds", nargs="+", type=int, default=[100])
    parser.add_argument("--trace", action="store_true", help="Print each failure's last step.")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "StreamingHttpResponse must consume")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        episodes = asyncio.run(run_episodes(import_module("benchmarks.miniwob.site"), options))
    solved_count = sum(episode.is_solved for episode in episodes)
    approval_counts = Counter(min(episode.approval_count, 2) for episode in episodes)
    print_table(
        ["Episodes", "Solved", "Solved, %", "No approval", "One approval", "More approvals"],
        [
            [len(episodes), solved_count, 100 * solved_count / len(episodes)]
            + [approval_counts[count] for count in range(3)]
        ],
    )
    for episode in episodes:
        if not episode.is_solved or episode.approval_count > 1:
            print(episode)


if __name__ == "__main__":
    main()
