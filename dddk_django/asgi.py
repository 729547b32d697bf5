"""Adds the widget's WebSocket to a host's ASGI application. Importable before `django.setup()`."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from dddk_django.widget.transport_choice import socket_installed
lazy from dddk_django.transports.shutdown import handle_lifespan, register_daphne_shutdown
lazy from dddk_django.transports.websocket import WidgetConsumer

type Application = Callable[..., Awaitable[None]]
# Matched as a suffix, because the URLs may have any prefix, script name or language code.
SOCKET_PATH = "/dddk-socket/"


@cache
def _get_socket_application() -> Application:
    register_daphne_shutdown()
    return WidgetConsumer.as_asgi()


def with_dddk(application: Application) -> Application:
    """Serve the widget's WebSocket, and pass every other request to `application`."""
    socket_installed.set()

    async def route_request(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            return await handle_lifespan(application, scope, receive, send)
        is_widget = scope["type"] == "websocket" and scope["path"].endswith(SOCKET_PATH)
        await (_get_socket_application() if is_widget else application)(scope, receive, send)

    return route_request
