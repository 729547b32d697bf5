"""The sample of MiniWoB++ tasks. It was fixed from the task names, before any task was run.

It has the base variant of every family of tasks, except for the families in `EXCLUDED_TASKS`.
"""

import re
from importlib.util import find_spec
from pathlib import Path

EXCLUDED_TASKS = {
    "needs a password": "enter-password login-user",
    "needs colors, shapes or coordinates": """bisect-angle circle-center click-color click-shades
        click-shape count-shape count-sides daily-calendar drag-box drag-circle drag-cube
        drag-shapes drag-single-shape draw-circle draw-line find-midpoint grid-coordinate hot-cold
        identify-shape number-checkboxes resize-textarea right-angle visual-addition""",
    "needs real-time reactions": "button-delay chase-circle moving-items simon-says stock-market",
}
# Starts an episode without a time limit, and returns the text of its task.
START_SCRIPT = """(seed) => {
  Math.seedrandom(`${seed}`);
  core.EPISODE_MAX_TIME = 1e6;
  core.startEpisodeReal();
  core.clearTimer();
  return core.getUtterance();
}"""


def get_html_directory() -> Path:
    """Return the package's pages without importing it, which would import gymnasium."""
    spec = find_spec("miniwob")
    assert spec and spec.origin, "The miniwob package is not installed."
    return Path(spec.origin).parent / "html"


def get_sample() -> list[str]:
    names = {path.stem for path in (get_html_directory() / "miniwob").glob("*.html")}
    excluded_names = " ".join(EXCLUDED_TASKS.values()).split()
    # A variant's name extends that of its base, as in click-tab-2.
    return sorted(
        name
        for name in names - set(excluded_names)
        if not any(name[: match.start()] in names for match in re.finditer("-", name))
    )
