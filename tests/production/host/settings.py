"""The test project's settings, overridden by the JSON object in HOST_SETTINGS."""

import json
import os

from tests.settings import *  # noqa: F403
from tests.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS[:-1], "tests.production.host"]
AUTH_USER_MODEL = "host.Member"
ROOT_URLCONF = "tests.production.host.urls"
ASGI_APPLICATION = "tests.production.host.asgi.application"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}
globals().update(json.loads(os.environ["HOST_SETTINGS"]))
