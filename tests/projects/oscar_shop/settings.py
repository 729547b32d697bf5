"""django-oscar's documented settings, and the widget's."""

import os
from pathlib import Path

import oscar
from oscar.defaults import *  # noqa: F403

from tests import settings as test_settings

DEBUG = True  # Serves static files.
SECRET_KEY = test_settings.SECRET_KEY
PASSWORD_HASHERS = test_settings.PASSWORD_HASHERS
ROOT_URLCONF = "tests.projects.oscar_shop.urls"
ASGI_APPLICATION = "tests.projects.oscar_shop.asgi.application"
SITE_ID = 1
STATIC_URL = "/static/"
MEDIA_URL = "/media/"
MEDIA_ROOT = Path(os.environ["OSCAR_SHOP_DIRECTORY"])
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": MEDIA_ROOT / "db.sqlite3",
        "ATOMIC_REQUESTS": True,
        "OPTIONS": {"transaction_mode": "IMMEDIATE", "init_command": "PRAGMA synchronous=OFF"},
    }
}

INSTALLED_APPS = ["daphne", *oscar.INSTALLED_APPS, "sorl.thumbnail", "dddk_django"]
MIDDLEWARE = [
    *test_settings.MIDDLEWARE,
    "oscar.apps.basket.middleware.BasketMiddleware",
    "django.contrib.flatpages.middleware.FlatpageFallbackMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [Path(__file__).parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                *test_settings.TEMPLATES[0]["OPTIONS"]["context_processors"],
                "oscar.apps.search.context_processors.search_form",
                "oscar.apps.checkout.context_processors.checkout",
                "oscar.apps.communication.notifications.context_processors.notifications",
                "oscar.core.context_processors.metadata",
            ]
        },
    }
]
AUTHENTICATION_BACKENDS = [
    "oscar.apps.customer.auth_backends.EmailBackend",
    "django.contrib.auth.backends.ModelBackend",
]
MAILERS = {"default": {"BACKEND": "django.core.mail.backends.dummy.EmailBackend"}}
HAYSTACK_CONNECTIONS = {"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}}
OSCAR_ALLOW_ANON_CHECKOUT = True

DDDK = {
    "LLM": {"default": {"BACKEND": "tests.projects.oscar_shop.model.MessageScriptModel"}},
    "AGENTS": {"support": "tests.projects.oscar_shop.agents.support"},
    "PIECES": {"MediaCard": "tests.projects.oscar_shop.recipe.ProductCard"},
}
