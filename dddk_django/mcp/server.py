"""`MCPServer`: an entry of `tools=` that stands for some tools of a remote server."""

import inspect
import logging
import re
from collections.abc import Callable, Collection, Mapping
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

import httpx2
from asgiref.sync import async_to_sync
from django.core.cache.backends.locmem import LocMemCache
from django.core.exceptions import ImproperlyConfigured

from dddk_django.context import AgentContext, check_permission_name, has_access
from dddk_django.errors import ToolError
from dddk_django.mcp import client
from dddk_django.tools import Tool, ToolSource
from dddk_django.tools.sources import REMOTE_ORIGIN_PREFIX, UNAVAILABLE

logger = logging.getLogger("dddk_django")
LIST_CACHE_SECONDS = 300
RETRY_SECONDS = 15
MAX_DESCRIPTION_LENGTH = 2_000
NO_HEADERS: Mapping[str, str] = frozendict()

# Not the host's cache, which may be a dummy or be shared with other projects.
_cache = LocMemCache("dddk-mcp", {"OPTIONS": {"MAX_ENTRIES": 1_000}})


class MCPServer(ToolSource):
    """The tools that `tools` names, of the Streamable HTTP server at `url`.

    A call needs the visitor's approval unless `read_only` names the tool. `headers` is a mapping,
    or a function of the context that returns one.
    """

    def __init__(
        self,
        url: str,
        *,
        tools: Collection[str],
        headers: Mapping[str, str] | Callable[[AgentContext], Any] | None = None,
        read_only: Collection[str] = (),
        login_required: bool = False,
        permission: str | None = None,
    ) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ImproperlyConfigured("The url of an MCPServer starts with http:// or https://.")
        for parameter, names in (("tools", tools), ("read_only", read_only)):
            if isinstance(names, str):
                raise ImproperlyConfigured(f"{parameter}= is a list of names, such as [{names!r}].")
        if unlisted_names := set(read_only) - set(tools):
            raise ImproperlyConfigured(
                f"read_only= has {sorted(unlisted_names)}, but tools= has not."
            )
        check_permission_name(permission)
        self.url, self.read_only = url, frozenset(read_only)
        self.login_required, self.permission = login_required, permission
        self._remote_names, self._host_name = tuple(tools), parts.hostname
        self.tool_names = list(map(_convert_name, tools))
        self._headers: Any = headers
        if inspect.iscoroutinefunction(headers):
            self._headers = async_to_sync(headers)
        # By URL, because a `tools=` function may create an instance for each run.
        self.url_digest = sha256(url.encode()).hexdigest()[:32]

    def __repr__(self) -> str:
        return f"<MCPServer {self._host_name}>"  # The rest of the URL may hold a secret.

    def get_headers(self, ctx: AgentContext) -> dict[str, str]:
        values = (self._headers(ctx) if callable(self._headers) else self._headers) or {}
        # A token that is read from a file often ends in a newline.
        headers = {name: str(value).strip() for name, value in values.items() if value is not None}
        for name, value in headers.items():
            # The HTTP client's own error quotes the value, and counts as an outage for everybody.
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"The header {name!r} of {self!r} must be printable ASCII.")
        return headers

    def get_tools(self, ctx: AgentContext) -> list[Tool]:
        """Return the listed tools in the order of `tools=`, or none if the server is down."""
        if _cache.has_key(self.url_digest) or not has_access(
            ctx.user, login_required=self.login_required, permission=self.permission
        ):
            return []
        try:
            headers = self.get_headers(ctx)
        except Exception:
            logger.exception("The headers function of %r failed, so its tools are omitted.", self)
            return []
        # A server may list different tools and schemas for different credentials.
        key = sha256(
            repr((self.url, self._remote_names, sorted(headers.items()))).encode()
        ).hexdigest()
        if (definitions := _cache.get(key)) is None:
            definitions = self._fetch_definitions(headers)
            _cache.set(key, definitions, LIST_CACHE_SECONDS if definitions else RETRY_SECONDS)
        names = (name for name in self._remote_names if name in definitions)
        return [RemoteTool(self, definitions[name]) for name in names]

    def _fetch_definitions(self, headers: dict[str, str]) -> dict[str, client.ToolDefinition]:
        fetch_definitions = async_to_sync(client.fetch_definitions)
        try:
            definitions = fetch_definitions(self.url, headers, self._remote_names)
        except Exception as error:
            self.record_failure(error)
            return {}
        if missing_names := set(self._remote_names) - set(definitions):
            logger.warning("%r does not list the tools %s.", self, sorted(missing_names))
        return definitions

    def record_failure(self, error: Exception) -> None:
        """Log `error`. If the server is unreachable, omit its tools for `RETRY_SECONDS`."""
        logger.warning("A request to %r failed: %r", self, error)
        if client.is_caused_by(error, httpx2.TransportError, TimeoutError):
            _cache.set(self.url_digest, True, RETRY_SECONDS)


class RemoteTool(Tool):
    def __init__(self, server: MCPServer, definition: client.ToolDefinition) -> None:
        self._server, self._remote_name = server, definition.name
        is_read_only = definition.name in server.read_only
        super().__init__(
            name=_convert_name(definition.name),
            description=(definition.description or "")[:MAX_DESCRIPTION_LENGTH],
            parameters=definition.input_schema,
            handler=self._call_server,
            confirm=not is_read_only,
            read_only=is_read_only,
            login_required=server.login_required,
            permission=server.permission,
        )

    @property
    def origin(self) -> str:
        return f"{REMOTE_ORIGIN_PREFIX}{self._server.url_digest}"

    def invoke_handler(self, ctx: AgentContext, arguments: Mapping[str, Any]) -> Any:
        return self._call_server(self._server.get_headers(ctx), **arguments)

    async def _call_server(
        self, headers: Mapping[str, str] = NO_HEADERS, /, **arguments: Any
    ) -> Any:
        server = self._server
        try:
            return await client.call_remote_tool(server.url, headers, self._remote_name, arguments)
        except ToolError:
            raise
        except Exception as error:
            server.record_failure(error)
            if client.is_caused_by(error, httpx2.ConnectError, httpx2.ConnectTimeout):
                raise ToolError(UNAVAILABLE) from None
            raise ToolError("The service failed. The outcome of the call is unknown.") from None


def _convert_name(remote_name: str) -> str:
    """MCP allows characters in a tool's name, such as a dot, that model providers reject."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", remote_name)[:64]
