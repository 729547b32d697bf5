"""Decides whether a browser should try the WebSocket before it falls back to HTTP."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import Literal

from django.conf import settings
from django.http import HttpRequest

from dddk_django.conf import cache_until_setting_changed

socket_installed = Event()
"""Set once `with_dddk` has wrapped an application in this process."""


@cache_until_setting_changed
def _is_asgi_module_wrapped() -> bool:
    """Read the module's source, because importing it would load all middleware again."""
    module = (getattr(settings, "ASGI_APPLICATION", None) or "").rpartition(".")[0]
    with suppress(ImportError, ValueError, OSError):
        if (spec := find_spec(module)) and spec.origin:
            return b"with_dddk(" in Path(spec.origin).read_bytes()
    return False


def get_first_transport(request: HttpRequest | None = None) -> Literal["socket", "http"]:
    """Return "http" if neither this server nor one beside it can serve the WebSocket."""
    if request and request.META.get("SERVER_SOFTWARE", "").startswith("WSGIServer/"):
        return "http"  # Django's own runserver.
    return "socket" if socket_installed.is_set() or _is_asgi_module_wrapped() else "http"
