from io import StringIO
from textwrap import dedent
from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command


@pytest.fixture
def evaluate(tmp_path, db):
    """A function that runs `dddk_eval` on a file with the given text."""

    def run_command(text, *arguments):
        path, stdout = tmp_path / "cases.yaml", StringIO()
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        outcome = SimpleNamespace(exit_code=0, error="")
        try:
            call_command("dddk_eval", path, *arguments, stdout=stdout, stderr=StringIO())
        except CommandError as error:
            outcome.exit_code, outcome.error = error.returncode, str(error)
        outcome.output = stdout.getvalue()
        return outcome

    return run_command


@pytest.fixture
def install_agent(override_config, monkeypatch):
    """A function that makes a new `TaskAgent` the configured one."""
    from dddk_django import TaskAgent
    from tests.site import agents

    def set_agent(*tools, **options):
        agent = TaskAgent(system_prompt="", tools=tools, allow_present=True, **options)
        monkeypatch.setattr(agents, "evaluated", agent, raising=False)
        override_config(AGENTS={"support": "tests.site.agents.evaluated"})
        return agent

    return set_agent
