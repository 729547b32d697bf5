"""The progress bar of the management commands."""

from typing import Any

from django.core.management.base import OutputWrapper
from tqdm import tqdm


class _UnformattedStream:
    """Writes to `stderr` without its error style and line ending, which other messages keep."""

    def __init__(self, stderr: OutputWrapper) -> None:
        self._stderr = stderr

    def write(self, text: str) -> None:
        self._stderr.write(text, style_func=str, ending="")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stderr, name)


def create_progress_bar(stderr: OutputWrapper, verbosity: int, **options: Any) -> Any:
    """In a log file, which cannot redraw a line, the bar is printed every 10 seconds."""
    stream: Any = _UnformattedStream(stderr)
    interval = 0.1 if stderr.isatty() else 10
    return tqdm(file=stream, mininterval=interval, disable=not verbosity, **options)
