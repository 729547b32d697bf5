"""`TaskAgent`: an agent that chats and calls tools."""

import threading
from collections.abc import AsyncGenerator, Callable, Container, Generator, Sequence
from functools import partial
from typing import Any, Unpack, overload

from django.core.exceptions import ImproperlyConfigured

from dddk_django.agents.chat_protocol import ChatProtocol
from dddk_django.agents.execution import aget_answer, get_answer, stream_run
from dddk_django.agents.python_api import AskOptions, ResumeOptions, store_message, store_response
from dddk_django.agents.tools_function import (
    ToolList,
    ToolsFunction,
    call_tools_function,
    check_tools_function,
)
from dddk_django.concurrency.sync_bridge import iterate_sync
from dddk_django.context import AgentContext, check_permission_name, has_access
from dddk_django.llm import Provider
from dddk_django.models import AgentSession, Wait
from dddk_django.runs.chunks import Chunk
from dddk_django.runs.interfaces import ChatAgent
from dddk_django.runs.waits.surface import PresentSurface, ask_user_choice
from dddk_django.tools import Tool, ToolHandle, ToolSet, ToolSource, as_tool
from dddk_django.tools.signature import get_signature
lazy from dddk_django.knowledge.grounding import KnowledgeGrounding, search_knowledge


class TaskAgent(ChatAgent):
    """Holds only configuration. One instance serves all visitors, whose state is in sessions."""

    def __init__(
        self,
        *,
        system_prompt: str | Callable[[AgentContext], Any],
        llm: str | Provider = "default",
        tools: ToolList | ToolsFunction = (),
        session: AgentSession | None = None,
        max_tool_rounds: int = 4,
        enable_subtitle: bool = False,
        locale: str | None = None,
        llm_timeout: float = 30,
        allow_present: bool = False,
        pieces: Sequence[str] | None = None,
        login_required: bool = False,
        permission: str | None = None,
        knowledge: str | None = None,
    ) -> None:
        check_permission_name(permission)
        if isinstance(pieces, str):
            raise ImproperlyConfigured(f"pieces= is a list of names, such as [{pieces!r}].")
        if callable(system_prompt) and not get_signature(system_prompt).parameters:
            raise ImproperlyConfigured("A system_prompt function takes the AgentContext.")
        self.system_prompt, self.llm, self.llm_timeout = system_prompt, llm, llm_timeout
        self.session, self.max_tool_rounds = session, max_tool_rounds
        self.enable_subtitle, self.locale = enable_subtitle, locale
        self.allow_present, self.pieces = allow_present, pieces
        self.login_required, self.permission = login_required, permission
        self._surface_tools = [PresentSurface(pieces), ask_user_choice]
        # Copy-on-write, so that readers on other threads need no lock.
        self.tools: dict[str, Tool] = {}
        self._tool_sources: list[ToolSource] = []
        self._tools_lock = threading.Lock()
        self._tools_function = check_tools_function(tools) if callable(tools) else None
        for entry in () if callable(tools) else tools:
            if isinstance(entry, ToolSource):
                self._add_tool_source(entry)
            else:
                self.register_tool(entry)
        self.knowledge = knowledge
        if knowledge is not None:
            self.grounding = KnowledgeGrounding(knowledge)
            self.register_tool(search_knowledge)

    @property
    def protocol(self) -> ChatProtocol:
        return ChatProtocol(self.max_tool_rounds)

    def is_accessible_to(self, user: Any) -> bool:
        return has_access(user, login_required=self.login_required, permission=self.permission)

    @property
    def has_dynamic_tools(self) -> bool:
        return bool(self._tools_function or self._tool_sources)

    def get_available_tools(self, ctx: AgentContext, *, present: bool) -> ToolSet:
        tools, entries = dict(self.tools), list[Tool | ToolSource](self._tool_sources)
        entries += call_tools_function(self._tools_function, ctx) if self._tools_function else ()
        for entry in entries:
            for tool in entry.get_tools(ctx) if isinstance(entry, ToolSource) else [entry]:
                self.check_tool_name(tool.name, tools)
                tools[tool.name] = tool
        surface_tools = self._surface_tools if self.allow_present and present else []
        available_tools = ToolSet(
            (tool.name, tool)
            for tool in (*tools.values(), *surface_tools)
            if tool.is_accessible_to(ctx.user) and (present or not tool.requires_browser)
        )
        entries += self.tools.values()
        available_tools.has_login_tools = any(entry.login_required for entry in entries)
        return available_tools

    def check_tool_name(self, name: str, other_names: Container[str]) -> None:
        reserved_names = [other.name for other in self._surface_tools if self.allow_present]
        if name in other_names or name in reserved_names:
            raise ImproperlyConfigured(f"This agent already has a tool named {name!r}.")

    def _get_declared_names(self) -> list[str]:
        return [*self.tools, *[*source.tool_names for source in self._tool_sources]]

    def _add_tool_source(self, source: ToolSource) -> None:
        for index, name in enumerate(source.tool_names):
            self.check_tool_name(name, self._get_declared_names() + source.tool_names[:index])
        self._tool_sources.append(source)

    def register_tool(self, tool: Tool | Callable[..., Any]) -> ToolHandle:
        """Add `tool` to every session in this process, from the session's next message on."""
        new_tool = as_tool(tool)
        with self._tools_lock:
            self.check_tool_name(new_tool.name, self._get_declared_names())
            self.tools = self.tools | {new_tool.name: new_tool}

        def remove_tool() -> None:
            with self._tools_lock:
                self.tools = {old.name: old for old in self.tools.values() if old is not new_tool}

        return ToolHandle(remove_tool)

    @overload
    def ask(self, text: str, *, output_type: None = None, **options: Unpack[AskOptions]) -> str: ...
    @overload
    def ask[T](self, text: str, *, output_type: type[T], **options: Unpack[AskOptions]) -> T: ...
    def ask(self, text: str, *, output_type: Any = None, **options: Unpack[AskOptions]) -> Any:
        """Return the agent's final answer. Raise `InputRequired` if the run creates a wait."""
        return get_answer(partial(store_message, self, text, output_type, **options))

    @overload
    async def aask(
        self, text: str, *, output_type: None = None, **options: Unpack[AskOptions]
    ) -> str: ...
    @overload
    async def aask[T](
        self, text: str, *, output_type: type[T], **options: Unpack[AskOptions]
    ) -> T: ...
    async def aask(
        self, text: str, *, output_type: Any = None, **options: Unpack[AskOptions]
    ) -> Any:
        return await aget_answer(partial(store_message, self, text, output_type, **options))

    def stream_ask(
        self, text: str, *, output_type: Any = None, **options: Unpack[AskOptions]
    ) -> Generator[Chunk]:
        """Yield the run's chunks. Closing the generator stops the run and stores its text."""
        trigger = partial(store_message, self, text, output_type, **options)
        return iterate_sync(stream_run(trigger, is_streaming=True, is_sync=True))

    def astream_ask(
        self, text: str, *, output_type: Any = None, **options: Unpack[AskOptions]
    ) -> AsyncGenerator[Chunk]:
        trigger = partial(store_message, self, text, output_type, **options)
        return stream_run(trigger, is_streaming=True, is_sync=False)

    def resume(
        self,
        wait: Wait,
        value: Any = None,
        cancelled: bool = False,
        **options: Unpack[ResumeOptions],
    ) -> Any:
        """Answer `wait`. `value` is an option's value or True to approve; `data` fills inputs."""
        return get_answer(partial(store_response, self, wait, value, cancelled, **options))

    async def aresume(
        self,
        wait: Wait,
        value: Any = None,
        cancelled: bool = False,
        **options: Unpack[ResumeOptions],
    ) -> Any:
        return await aget_answer(partial(store_response, self, wait, value, cancelled, **options))
