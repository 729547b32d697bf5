"""A Django project with the README's setup, SQLite and the default limits.

BENCH_POSTGRES_PORT selects a PostgreSQL database, and BENCH_REDIS_PORT a Redis channel layer.
"""

import os
from typing import Any

lazy from django.contrib.auth import login
lazy from django.contrib.auth.models import User
lazy from django.core.asgi import get_asgi_application
lazy from django.http import HttpRequest, HttpResponse
lazy from django.template import engines
lazy from django.urls import include, path

from benchmarks.harness import workload
from benchmarks.harness.django_setup import configure_site
lazy from dddk_django import AgentSession, TaskAgent, WebAgent, tool
lazy from dddk_django.asgi import with_dddk
lazy from dddk_django.models import Turn

# The lazy imports need configured settings, so they resolve after `configure_site`.
service_settings: dict[str, Any] = {}
if port := os.environ.get("BENCH_POSTGRES_PORT"):
    database = {"NAME": "postgres", "USER": "postgres", "HOST": "127.0.0.1", "PORT": port}
    service_settings["DATABASES"] = {
        "default": {"ENGINE": "django.db.backends.postgresql", **database}
    }
if port := os.environ.get("BENCH_REDIS_PORT"):
    layer = {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer"}
    service_settings["CHANNEL_LAYERS"] = {
        "default": layer | {"CONFIG": {"hosts": [f"redis://127.0.0.1:{port}"]}}
    }

configure_site(
    __name__,
    DDDK={
        "LLM": {
            "default": {"MODEL": workload.MODEL},
            "responses": {"MODEL": workload.MODEL, "API": "responses"},
        },
        "AGENTS": {name: f"{__name__}.{name}" for name in ("support", "picker", "web")},
    },
    **service_settings,
)


lookup_order = tool(read_only=True)(workload.lookup_order)
support = TaskAgent(system_prompt=workload.SYSTEM_PROMPT, tools=[lookup_order])
picker = TaskAgent(system_prompt=workload.SYSTEM_PROMPT, allow_present=True)
web = WebAgent(sitemap={"/": "The home page"})
PAGE = engines["django"].from_string("<!doctype html>{% load dddk %}{% dddk_widget agent=agent %}")


def insert_turns(session: AgentSession, messages: list[workload.Message]) -> None:
    Turn.objects.bulk_create(
        Turn(session=session, number=number, kind=message["role"], text=message["content"])
        for number, message in enumerate(messages, 1)
    )
    AgentSession.objects.filter(pk=session.pk).update(last_turn=len(messages))


def show_home(request: HttpRequest) -> HttpResponse:
    """Render the widget. `?user=` logs in a new user; `?turns=` creates that many stored turns."""
    if name := request.GET.get("user"):
        login(request, User.objects.create(username=name))
    if turn_count := int(request.GET.get("turns", 0)):
        insert_turns(AgentSession.objects.for_request(request), workload.build_history(turn_count))
    return HttpResponse(PAGE.render({"agent": request.GET.get("agent")}))


urlpatterns = [path("", show_home), path("dddk/", include("dddk_django.urls"))]
application = with_dddk(get_asgi_application())
