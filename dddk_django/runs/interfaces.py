"""The types that the agent loop shares with agents and with the code that starts a run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from django.http import HttpRequest
from django.utils.translation import gettext as _

from dddk_django.concurrency.executors import Executors
from dddk_django.context import AgentContext
from dddk_django.conversations.log import SessionChange
from dddk_django.conversations.questions import Question
from dddk_django.errors import Refused
from dddk_django.host.middleware import get_current_request
from dddk_django.host.owner import call_as_owner
from dddk_django.llm import CallDelta, ModelRequest, Provider, Reply, TextDelta, ToolCall
from dddk_django.models import AgentSession
from dddk_django.runs.history.steps import ModelStep, TurnRecord
from dddk_django.runs.output import OutputParser
from dddk_django.runs.progress import RunProgress
from dddk_django.tools import ToolResult, ToolSet

type DeltaHandler = Callable[[TextDelta | CallDelta], None]
type StepFinalizer = Callable[[ModelStep, ToolResult | None], Callable[[SessionChange], None]]
step_finalizers: dict[str, StepFinalizer] = {}
"""Functions that end a step which no model requested. The palette registers "command"."""


class Agent(ABC):
    """An object that `DDDK["AGENTS"]` can list and that a `ModelCall` can run for."""

    system_prompt: str | Callable[[AgentContext], Any]
    llm: str | Provider
    llm_timeout: float
    locale: str | None

    @abstractmethod
    def is_accessible_to(self, user: Any) -> bool: ...


class ChatAgent(Agent):
    """An agent that has sessions and tools, and runs in the agent loop."""

    enable_subtitle: bool
    grounding: Any = None
    """A `KnowledgeGrounding`, if the agent has a knowledge base."""
    session: AgentSession | None

    @property
    @abstractmethod
    def protocol(self) -> AgentProtocol: ...

    @property
    def has_dynamic_tools(self) -> bool:
        """True if `get_available_tools` calls host code, so it must run on a tool thread."""
        return False

    @abstractmethod
    def get_available_tools(self, ctx: AgentContext, *, present: bool) -> ToolSet: ...


class Credentials(Protocol):
    """The request that a browser authenticated with."""

    def call_in_run[T](self, function: Callable[[], T], session: AgentSession, /) -> T:
        """Call `function` inside the host's middleware, or raise `AccessRevoked`."""

    def get_current_user(self) -> Any:
        """Return the user that the enclosing `call_in_run` has loaded."""


@dataclass(frozen=True, slots=True)
class Caller:
    agent: Agent
    user: Any
    locale: str
    present: bool = True
    """True if the caller can display a surface to a user."""
    page_url: str = ""
    page_title: str = ""
    tab: str = ""
    """The id of the browser tab that sent the request."""
    page: Any = None
    """The snapshot of that tab's page. It is never stored."""
    alias: str = ""
    credentials: Credentials | None = None
    """None for a caller of the Python API."""
    request: HttpRequest | None = None
    """The `request=` of the Python API."""
    acts_as_owner: bool = False
    """True if host code gets a request that is built from the session, as no visitor is present."""
    output_parser: OutputParser | None = None

    def call_in_request[T](self, function: Callable[[], T], session: AgentSession) -> T:
        """Call `function` in this caller's request. A nested call shares the enclosing request."""
        if self.credentials:
            return self.credentials.call_in_run(function, session)
        return call_as_owner(function, session) if self.acts_as_owner else function()

    def bind_executors(
        self, executors: Executors, get_session: Callable[[], AgentSession]
    ) -> Executors:
        """Return `executors` whose host code runs in this caller's request."""

        def call_in_request[T](function: Callable[[], T], /) -> T:
            return self.call_in_request(function, get_session())

        return replace(executors, scope=call_in_request) if self.uses_middleware else executors

    @property
    def uses_middleware(self) -> bool:
        return self.credentials is not None or self.acts_as_owner

    def get_request(self) -> HttpRequest | None:
        return get_current_request() if self.uses_middleware else self.request

    def build_context(self, session: AgentSession | None, call_id: str = "") -> AgentContext:
        return AgentContext(
            user=self.user,
            request=self.get_request(),
            agent_session=session,
            agent=self.agent,
            locale=self.agent.locale or self.locale,
            page_url=self.page_url,
            call_id=call_id,
        )

    def get_chat_agent(self) -> ChatAgent:
        """Return `agent`, or raise `Refused` if it cannot chat. Every run starts here."""
        if not isinstance(self.agent, ChatAgent):
            raise Refused(_("This chat is not available to you."))
        return self.agent

    def get_tools(
        self, session: AgentSession | None, names: Collection[str] | None = None
    ) -> ToolSet:
        """Return a snapshot of the tools, which later registrations and removals do not change."""
        ctx = self.build_context(session)
        tools = self.get_chat_agent().get_available_tools(ctx, present=self.present)
        if names is None:
            return tools
        return tools.replace_tools({name: tools[name] for name in names if name in tools})

    def get_static_tools(self) -> ToolSet | None:
        """Return the tools, or None if listing them calls host code, which may be slow."""
        return None if self.get_chat_agent().has_dynamic_tools else self.get_tools(None)


@dataclass(frozen=True, slots=True)
class AgentInvocation:
    """An agent with its tools in one run. A delegate also has the delegating call and a task."""

    agent: ChatAgent
    tools: ToolSet
    parent_call_id: str | None = None
    task: str = ""
    delegation_path: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class DelegationRequest:
    """A tool returns this to have `agent` do `task`. That agent's answer is the tool's result.

    The tool is called again each time the run resumes, so it must have no side effects.
    """

    agent: ChatAgent
    task: str


@dataclass(frozen=True, slots=True)
class PlannedStep:
    """The content of an ASSISTANT turn that is about to be stored."""

    text: str
    calls: Sequence[ToolCall] = ()
    data: dict[str, Any] = field(default_factory=dict)
    intents: Sequence[dict[str, Any]] = ()
    """The fields of events to record. Each payload gets the turn's number."""


@dataclass(frozen=True, slots=True)
class RunState:
    """`turns` is the history so far, and `steps` the replies of `invocation` since the prompt."""

    invocation: AgentInvocation
    caller: Caller
    turns: Sequence[TurnRecord]
    steps: Sequence[ModelStep]
    is_follow_up: bool = False


class AgentProtocol(Protocol):
    """Builds the model's requests and converts its replies to tool calls."""

    def get_prerequisite(self, state: RunState, /) -> Question | None:
        """Return a question that the browser must answer before the model is called."""
        return None

    def build_request(
        self, state: RunState, system_prompt: str, window: Sequence[TurnRecord], /
    ) -> ModelRequest:
        """`window` is the part of `state.turns` to send, as `select_window` returns it."""

    def create_delta_handler(self, state: RunState, progress: RunProgress, /) -> DeltaHandler:
        """Return the function that reports one streaming reply to `progress`."""

    def parse_reply(self, state: RunState, reply: Reply, /) -> PlannedStep: ...

    def prepare_question(
        self, state: RunState, call: ToolCall, question: Question, /
    ) -> Question | ToolResult:
        """Return the `question` to store, or the result of `call` if it cannot be asked."""
        return question

    def plan_next_step(self, state: RunState, /) -> PlannedStep | None:
        """Return the next step if it needs no model call."""
        return None

    def get_skip_reason(self, step: ModelStep, /) -> str | None:
        """Return the reason, for the model, why the pending calls of `step` must not run."""
        return None

    def get_final_answer(self, state: RunState, /) -> str | None:
        """Return the answer if the invocation has finished. Called when no call is pending."""
