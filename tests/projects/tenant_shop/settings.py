"""A django-tenants project in which each tenant has its own users, sessions and products."""

import os

from tests.settings import *  # noqa: F403
from tests.settings import DDDK, MIDDLEWARE

SHARED_APPS = ["django_tenants", "tests.projects.tenant_shop", "dddk_django"]
SHARED_APPS += [f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")]
TENANT_APPS = [f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes", "sessions")]
TENANT_APPS += ["tests.site"]
INSTALLED_APPS = list(dict.fromkeys([*SHARED_APPS, *TENANT_APPS, "django.contrib.messages"]))
TENANT_MODEL, TENANT_DOMAIN_MODEL = "tenant_shop.Tenant", "tenant_shop.Domain"

ALLOWED_HOSTS = [".test"]
MIDDLEWARE = [
    "django_tenants.middleware.main.TenantMainMiddleware",
    *MIDDLEWARE,
    "tests.projects.tenant_shop.recipe.single_sign_on_middleware",
]
DATABASE_ROUTERS = ["django_tenants.routers.TenantSyncRouter"]
DATABASES = {
    "default": {
        "ENGINE": "django_tenants.postgresql_backend",
        "HOST": "127.0.0.1",
        "PORT": os.environ["DDDK_TEST_POSTGRES_PORT"],
        "USER": "postgres",
        "NAME": "postgres",
    }
}
DDDK = DDDK | {"AGENTS": {"support": "tests.projects.tenant_shop.recipe.support"}}
