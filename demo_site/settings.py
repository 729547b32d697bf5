"""Settings for a demo on 127.0.0.1. They are not safe for a public server."""

import os
from pathlib import Path

from django.utils.translation import gettext_lazy as _

from demo_site.llm_config import LLMConfig

BASE_DIR = Path(__file__).resolve().parent.parent

SECRET_KEY = "django-insecure-demo-only"
DEBUG = True
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
ROOT_URLCONF = "demo_site.urls"
ASGI_APPLICATION = "demo_site.asgi.application"

INSTALLED_APPS = [
    "daphne",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "dddk_django",
    "demo_site.shop",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "demo_site.shop.context_processors.get_cart_context",
            ]
        },
    }
]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": os.environ.get("DDDK_DEMO_DB", BASE_DIR / "demo.sqlite3"),
        "OPTIONS": {"transaction_mode": "IMMEDIATE", "init_command": "PRAGMA journal_mode=WAL"},
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
STATIC_URL = "/static/"
MEDIA_ROOT = Path(f"{DATABASES['default']['NAME']}-media")  # Only staff can download it.
MEDIA_URL = "/media/"
STATICFILES_DIRS = [BASE_DIR / "static"]
MAILERS = {"default": {"BACKEND": "django.core.mail.backends.console.EmailBackend"}}
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "shop:orders"
LOGOUT_REDIRECT_URL = "shop:catalog"

DEMO_MODEL = LLMConfig.from_environ(os.environ)
DEMO_TOKEN_DELAY = 0.03  # Seconds between the words that the rule-based provider streams.
DEMO_READING_PACE: float | None = 30  # The WebAgent's `reading_pace`, in characters per second.

DDDK = {
    "LLM": {"default": DEMO_MODEL.provider_settings, "stand-in": LLMConfig().provider_settings},
    "AGENTS": {
        "support": "demo_site.support.agent.support",
        "editor": "demo_site.support.editor.editor",
        "note_editor": "demo_site.support.editor.note_editor",
    },
    "KNOWLEDGE": {"help": "demo_site.support.knowledge.help_center"},
    "SUPPORT": {
        "NOTIFY": ["team@example.com"],
        "FROM_EMAIL": "Slow Pour <help@example.com>",
        "OFFICE_HOURS": {"TIME_ZONE": "Europe/London", "MON-FRI": "9-17", "SAT": "10-14"},
    },
    "PALETTE": {"SITEMAP": "demo_site.support.palette.get_sitemap"},
    "PIECES": {"MediaCard": "demo_site.support.pieces.ProductCard"},
    "WIDGET": {
        "TITLE": _("Slow Pour support"),
        "GREETING": _("Hello! I can track an order, find the right gear or help with a return."),
        "STARTERS": [
            _("Where is order #12345?"),
            _("Help me find a gift for someone who loves coffee"),
            _("Buy a stoneware mug for me"),
            _("How long does shipping take?"),
        ],
        "NOTE": None if DEMO_MODEL.name else _("A rule-based stand-in answers here, not an AI."),
    },
}
