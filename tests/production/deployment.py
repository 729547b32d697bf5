"""The host project, with a separate database and any number of server processes."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psycopg

from tests.production.browser import Browser
from tests.services import Service, find_free_port

ROOT = Path(__file__).parents[2]
ASGI = "tests.production.host.asgi:application"
WSGI = "tests.production.host.wsgi:application"
DAPHNE = f"daphne -v 0 -b 127.0.0.1 -p {{port}} {ASGI}"
UVICORN = f"uvicorn --log-level warning --port {{port}} {ASGI}"
GUNICORN = f"gunicorn --preload --threads 4 -b 127.0.0.1:{{port}} {WSGI}"
SYNC_GUNICORN = f"gunicorn --preload -b 127.0.0.1:{{port}} {WSGI}"
PUBSUB = "channels_redis.pubsub.RedisPubSubChannelLayer"
CORE = "channels_redis.core.RedisChannelLayer"
TEMPLATE_DATABASE = "migrated"


def build_channel_layers(backend, redis):
    # A host name, not an address: name resolution needs a thread, also during interpreter exit.
    hosts = [f"redis://localhost:{redis.port}"]
    return {"default": {"BACKEND": backend, "CONFIG": {"hosts": hosts}}}


class Deployment:
    def __init__(self, postgres, name, directory, model_url, dddk, database, settings):
        self.postgres, self.name, self.directory, self.servers = postgres, name, directory, []
        self.charge_log = Path(directory, "ledger")
        self.charge_log.touch()
        parameters = {"HOST": "127.0.0.1", "PORT": postgres.port, "USER": "postgres", "NAME": name}
        self.settings = {
            "SECRET_KEY": name,
            "DATABASES": {
                "default": {"ENGINE": "django.db.backends.postgresql", **parameters} | database
            },
            "DDDK": {
                "LLM": {"default": {"MODEL": "fake", "BASE_URL": model_url}},
                "AGENTS": {"support": "tests.production.host.agents.support"},
            }
            | dddk,
            "CHARGE_LOG_PATH": str(self.charge_log),
            "LLM_TIMEOUT": 120,
        } | settings

    def _get_popen_options(self, **settings):
        environment = {
            "DJANGO_SETTINGS_MODULE": "tests.production.host.settings",
            "HOST_SETTINGS": json.dumps(self.settings | settings),
            "XDG_RUNTIME_DIR": self.directory,
        }
        return {"cwd": ROOT, "env": os.environ | environment}

    def start_servers(self, *commands, **settings):
        """Start one server per command, concurrently. `{port}` is replaced by a free port."""
        servers = []
        for command in commands:
            arguments = command.format(port=(port := find_free_port())).split()
            options = self._get_popen_options(**settings)
            servers.append(
                Service([sys.executable, "-m", *arguments], port, self.directory, **options)
            )
            self.servers.append(servers[-1])
            servers[-1].spawn_process()
        for server in servers:
            server.wait_until_ready()
        return servers

    def run_command(self, *arguments, **settings):
        command = [sys.executable, "-m", "django", *arguments]
        result = subprocess.run(
            command, capture_output=True, text=True, **self._get_popen_options(**settings)
        )
        assert (result.returncode, result.stderr) == (0, ""), result.stderr
        return result.stdout

    def create_browsers(self, count):
        ticket, *session_keys = self.run_command("create_visitors", str(count)).split()
        return [Browser(ticket, sessionid=key) for key in session_keys]

    def execute_sql(self, query, *values, database=None):
        parameters = {
            "host": "127.0.0.1",
            "port": self.postgres.port,
            "dbname": database or self.name,
        }
        with psycopg.connect(**parameters, user="postgres", autocommit=True) as connection:
            cursor = connection.execute(query, values or None)
            return cursor.fetchall() if cursor.description else None

    @property
    def logs(self):
        return "".join(server.log for server in self.servers)

    def _create_database(self):
        def execute_admin_sql(query):
            return self.execute_sql(query, database="postgres")

        if not execute_admin_sql(
            f"SELECT 1 FROM pg_database WHERE datname = '{TEMPLATE_DATABASE}'"
        ):
            execute_admin_sql(f"CREATE DATABASE {TEMPLATE_DATABASE}")
            default = self.settings["DATABASES"]["default"] | {
                "NAME": TEMPLATE_DATABASE,
                "OPTIONS": {},
            }
            self.run_command(
                "migrate", "--run-syncdb", "--skip-checks", DATABASES={"default": default}
            )
        execute_admin_sql(f"CREATE DATABASE {self.name} TEMPLATE {TEMPLATE_DATABASE}")


@contextmanager
def create_sqlite_deployment(model, *, dddk=None, **settings):
    """Yield a `Deployment` with Django's default database and no `ASGI_APPLICATION`."""
    with tempfile.TemporaryDirectory(prefix="dddk-host-") as directory:
        database = {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{directory}/db.sqlite3"}
        settings = {"ASGI_APPLICATION": None} | settings
        no_server = SimpleNamespace(port="")
        site = Deployment(no_server, "host", directory, model.url, dddk or {}, database, settings)
        site.run_command("migrate", "--run-syncdb", "--skip-checks")
        try:
            yield site
        finally:
            for server in site.servers:
                server.stop_process(signal.SIGKILL)


@contextmanager
def create_deployment(postgres, model, *, dddk=None, database=None, **settings):
    """Yield a `Deployment`. `dddk` extends DDDK, and `database` extends DATABASES["default"]."""
    with tempfile.TemporaryDirectory(prefix="dddk-host-") as directory:
        name = f"host_{secrets.token_hex(4)}"
        site = Deployment(
            postgres, name, directory, model.url, dddk or {}, database or {}, settings
        )
        site._create_database()
        try:
            yield site
        finally:
            for server in site.servers:
                server.stop_process(signal.SIGKILL)
