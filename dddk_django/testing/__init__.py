"""Test an agent with no network and no key: only the model is replaced."""

from dddk_django.testing.conversation import Conversation, Exchange
from dddk_django.testing.model import Gate, ScriptedModel

__all__ = ["Conversation", "Exchange", "Gate", "ScriptedModel"]
