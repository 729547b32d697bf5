"""A virtual environment for each peer library, created on first use."""

import os
import subprocess
import sys
from pathlib import Path

VENVS_DIRECTORY = Path(__file__).resolve().parents[2] / ".venv-peers"
_OPENAI = "openai==3.79.0"
REQUIREMENTS = frozendict(
    # Chainlit's dependency traceloop-sdk imports LogExporter, which opentelemetry-sdk 1.46 lacks.
    chainlit=["chainlit==2.12.0", "traceloop-sdk==0.62.4", "opentelemetry-sdk==1.45.3", _OPENAI],
    channels=["django==6.1.4", "channels==4.3.2", "daphne==4.2.3", _OPENAI],
    openai_agents=["openai-agents==0.30.0", _OPENAI],
    pydantic_ai=["pydantic-ai-slim[openai]==2.85.0", _OPENAI],
)
# Chainlit 2.12 requires Python < 3.14, so `peers.chainlit_app` and its imports must run on 3.13.
PYTHON_VERSIONS = frozendict(chainlit="3.13")


def get_interpreter(venv_name: str | None) -> str:
    """Return the interpreter of the environment `venv_name`, or `sys.executable` for None."""
    if venv_name is None:
        return sys.executable
    directory = VENVS_DIRECTORY / venv_name
    interpreter, marker_file = str(directory / "bin" / "python"), directory / "installed"
    requirements = REQUIREMENTS[venv_name]
    if not marker_file.exists() or marker_file.read_text().split() != requirements:
        print(f"Installing {venv_name}", file=sys.stderr)
        _create_venv(directory, PYTHON_VERSIONS.get(venv_name))
        subprocess.run([interpreter, "-m", "pip", "install", "-q", *requirements], check=True)
        marker_file.write_text("\n".join(requirements))
    return interpreter


def _create_venv(directory: Path, python_version: str | None) -> None:
    executable, env = sys.executable, None
    if python_version:
        # A pyenv shim runs only the selected version.
        executable, env = f"python{python_version}", os.environ | {"PYENV_VERSION": python_version}
    try:
        subprocess.run([executable, "-m", "venv", "--clear", directory], env=env, check=True)
    except FileNotFoundError:
        sys.exit(f"The peer {directory.name!r} requires {executable} on PATH.")
