"""The sources of an agent's tools, and the set that they yield for one run."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from dddk_django.context import AgentContext
from dddk_django.tools.definition import Tool

REMOTE_ORIGIN_PREFIX = "mcp:"
"""The prefix of `Tool.origin` for a tool that is listed only while its server is up."""
UNAVAILABLE = "The service is unavailable, so nothing was done."


class ToolSet(dict[str, Tool]):
    """The tools that one caller may use, by name."""

    has_login_tools = False
    """True if the agent has tools with `login_required`, which a guest's set omits."""

    def replace_tools(self, tools: Mapping[str, Tool]) -> ToolSet:
        """Return a set of `tools` that has the same `has_login_tools`."""
        tool_set = ToolSet(tools)
        tool_set.has_login_tools = self.has_login_tools
        return tool_set


class ToolSource(ABC):
    """An entry of `tools=` that stands for several tools, which are listed for each run."""

    login_required: bool
    tool_names: list[str]
    """The names that `get_tools` can return."""

    @abstractmethod
    def get_tools(self, ctx: AgentContext) -> list[Tool]:
        """Return the tools that are available now. This runs on a tool thread, and may block."""
