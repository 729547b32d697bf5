"""Measure retrieval: top-1 accuracy, search time against PostgreSQL, and re-indexing time.

python -m benchmarks.retrieval [DIRECTORY] [--embeddings-url URL] [--passages N ...]

DIRECTORY, by default $DDDK_RETRIEVAL_SETS, has JSON files of the form {"documents": [{"id",
"title", "text"}], "queries": [{"text", "document"}]}. Without it, only synthetic text is timed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.harness.django_setup import configure_django
from benchmarks.retrieval_suite import accuracy, scale
from tests.services import run_postgres


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("directory", nargs="?", default=os.environ.get("DDDK_RETRIEVAL_SETS"))
    add("--embeddings-url", help="The base URL of an embedding server, for hybrid accuracy.")
    add("--embeddings-model", default="all-MiniLM-L6-v2")
    add("--hybrid-sets", nargs="*", default=["stackfaq", "xquad-en"])
    add("--passages", nargs="*", type=int, default=[10_000], help="The sizes of the timed indexes.")
    add("--only", choices=["accuracy", "sqlite", "postgresql"], help="Run one part.")
    return parser.parse_args()


def run_part(options: argparse.Namespace, sets: dict[str, dict], **settings: object) -> None:
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        configure_django("dddk_django", **settings)
        if options.only == "accuracy":
            accuracy.print_accuracy(sets, options)
        else:
            scale.print_timings(sets, options.passages)


def main() -> None:
    options = parse_arguments()
    paths = sorted(Path(options.directory).glob("*.json")) if options.directory else []
    sets = {path.stem: json.loads(path.read_text()) for path in paths}
    if options.only is None:  # Django is configured once in a process.
        for part in ["accuracy"] * bool(sets) + ["sqlite", "postgresql"]:
            command = [sys.executable, "-m", "benchmarks.retrieval", *sys.argv[1:], "--only", part]
            subprocess.run(command, check=True)
    elif options.only == "postgresql":
        with run_postgres() as server:
            database = {"ENGINE": "django.db.backends.postgresql", "PORT": server.port}
            database |= {"HOST": "127.0.0.1", "USER": "postgres", "NAME": "postgres"}
            run_part(options, sets, DATABASES={"default": database})
    else:
        run_part(options, sets)


if __name__ == "__main__":
    main()
