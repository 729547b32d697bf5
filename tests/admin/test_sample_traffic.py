import subprocess

import pytest

from tests.demo.server import MANAGE_COMMAND, build_environment

pytestmark = pytest.mark.database
SCRIPT = """
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from dddk_django.models import AgentSession
from demo_site.sample_traffic import seed_sample_traffic

call_command("migrate", verbosity=0)
call_command("seed_demo")
seed_sample_traffic()
count = AgentSession.objects.count()
seed_sample_traffic()
assert AgentSession.objects.count() == count > 500
assert not AgentSession.objects.exclude(title__startswith="Sample: ").exists()

client = Client(SERVER_NAME="localhost")
client.force_login(User.objects.get(username="staff"))
for page in ["dashboard", "inbox", "replyreview", "firstreply", *(f"agentsession/{s.pk}/change" for s in AgentSession.objects.all()[:30])]:
    response = client.get(f"/admin/dddk_django/{page}/")
    assert response.status_code == 200
    print(response.text)
"""  # noqa: E501


def test_sample_traffic_is_idempotent_labelled_and_renders_in_admin(tmp_path):
    command = [*MANAGE_COMMAND, "shell", "-c", SCRIPT]
    env = build_environment(tmp_path / "db.sqlite3")
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for expected in ("Sample data.", "Burr grinder", "cracked hopper", "Shown to the visitor"):
        assert expected in result.stdout
    for expected in ("Which one would they like?", "Too vague", "Median: ", "barista course"):
        assert expected in result.stdout
