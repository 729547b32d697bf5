"""A support widget for Django whose AI agent calls your tools and shows your real data."""

# Django imports this package before models can load, so each name is imported on first use.
lazy from dddk_django.agents.task import TaskAgent
lazy from dddk_django.analytics.recording import track
lazy from dddk_django.context import AgentContext
lazy from dddk_django.conversations.user_export import export_user_data
lazy from dddk_django.errors import (
    DddkError,
    InputRequired,
    InvalidAnswer,
    InvalidOutput,
    LLMError,
    LLMTimeout,
    SessionBusy,
    SurfaceError,
    ToolError,
)
lazy from dddk_django.inline_agent.actions import InlineAction
lazy from dddk_django.inline_agent.agent import InlineAgent
lazy from dddk_django.inline_agent.form_widgets import (
    InlineAgentInput,
    InlineAgentMixin,
    InlineAgentTextarea,
)
lazy from dddk_django.llm import AnthropicProvider, OpenAIProvider
lazy from dddk_django.models import AgentSession, IntentEvent, Wait, visitor_id
lazy from dddk_django.pieces import ModelPiece, Piece, PieceCatalog, Surface
lazy from dddk_django.runs.waits.form import present_form
lazy from dddk_django.runs.waits.visitor_question import ask_visitor
lazy from dddk_django.support.escalation import escalate_to_human
lazy from dddk_django.tools import Tool, tool
lazy from dddk_django.web_agent.agent import WebAgent

__all__ = [
    "AgentContext",
    "AgentSession",
    "AnthropicProvider",
    "DddkError",
    "InlineAction",
    "InlineAgent",
    "InlineAgentInput",
    "InlineAgentMixin",
    "InlineAgentTextarea",
    "InputRequired",
    "IntentEvent",
    "InvalidAnswer",
    "InvalidOutput",
    "LLMError",
    "LLMTimeout",
    "ModelPiece",
    "OpenAIProvider",
    "Piece",
    "PieceCatalog",
    "SessionBusy",
    "Surface",
    "SurfaceError",
    "TaskAgent",
    "Tool",
    "ToolError",
    "Wait",
    "WebAgent",
    "ask_visitor",
    "escalate_to_human",
    "export_user_data",
    "present_form",
    "tool",
    "track",
    "visitor_id",
]
