"""Regenerate `fixture/` by running `recorder.py` in a temporary export of commit 1501202."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

COMMIT = "1501202"
SOURCE_DIRECTORY = Path(__file__).resolve().parent


def generate_fixture():
    with tempfile.TemporaryDirectory() as temporary_directory:
        archive = Path(temporary_directory, "source.tar")
        checkout = Path(temporary_directory, "source")
        git_command = ["git", "archive", "--output", archive, COMMIT]
        subprocess.run(git_command, cwd=SOURCE_DIRECTORY.parents[1], check=True)
        shutil.unpack_archive(archive, checkout)
        package = checkout / "tests" / "upgrade"
        shutil.copytree(SOURCE_DIRECTORY, package, ignore=shutil.ignore_patterns("fixture"))
        environment = os.environ | {
            "DJANGO_SETTINGS_MODULE": "tests.settings",
            "DDDK_TEST_POSTGRES_PORT": "",
            "PYTHONPATH": str(checkout),
            "TMPDIR": temporary_directory,  # The settings create the SQLite file there.
        }
        script = "from tests.upgrade.recorder import record_fixture; record_fixture()"
        command = [sys.executable, "-m", "django", "shell", "--no-imports", "--command", script]
        subprocess.run(command, cwd=checkout, env=environment, check=True)
        shutil.copytree(package / "fixture", SOURCE_DIRECTORY / "fixture", dirs_exist_ok=True)


if __name__ == "__main__":
    generate_fixture()
