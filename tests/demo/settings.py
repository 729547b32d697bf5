"""The demo's settings, without its artificial delays and its slow password hasher."""

from demo_site.settings import *  # noqa: F403

DEMO_TOKEN_DELAY = 0
DEMO_READING_PACE = None
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
