"""Measure what Django's default middleware adds to a tool call from the widget.

The baseline calls the same tool on the same threads with no request and no access check, so the
difference includes loading the Django session and the user.
"""

import asyncio
import contextlib
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from typing import Any

lazy from django.conf import settings
lazy from django.contrib.auth.models import User
lazy from django.test import Client

from benchmarks.harness.django_setup import configure_django
from benchmarks.harness.report import print_table
lazy from dddk_django import AgentContext, AgentSession, TaskAgent, tool
lazy from dddk_django.concurrency.executors import get_server_executors
lazy from dddk_django.connections.client_context import ClientContext
lazy from dddk_django.host.snapshot import RequestSnapshot
lazy from dddk_django.llm import ToolCall
lazy from dddk_django.models.owners import VISITOR_KEY
lazy from dddk_django.runs.access import GuardedCall
lazy from dddk_django.runs.tool_calls import execute_tool_call, prepare_tool_call
lazy from dddk_django.tools import serialize_result
lazy from dddk_django.widget.ticket import Ticket

BATCH_COUNT, BATCH_SIZE = 9, 50
DEFAULT_MIDDLEWARE = [  # From `django-admin startproject`.
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
urlpatterns: list[Any] = []
support: Any = None


def get_hours() -> str:
    return "9 to 5"


async def get_hours_async() -> str:
    return "9 to 5"


def build_snapshot(user: Any) -> RequestSnapshot:
    client = Client()
    if user:
        client.force_login(user)
    (session := client.session)[VISITOR_KEY] = "v" * 32
    session.save()
    meta = {"HTTP_HOST": "localhost", "PATH_INFO": "/dddk/dddk-socket/"}
    cookies = {settings.SESSION_COOKIE_NAME: str(session.session_key)}
    return RequestSnapshot(meta, "http", cookies, is_asgi=True)


async def measure_batch(call_tool: Callable[[], Awaitable[Any]]) -> tuple[float, float]:
    """Return the CPU time and the elapsed time of one call, in milliseconds."""
    cpu_start, start = time.process_time(), time.perf_counter()
    for _ in range(BATCH_SIZE):
        assert (await call_tool()).text == "9 to 5"
    scale = 1000 / BATCH_SIZE
    return (time.process_time() - cpu_start) * scale, (time.perf_counter() - start) * scale


async def measure_case(snapshot: RequestSnapshot, function: Callable[[], Any]) -> list[float]:
    client, user = await ClientContext.connect(Ticket("support", "support", "en", "UTC"), snapshot)
    session = AgentSession(user=user if user.is_authenticated else None)
    caller, executors = client.build_caller(user), get_server_executors()
    call, called_tool = ToolCall("1", "get_hours", "{}"), tool(function)
    invoke_tool = prepare_tool_call(called_tool, call)

    async def call_with_middleware() -> Any:
        bound_executors = caller.bind_executors(executors, lambda: session)
        guarded_call = GuardedCall(invoke_tool, called_tool, caller, bound_executors)
        return await execute_tool_call(call, guarded_call, caller.build_context(session))

    async def call_without_middleware() -> Any:
        ctx = AgentContext(user=user)
        value = await executors.run_and_await(lambda: invoke_tool(ctx), lambda value: value)
        return serialize_result(value)

    batches = [
        (*await measure_batch(call_without_middleware), *await measure_batch(call_with_middleware))
        for _ in range(BATCH_COUNT)
    ]
    base_cpu, base_elapsed, cpu, elapsed = map(statistics.median, zip(*batches, strict=True))
    return [base_cpu, cpu, cpu - base_cpu, elapsed - base_elapsed]


def main() -> None:
    global support
    configure_django(
        "dddk_django",
        ALLOWED_HOSTS=["localhost"],
        ROOT_URLCONF=__name__,
        MIDDLEWARE=DEFAULT_MIDDLEWARE,
        DDDK={"AGENTS": {"support": f"{__name__}.support"}},
    )
    support = TaskAgent(system_prompt="")
    users = {"Guest": None, "Signed in": User.objects.create(username="customer")}
    rows = [
        [name, kind, *asyncio.run(measure_case(build_snapshot(user), function))]
        for name, user in users.items()
        for kind, function in (("sync", get_hours), ("async", get_hours_async))
    ]
    headers = ["Bare, CPU ms", "In the middleware, CPU ms", "Added CPU ms", "Added elapsed ms"]
    print_table(["Visitor", "Tool", *headers], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        main()
