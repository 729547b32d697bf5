"""Wagtail's core apps and middleware, and the widget's settings."""

import os
from pathlib import Path

from tests import settings as test_settings

SECRET_KEY = test_settings.SECRET_KEY
ALLOWED_HOSTS = [".localhost"]
ROOT_URLCONF = "tests.projects.wagtail_site.urls"
ASGI_APPLICATION = "tests.projects.oscar_shop.asgi.application"
STATIC_URL = "/static/"
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": Path(os.environ["WAGTAIL_SITE_DIRECTORY"], "db.sqlite3"),
        "OPTIONS": {"init_command": "PRAGMA synchronous=OFF"},
    }
}
INSTALLED_APPS = [
    "daphne",
    *(f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions", "staticfiles")),
    *(f"wagtail.{name}" for name in ("contrib.redirects", "users", "search", "admin")),
    "wagtail",
    "taggit",
    "dddk_django",
]
MIDDLEWARE = [*test_settings.MIDDLEWARE, "wagtail.contrib.redirects.middleware.RedirectMiddleware"]
TEMPLATES = [test_settings.TEMPLATES[0] | {"DIRS": [Path(__file__).parent / "templates"]}]
WAGTAIL_SITE_NAME = "Pages"
# The default backend needs a table that only Wagtail's migrations create.
WAGTAILSEARCH_BACKENDS = {"default": {"BACKEND": "wagtail.search.backends.database.fallback"}}

DDDK = {
    "LLM": {"default": {"BACKEND": "tests.projects.oscar_shop.model.MessageScriptModel"}},
    "AGENTS": {"support": "tests.projects.wagtail_site.recipe.support"},
    "PIECES": {"MediaCard": "tests.projects.wagtail_site.recipe.PageCard"},
}
