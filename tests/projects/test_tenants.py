"""Run the scenarios of the django-tenants project, which needs its own settings and PostgreSQL."""

import os
import subprocess
import sys
from pathlib import Path

from tests.services import run_postgres

PROJECT = Path(__file__).with_name("tenant_shop")


def test_scenarios_pass_with_django_tenants():
    command = [sys.executable, "-m", "pytest", "--ds=tests.projects.tenant_shop.settings", "-q"]
    command += ["--noconftest", "--tb=short", "-p", "no:cacheprovider", PROJECT / "scenarios.py"]
    with run_postgres() as server:
        environment = os.environ | {"DDDK_TEST_POSTGRES_PORT": str(server.port)}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
