"""The translation catalogs match the source. `scripts/messages` updates them."""

import gettext
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dddk_django

PACKAGE_DIRECTORY = Path(dddk_django.__file__).parent
LOCALES = sorted(directory.name for directory in (PACKAGE_DIRECTORY / "locale").iterdir())
PLACEHOLDER_PATTERN = re.compile(r"%(?:\(\w+\))?.?")

parametrize_locales = pytest.mark.parametrize("locale", LOCALES)
requires_gettext = pytest.mark.skipif(
    not shutil.which("msgfmt"),
    reason="GNU gettext is not on PATH. On Debian: apt-get install gettext",
)


def get_catalog_path(locale, suffix, package_directory=PACKAGE_DIRECTORY):
    return package_directory / "locale" / locale / "LC_MESSAGES" / f"django.{suffix}"


def load_compiled_catalog(path):
    """Return the messages in `path`. The bytes of a .mo file depend on the msgfmt version."""
    with path.open("rb") as file:
        return gettext.GNUTranslations(file)._catalog


def run_command(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr


@pytest.fixture(scope="module")
def source_catalog_path(tmp_path_factory):
    package_copy = tmp_path_factory.mktemp("messages") / "package"
    shutil.copytree(
        PACKAGE_DIRECTORY,
        package_copy,
        ignore=shutil.ignore_patterns("__pycache__", "locale", "static"),
    )
    (package_copy / "locale").mkdir()
    env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    run_command(
        sys.executable, "-Pm", "django", "makemessages", "-l", "en", cwd=package_copy, env=env
    )
    return get_catalog_path("en", "po", package_copy)


@requires_gettext
@parametrize_locales
def test_every_source_message_is_translated(locale, source_catalog_path):
    # msgcmp fails on a message that is absent, empty or fuzzy.
    run_command(
        "msgcmp", "--no-fuzzy-matching", get_catalog_path(locale, "po"), source_catalog_path
    )


@requires_gettext
@parametrize_locales
def test_compiled_catalog_is_up_to_date(locale, tmp_path):
    run_command("msgfmt", "--check", "-o", tmp_path / "expected.mo", get_catalog_path(locale, "po"))
    assert load_compiled_catalog(get_catalog_path(locale, "mo")) == load_compiled_catalog(
        tmp_path / "expected.mo"
    )


@parametrize_locales
def test_translation_has_the_placeholders_of_its_source(locale):
    for key, translation in load_compiled_catalog(get_catalog_path(locale, "mo")).items():
        source = key[0] if isinstance(key, tuple) else key  # Plural keys are (id, index).
        assert sorted(PLACEHOLDER_PATTERN.findall(translation)) == sorted(
            PLACEHOLDER_PATTERN.findall(source)
        ), key
