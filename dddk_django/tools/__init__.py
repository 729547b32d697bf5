"""Python functions that a model can call."""

from dddk_django.tools.definition import Tool, ToolHandle, as_tool, tool
from dddk_django.tools.results import ToolResult, serialize_error, serialize_result
from dddk_django.tools.signature import InvalidArguments
from dddk_django.tools.sources import ToolSet, ToolSource

__all__ = [
    "InvalidArguments",
    "Tool",
    "ToolHandle",
    "ToolResult",
    "ToolSet",
    "ToolSource",
    "as_tool",
    "serialize_error",
    "serialize_result",
    "tool",
]
