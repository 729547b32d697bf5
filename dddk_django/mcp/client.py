"""Requests to an MCP server. Each has its own connection, so no visitor's headers are reused."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Mapping
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

import httpx2

from dddk_django.errors import ToolError

try:
    from mcp import Client, types
    from mcp.client.streamable_http import streamable_http_client
except ImportError as error:
    raise ImportError('MCPServer requires the MCP SDK: pip install "dddk_django[mcp]".') from error

LIST_TIMEOUT_SECONDS = 3.0

type ToolDefinition = types.Tool

_get_ssl_context = cache(httpx2.create_ssl_context)


@asynccontextmanager
async def _connect_client(url: str, headers: Mapping[str, str]) -> AsyncGenerator[Client]:
    timeout = httpx2.Timeout(None, connect=LIST_TIMEOUT_SECONDS)  # The caller limits the total.
    async with (
        httpx2.AsyncClient(headers=headers, timeout=timeout, verify=_get_ssl_context()) as http,
        Client(
            streamable_http_client(url, http_client=http), validate_tool_results=False
        ) as client,
    ):
        yield client


async def fetch_definitions(
    url: str, headers: Mapping[str, str], names: Collection[str]
) -> dict[str, ToolDefinition]:
    """Return the definitions of those of `names` that the server lists."""
    definitions: dict[str, ToolDefinition] = {}
    async with asyncio.timeout(LIST_TIMEOUT_SECONDS), _connect_client(url, headers) as client:
        cursor = None
        while True:
            page = await client.list_tools(cursor=cursor)
            definitions |= {tool.name: tool for tool in page.tools if tool.name in names}
            if not (cursor := page.next_cursor):
                return definitions


async def call_remote_tool(
    url: str, headers: Mapping[str, str], name: str, arguments: Mapping[str, Any]
) -> Any:
    """Return the result's text, or its structured content if it has no other content."""
    async with _connect_client(url, headers) as client:
        result = await client.call_tool(name, dict(arguments))
    text = "\n".join(map(_get_block_text, result.content))
    if result.is_error:
        raise ToolError(text or "The tool reported an error.")
    return text or result.structured_content


def _get_block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(name=name, uri=uri):
            return f"{name}: {uri}"
    return f"[Omitted: content of type {block.type}.]"


def is_caused_by(error: Exception, *error_types: type[Exception]) -> bool:
    """The SDK wraps errors in nested exception groups."""
    return ExceptionGroup("", [error]).subgroup(error_types) is not None
