"""Settings of the test project: Django's defaults and the configuration from the README."""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

lazy import pymysql

SECRET_KEY = "tests-only"
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "testserver"]
ROOT_URLCONF = "tests.site.urls"
ASGI_APPLICATION = "tests.site.asgi.application"
STATIC_URL = "/static/"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
TIME_ZONE = "UTC"
MAILERS = {"default": {"BACKEND": "django.core.mail.backends.locmem.EmailBackend"}}

INSTALLED_APPS = [
    "daphne",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "dddk_django",
    "tests.site",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# Not in memory, because each thread of the live server opens its own connection. The process id
# keeps concurrent test runs and xdist workers apart.
_database_path = str(Path(tempfile.gettempdir(), f"dddk-test-{os.getpid()}.sqlite3"))
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": _database_path,
        "TEST": {"NAME": _database_path},
        "OPTIONS": {"init_command": "PRAGMA synchronous=OFF; PRAGMA journal_mode=MEMORY"},
    }
}
if port := os.environ.get("DDDK_TEST_POSTGRES_PORT"):
    DATABASES["default"] = {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": "127.0.0.1",
        "PORT": port,
        "USER": "postgres",
        "NAME": "postgres",
        "TEST": {"NAME": f"dddk_test_{os.getpid()}"},
    }
if port := os.environ.get("DDDK_TEST_MARIADB_PORT"):
    if not find_spec("MySQLdb"):  # mysqlclient has no wheels for Linux, so it is not required.
        pymysql.install_as_MySQLdb()
    DATABASES["default"] = {
        "ENGINE": "django.db.backends.mysql",
        "HOST": "127.0.0.1",
        "PORT": port,
        "USER": "root",
        "TEST": {"NAME": f"dddk_test_{os.getpid()}"},
    }

DDDK = {
    "LLM": {"default": {"BACKEND": "dddk_django.testing.ScriptedModel"}},
    "AGENTS": {"support": "tests.site.agents.support"},
    "PIECES": {"MediaCard": "tests.site.pieces.ProductCard"},
}
