"""Server processes on free loopback ports. Each `Service` stops only its own process group.

python -m tests.services postgres|mariadb -- COMMAND...   runs COMMAND with a temporary database.
"""

import glob
import itertools
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import SkipTest

lazy from daphne.server import Server
lazy from selenium.webdriver import Remote, WebKitGTKOptions

START_TIMEOUT = 90
STOP_TIMEOUT = 30
# Below the ephemeral range, so that no outgoing connection takes a port while its server restarts.
PORT_RANGE = range(20_000, 32_000)


def _get_worker_ports():
    """Return, shuffled, the part of `PORT_RANGE` that no other xdist worker uses."""
    worker_index = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    worker_count = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    ports = PORT_RANGE[worker_index % worker_count :: worker_count]
    return random.SystemRandom().sample(ports, len(ports))


_ports = itertools.cycle(_get_worker_ports())


def find_free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(_ports))) as probe:
            return probe.getsockname()[1]


def find_executable(name, package, *directories):
    """Return the path of `name`. Raise `SkipTest`, naming the Debian `package`, if it is absent."""
    path = os.pathsep.join([*directories, os.environ.get("PATH", ""), "/usr/sbin"])
    if executable := shutil.which(name, path=path):
        return executable
    raise SkipTest(f"{name} is not installed. On Debian: apt-get install {package}")


def find_chromium():
    """Prefer the headless shell, which creates a context in a third of the browser's CPU time."""
    full_browsers = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    shell = "chromium-headless-shell"
    return (
        shutil.which(shell)
        or next(filter(None, full_browsers), None)
        or find_executable(shell, shell)
    )


class Service:
    """A process that runs `command` in a new process group and listens on `port`."""

    stop_signal = signal.SIGTERM

    def __init__(self, command, port, directory, **options):
        self.command = [str(argument) for argument in command]
        self.port, self._options = port, options
        self._log_path = Path(directory, f"{port}.log")
        self.process = None

    def __enter__(self):
        self.start_process()
        return self

    def __exit__(self, *exc_info):
        self.stop_process()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self._log_path.read_text(errors="replace")

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=1):
            return True
        return False

    def spawn_process(self):
        with self._log_path.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(
                self.command, start_new_session=True, **streams, **self._options
            )

    def wait_until_ready(self):
        deadline = time.monotonic() + START_TIMEOUT
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop_process(signal.SIGKILL)
                raise RuntimeError(f"{' '.join(self.command)} did not start:\n{self.log[-3000:]}")
            time.sleep(0.05)

    def start_process(self):
        self.spawn_process()
        self.wait_until_ready()

    def stop_process(self, signal_number=None):
        if self.process is None or self.process.poll() is not None:
            return
        if (signal_number := signal_number or self.stop_signal) != signal.SIGKILL:
            self.process.send_signal(signal_number)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_TIMEOUT)
                return
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def restart_process(self, signal_number=None, downtime=0):
        self.stop_process(signal_number)
        time.sleep(downtime)
        self.start_process()


class PostgresService(Service):
    stop_signal = signal.SIGINT  # Fast shutdown. SIGQUIT simulates a crash.

    def is_ready(self):
        pg_isready = Path(self.command[0]).with_name("pg_isready")
        command = [pg_isready, "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres"]
        return subprocess.run(command).returncode == 0


def _get_postgres_directories():
    directories = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
    if shutil.which("pg_config"):
        directories.insert(0, subprocess.getoutput("pg_config --bindir"))
    return directories


def _prepare_unprivileged_user(directory):
    """Return `Popen` options for a non-root owner of `directory`: PostgreSQL refuses root."""
    if os.geteuid() != 0:
        return {}
    users = {user.pw_name: user for user in pwd.getpwall()}
    user = users.get("postgres") or users["nobody"]
    os.chown(directory, user.pw_uid, user.pw_gid)
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


@contextmanager
def run_postgres():
    """Run a temporary PostgreSQL server. The user `postgres` needs no password."""
    initdb = Path(find_executable("initdb", "postgresql", *_get_postgres_directories())).resolve()
    with tempfile.TemporaryDirectory(prefix="dddk-postgres-") as directory:
        options, port = (
            {"cwd": directory, **_prepare_unprivileged_user(directory)},
            find_free_port(),
        )
        initdb_arguments = "-D data -U postgres -A trust -E UTF8 --locale=C.UTF-8 --no-sync"
        command = [initdb, *initdb_arguments.split()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)
        command = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port]
        command += ["--fsync=off", "--max_connections=200", "--unix_socket_directories="]
        with PostgresService(command, port, directory, **options) as service:
            yield service


@contextmanager
def run_mariadb():
    """Run a temporary MariaDB server without time zone tables. `root` needs no password.

    Its default collation ignores case and accents, as in a usual installation.
    """
    executable, port = find_executable("mariadbd", "mariadb-server"), find_free_port()
    with tempfile.TemporaryDirectory(prefix="dddk-mariadb-") as directory:
        options = {"cwd": directory, **_prepare_unprivileged_user(directory)}
        command = [executable, "--no-defaults", f"--datadir={directory}", f"--port={port}"]
        command += ["--bind-address=127.0.0.1", f"--socket={directory}/socket"]
        command += ["--skip-grant-tables", "--character-set-server=utf8mb4", "--debug-no-sync"]
        command += ["--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0"]
        command += ["--innodb-log-file-size=16M", "--max-connections=200"]
        with Service(command, port, directory, **options) as service:
            yield service


@contextmanager
def run_redis():
    """Run a Redis server without persistence, so a restart deletes its data."""
    executable, port = find_executable("redis-server", "redis-server"), find_free_port()
    with tempfile.TemporaryDirectory(prefix="dddk-redis-") as directory:
        command = [
            executable,
            "--bind",
            "127.0.0.1",
            "--port",
            port,
            "--save",
            "",
            "--dir",
            directory,
        ]
        with Service(command, port, directory) as service:
            yield service


@contextmanager
def run_nginx(http_config, port):
    """Run nginx with `http_config`, which must listen on `port`, as its `http` block."""
    executable = find_executable("nginx", "nginx-light")
    with tempfile.TemporaryDirectory(prefix="dddk-nginx-") as directory:
        os.chmod(directory, 0o755)  # Under root its workers run as nobody.
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = "".join(f"{kind}_temp_path {directory}/{kind};" for kind in kinds)
        config = Path(directory, "nginx.conf")
        config.write_text(
            f"daemon off; pid {directory}/pid; events {{}}\n"
            f"http {{ access_log off; {paths}\n{http_config}\n}}"
        )
        command = [executable, "-p", directory, "-e", "stderr", "-c", config]
        with Service(command, port, directory) as service:
            yield service


@contextmanager
def run_webkit_driver():
    """Run WebKitWebDriver under Xvfb, because WebKit has no headless mode."""
    driver, port = find_executable("WebKitWebDriver", "webkit2gtk-driver"), find_free_port()
    command = [find_executable("xvfb-run", "xvfb xauth"), "-a", driver, f"--port={port}"]
    with tempfile.TemporaryDirectory(
        prefix="dddk-webkit-", ignore_cleanup_errors=True
    ) as directory:
        environment = {"PATH": os.environ["PATH"], "HOME": directory, "TMPDIR": directory}
        with Service(command, port, directory, env=environment) as service:
            try:
                yield service
            finally:
                os.killpg(service.process.pid, signal.SIGTERM)  # xvfb-run does not forward signals.


@contextmanager
def open_webkit_browser():
    with (
        run_webkit_driver() as server,
        Remote(server.url, options=WebKitGTKOptions()) as driver,
    ):
        driver.set_window_size(1200, 800)
        yield driver


def start_daphne(application):
    """Serve `application` on a thread until this process ends, and return the port."""
    listening = threading.Event()
    options = {"signal_handlers": False, "ready_callable": listening.set}
    server = Server(application, ["tcp:port=0:interface=127.0.0.1"], **options)
    threading.Thread(target=server.run, daemon=True).start()
    assert listening.wait(30)
    return server.listening_addresses[0][1]


def main(arguments):
    databases = {"postgres": run_postgres, "mariadb": run_mariadb}
    if len(arguments) < 3 or arguments[0] not in databases or arguments[1] != "--":
        return "Usage: python -m tests.services postgres|mariadb -- COMMAND..."
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Unwind, which stops the server.
    try:
        with databases[arguments[0]]() as server:
            environment = os.environ | {f"DDDK_TEST_{arguments[0].upper()}_PORT": str(server.port)}
            return subprocess.run(arguments[2:], env=environment).returncode
    except SkipTest as error:
        return str(error)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
