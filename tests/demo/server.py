"""Run the demo site in a subprocess."""

import os
import signal
import sys
from pathlib import Path

from tests.services import Service, find_free_port

MANAGE_COMMAND = [sys.executable, str(Path(__file__).parents[2] / "manage.py")]


def build_environment(database_path, **variables):
    """Return `os.environ` plus `variables`, without the inherited Django and model settings."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OPENAI_", "DDDK_", "DJANGO_"))
    }
    return {**inherited, "DDDK_DEMO_DB": str(database_path), **variables}


class DemoServer(Service):
    stop_signal = signal.SIGKILL

    def __init__(self, log_directory, env):
        self.env, port = env, find_free_port()
        super().__init__([*MANAGE_COMMAND, "demo", port], port, log_directory, env=env)
