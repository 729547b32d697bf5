import os
import subprocess
import sys

import pytest
from django.core import checks
from django.db import connections
from django.urls import include, path, re_path

from dddk_django import AgentSession, Piece, TaskAgent
from tests.site.pieces import ProductCard

urlpatterns = [re_path("", lambda request: None), path("dddk/", include("dddk_django.urls"))]
agent_with_misspelled_permission = TaskAgent(system_prompt="", permission="site.veiw_order")
agent_with_session = TaskAgent(system_prompt="", session=AgentSession())
agent_with_unknown_piece = TaskAgent(system_prompt="", pieces=["Hologram"])


class PieceWithoutTemplate(Piece):
    template_name = "nowhere.html"


class PieceWithUnknownLookup(ProductCard):
    lookup_field = "code"
    code: str


class PieceWithInstanceMethod(ProductCard):
    def get_queryset(self, ctx): ...


def run_checks_by_id(**options):
    return {
        message.id.removeprefix("dddk_django."): f"{message.msg} {message.hint}"
        for message in checks.run_checks(tags=["dddk_django"], **options)
    }


def test_valid_configuration_has_no_messages():
    assert run_checks_by_id() == {}


@pytest.mark.parametrize(
    ("keys", "check_id", "expected_text"),
    [
        ({"AGENT": {}}, "E001", "Rename it to AGENTS"),
        ({"LLM": {"default": {"model": "m"}}}, "E001", "Rename it to MODEL"),
        ({"LLM": {"default": {"MODEL": "m", "TEMPERATURE": 1}}}, "E001", "go in OPTIONS"),
        ({"LLM": {"MODEL": "m"}}, "E001", "listed by alias"),
        ({"LLM": {"default": {"PRICES": {"INPUT": 1, "OUTPUT": 1, "X": 1}}}}, "E001", "INPUT"),
        ({"LIMITS": {"TOOL_SECONDS": 0}}, "E001", "greater than 0"),
        ({"AGENTS": {"a": "no.such"}}, "E002", "No module named 'no'"),
        ({"AGENTS": {"a": "dddk_django.TaskAgent"}}, "E002", "not an agent"),
        ({"AGENTS": {"a": f"{__name__}.agent_with_session"}}, "E002", "every visitor would share"),
        ({"PIECES": {"Mine": "decimal.Decimal"}}, "E002", "Piece"),
        ({"LLM": {"default": {"BACKEND": "no.Such"}}}, "E002", "Provider subclass"),
        ({"LLM": {"default": {}}}, "E003", "names no model"),
        ({"LLM": {}}, "E003", 'Add "default"'),
        ({"AGENTS": {"a": f"{__name__}.agent_with_unknown_piece"}}, "E004", "Hologram"),
        ({"PIECES": {"Bare": f"{__name__}.PieceWithoutTemplate"}}, "E005", "nowhere.html"),
        ({"PIECES": {"MediaCard": f"{__name__}.PieceWithUnknownLookup"}}, "E008", "'code'"),
        ({"PIECES": {"MediaCard": f"{__name__}.PieceWithInstanceMethod"}}, "E008", "@classmethod"),
        (
            {"AGENTS": {"a": f"{__name__}.agent_with_misspelled_permission"}},
            "W007",
            "'site.view_order'",
        ),
        ({"LLM": {}, "AGENTS": {}}, "W001", "Add DDDK"),
        ({"LLM": {"default": {"MODEL": "m"}}}, "W002", "OPENAI_API_KEY"),
        ({"PIECES": {"Mediacard": "tests.site.pieces.ProductCard"}}, "W003", "'MediaCard'"),
    ],
)
def test_invalid_setting_is_reported_with_hint(
    override_config, monkeypatch, keys, check_id, expected_text
):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    override_config(**keys)
    assert list(run_checks_by_id()) == [check_id]
    assert expected_text in run_checks_by_id()[check_id]


@pytest.mark.parametrize(
    ("changes", "check_id"),
    [
        ({"TEMPLATES": []}, "E005"),
        ({"ROOT_URLCONF": __name__}, "E006"),
        ({"ROOT_URLCONF": "tests.site.urls_without_widget"}, "E006"),
        ({"MIDDLEWARE": []}, "E007"),
    ],
)
def test_invalid_project_setting_is_reported(settings, changes, check_id):
    for name, value in changes.items():
        setattr(settings, name, value)
    assert list(run_checks_by_id()) == [check_id]


def test_unsupported_database_is_reported(monkeypatch):
    monkeypatch.setattr(connections["default"], "vendor", "oracle")
    assert list(run_checks_by_id()) == ["E009"]


def test_wsgi_project_has_no_warning(settings):
    settings.DEBUG = True
    del settings.ASGI_APPLICATION
    settings.INSTALLED_APPS = settings.INSTALLED_APPS[1:]
    assert list(run_checks_by_id()) == []


def test_deployment_checks(settings, override_config):
    override_config(LLM={"default": {"MODEL": "m", "BASE_URL": "http://models.example.com/v1"}})
    settings.CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
    settings.SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
    assert sorted(run_checks_by_id(include_deployment_checks=True)) == [
        "W101",
        "W102",
        "W103",
        "W104",
        "W106",
    ]

    prices = {"INPUT": 1, "OUTPUT": 2}
    local = {"MODEL": "m", "BASE_URL": "http://127.0.0.1:1/v1", "PRICES": prices}
    override_config(LLM={"default": local}, RETENTION_DAYS=90)
    settings.CHANNEL_LAYERS = {}
    settings.SESSION_ENGINE = "django.contrib.sessions.backends.cached_db"
    assert list(run_checks_by_id(include_deployment_checks=True)) == ["W105"]


def test_misspelled_setting_is_reported_without_traceback(tmp_path):
    (tmp_path / "typo.py").write_text("from tests.settings import *\nDDDK['AGENT'] = {}")
    command = [sys.executable, "-m", "django", "check", "--settings=typo"]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    stderr = subprocess.run(command, env=env, capture_output=True, text=True).stderr
    assert "Rename it to AGENTS" in stderr
    assert "Traceback" not in stderr
