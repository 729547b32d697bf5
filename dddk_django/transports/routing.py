"""The frame handlers of every feature, shared by all transports."""

from dddk_django.connections.chat_handlers import HANDLERS as CHAT_HANDLERS
from dddk_django.connections.choice_handlers import HANDLERS as CHOICE_HANDLERS
from dddk_django.connections.cookie_handlers import HANDLERS as COOKIE_HANDLERS
from dddk_django.connections.feedback_handlers import HANDLERS as FEEDBACK_HANDLERS
from dddk_django.connections.history_handlers import HANDLERS as HISTORY_HANDLERS
from dddk_django.inline_agent.handlers import HANDLERS as INLINE_AGENT_HANDLERS
from dddk_django.palette.handlers import HANDLERS as PALETTE_HANDLERS
from dddk_django.support.contact import HANDLERS as CONTACT_HANDLERS
from dddk_django.web_agent.handlers import HANDLERS as WEB_AGENT_HANDLERS

FRAME_HANDLERS = frozendict(
    {
        **CHAT_HANDLERS,
        **CHOICE_HANDLERS,
        **CONTACT_HANDLERS,
        **COOKIE_HANDLERS,
        **FEEDBACK_HANDLERS,
        **HISTORY_HANDLERS,
        **INLINE_AGENT_HANDLERS,
        **PALETTE_HANDLERS,
        **WEB_AGENT_HANDLERS,
    }
)
