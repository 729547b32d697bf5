"""`WebAgent`: an agent that operates the site in the visitor's own tab."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Annotated, Any

from django.core.exceptions import ImproperlyConfigured
from pydantic import StringConstraints

from dddk_django.agents.task import TaskAgent
from dddk_django.context import AgentContext
from dddk_django.runs.interfaces import DelegationRequest
from dddk_django.sitemap import Sitemap
from dddk_django.tools import Tool, ToolSet
from dddk_django.tools.signature import FunctionParameters
from dddk_django.web_agent import prompt
from dddk_django.web_agent.actions import ACTION_NAMES, ACTIONS, NavigateTool
from dddk_django.web_agent.page_requests import PageRequestBuilder
from dddk_django.web_agent.protocol import WebProtocol

# At up to four bytes a character, a snapshot still fits in the default FRAME_SIZE.
PAGE_BUDGETS = range(1_000, 50_001)
_URL_PREFIXES = ("/", "http://", "https://", "ws://", "wss://")
Task = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4_000)]


class WebAgent(TaskAgent):
    """Other options are those of `TaskAgent`, with `max_steps` in place of `max_tool_rounds`."""

    def __init__(
        self,
        *,
        system_prompt: str | Callable[[AgentContext], Any] = prompt.DEFAULT_STYLE,
        persona: str = "",
        brand: str = "",
        append_system_prompt: str = "",
        sitemap: Mapping[str, str] | Callable[[AgentContext], Mapping[str, str]] | None = None,
        max_steps: int = 30,
        page_budget: int = 12_000,
        reading_pace: float | None = 20,
        safe_paths: Sequence[str] = (),
        **options: Any,
    ) -> None:
        if page_budget not in PAGE_BUDGETS:
            raise ImproperlyConfigured(f"page_budget must be 1000 to 50000, not {page_budget!r}.")
        are_urls = all(path.startswith(_URL_PREFIXES) for path in safe_paths)
        if isinstance(safe_paths, str) or not are_urls:
            raise ImproperlyConfigured(
                'safe_paths must be a list such as ["/stats/", "https://stats.example/"],'
                f" not {safe_paths!r}."
            )
        super().__init__(system_prompt=system_prompt, max_tool_rounds=max_steps, **options)
        self.persona, self.brand, self.append_system_prompt = persona, brand, append_system_prompt
        self.sitemap, self.max_steps = sitemap or {}, max_steps
        self._request_builder = PageRequestBuilder(page_budget, reading_pace, tuple(safe_paths))

    @property
    def protocol(self) -> WebProtocol:
        host_prompt = prompt.join_host_sections(self.persona, self.brand, self.append_system_prompt)
        return WebProtocol(self.max_steps, host_prompt, self._request_builder)

    @property
    def has_dynamic_tools(self) -> bool:
        return callable(self.sitemap) or super().has_dynamic_tools

    def get_available_tools(self, ctx: AgentContext, *, present: bool) -> ToolSet:
        tools = super().get_available_tools(ctx, present=present)
        if not present:
            return tools
        source = self.sitemap
        pages = source(ctx) if callable(source) else source
        sitemap = Sitemap(pages, ctx.user)
        actions = [NavigateTool(sitemap), *ACTIONS] if sitemap.entries else ACTIONS
        return tools.replace_tools({action.name: action for action in actions} | tools)

    def check_tool_name(self, name: str, other_names: Container[str]) -> None:
        if name in (prompt.STEP_TOOL_NAME, *ACTION_NAMES):
            raise ImproperlyConfigured(f"A WebAgent already has an action named {name!r}.")
        super().check_tool_name(name, other_names)

    def as_tool(self, name: str = "operate_site", description: str = prompt.DELEGATION) -> Tool:
        """Return a tool that delegates a task to this agent and returns its final answer."""
        return _DelegationTool(self, name, description)


class _DelegationTool(Tool):
    delegates_to_agent = requires_browser = True
    shows_progress = False

    def __init__(self, delegate: WebAgent, name: str, description: str) -> None:
        def send_task(task: Task) -> DelegationRequest:
            return DelegationRequest(delegate, task)

        schema = FunctionParameters(send_task, {"task": "The goal, with all that is known."})
        super().__init__(name=name, description=description, parameters=schema, handler=send_task)
        self.delegate = delegate

    def is_accessible_to(self, user: Any) -> bool:
        return self.delegate.is_accessible_to(user)
