"""The tools of a Model Context Protocol server, as an agent's tools. Requires the extra `mcp`."""

from dddk_django.mcp.server import MCPServer

__all__ = ["MCPServer"]
