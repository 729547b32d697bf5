"""Model providers."""

from dddk_django.llm.base import (
    AssistantMessage,
    CallDelta,
    FilePart,
    KeepAlive,
    Message,
    ModelEvent,
    ModelRequest,
    Provider,
    Reply,
    TextDelta,
    Thinking,
    ToolCall,
    ToolMessage,
    ToolSpec,
    Usage,
    UserMessage,
)
from dddk_django.llm.openai.provider import OpenAIProvider
from dddk_django.llm.registry import cost, get_context_tokens, override_provider, provider_for
lazy from dddk_django.llm.anthropic.provider import AnthropicProvider

__all__ = [
    "AnthropicProvider",
    "AssistantMessage",
    "CallDelta",
    "FilePart",
    "KeepAlive",
    "Message",
    "ModelEvent",
    "ModelRequest",
    "OpenAIProvider",
    "Provider",
    "Reply",
    "TextDelta",
    "Thinking",
    "ToolCall",
    "ToolMessage",
    "ToolSpec",
    "Usage",
    "UserMessage",
    "cost",
    "get_context_tokens",
    "override_provider",
    "provider_for",
]
