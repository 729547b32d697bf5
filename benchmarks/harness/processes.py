"""Start and stop child processes, with telemetry disabled."""

import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from tests.services import Service

PROJECT_ROOT = Path(__file__).resolve().parents[2]
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "TRACELOOP_TELEMETRY": "false",
    "OTEL_SDK_DISABLED": "true",
}


def build_environment(model_port: int) -> dict[str, str]:
    """Return a minimal environment that inherits no API key, proxy or tracing setting."""
    return NO_TELEMETRY | {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(PROJECT_ROOT),
        "OPENAI_BASE_URL": f"http://127.0.0.1:{model_port}/v1",
        "OPENAI_API_KEY": "unused",
    }


@contextmanager
def run_server(command: list[str], port: int, env: dict[str, str]) -> Iterator[int]:
    """Run `command` in a temporary directory and yield its pid once it listens on `port`."""
    with tempfile.TemporaryDirectory() as working_directory:
        server = Service(command, port, working_directory, cwd=working_directory, env=env)
        if server.is_ready():
            raise RuntimeError(f"Port {port} is in use.")
        server.start_process()
        try:
            yield server.process.pid
        except Exception:
            print(server.log[-3000:], file=sys.stderr)
            raise
        finally:
            server.stop_process(signal.SIGKILL)


def serve_model(port: int, rate: float) -> AbstractContextManager[int]:
    command = [
        sys.executable,
        "-m",
        "benchmarks.harness.fake_model",
        f"--port={port}",
        f"--rate={rate}",
    ]
    return run_server(command, port, build_environment(port))
