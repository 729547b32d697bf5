import sqlite3
import subprocess
from contextlib import closing

import pytest

from demo_site.llm_config import LLMConfig
from tests.demo.server import MANAGE_COMMAND, build_environment

pytestmark = pytest.mark.xdist_group("demo")


def run_manage(*arguments, env):
    return subprocess.run([*MANAGE_COMMAND, *arguments], env=env, capture_output=True, text=True)


def test_demo_command_prints_url_and_accounts(demo):
    output = demo.log
    for line in (f"{demo.url}/", "customer / slow-pour", "staff / slow-pour", "stand-in"):
        assert line in output


def test_seeding_is_idempotent(demo):
    def dump_shop_rows():
        with closing(sqlite3.connect(demo.env["DDDK_DEMO_DB"])) as database:
            prefixes = ('INSERT INTO "shop_', 'INSERT INTO "auth_user"')
            return [line for line in database.iterdump() if line.startswith(prefixes)]

    original_rows = dump_shop_rows()
    assert run_manage("seed_demo", env=demo.env).returncode == 0
    assert dump_shop_rows() == original_rows != []


def test_shop_has_no_missing_migration(demo):
    assert run_manage("makemigrations", "shop", "--check", env=demo.env).returncode == 0


def test_port_in_use_is_rejected(demo):
    result = run_manage("demo", demo.url.rpartition(":")[2], env=demo.env)
    assert result.returncode == 1
    assert "in use" in result.stderr


def test_api_key_without_model_name_exits_with_one_line_error(tmp_path):
    result = run_manage("demo", env=build_environment(tmp_path / "db", OPENAI_API_KEY="unused"))
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "Set DDDK_MODEL" in line


@pytest.mark.parametrize(
    ("variables", "timeout"),
    [({"OPENAI_API_KEY": "unused"}, 30), ({"OPENAI_BASE_URL": "http://localhost:11434/v1"}, 600)],
)
def test_model_name_replaces_fake_llm_and_local_url_extends_timeout(variables, timeout):
    config = LLMConfig.from_environ({**variables, "DDDK_MODEL": "small"})
    assert (config.provider_settings, config.timeout) == ({"MODEL": "small"}, timeout)
