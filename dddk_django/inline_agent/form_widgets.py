"""Form widgets and an admin mixin that enable an `InlineAgent` on a field."""

from typing import Any

from django import forms
from django.core.exceptions import ImproperlyConfigured
from django.db import models
from django.http import HttpRequest
from django.utils.safestring import SafeString

from dddk_django.conf import get_config
from dddk_django.inline_agent.agent import InlineAgent
from dddk_django.inline_agent.handlers import MAX_INSTRUCTION_LENGTH
from dddk_django.runs.agent_registry import get_configured_agents
from dddk_django.templating import render_to_string
from dddk_django.widget.assets import get_bundle
from dddk_django.widget.ticket import Ticket
from dddk_django.widget.transport_choice import get_first_transport

AGENT_ATTRIBUTE = "data-dddk-edit"


def get_inline_agents() -> dict[str, InlineAgent]:
    agents = get_configured_agents()
    return {alias: agent for alias, agent in agents.items() if isinstance(agent, InlineAgent)}


def _resolve_agent(alias: str | None) -> tuple[str, InlineAgent]:
    """Return the alias and the agent. An empty `alias` selects the first `InlineAgent`."""
    agents = get_inline_agents()
    if (alias := alias or next(iter(agents), "")) not in agents:
        expected = f"the InlineAgent {alias!r}" if alias else "an InlineAgent"
        raise ImproperlyConfigured(
            f'Editing needs {expected} in DDDK["AGENTS"], which has: {", ".join(agents) or "none"}.'
        )
    return alias, agents[alias]


def render_editor(alias: str | None, nonce: str = "") -> SafeString:
    """Return the editor's HTML, which is the same for all visitors and loads one small script."""
    (alias, agent), bundle = _resolve_agent(alias), get_bundle()
    context = {
        "alias": alias,
        "ticket": Ticket.from_active_locale(alias, alias).to_signed_string(),
        "transport": get_first_transport(),
        "actions": agent.actions.values(),
        "instruction_length": agent.allows_custom_action and MAX_INSTRUCTION_LENGTH,
        "frame_size": get_config().limits.frame_size,
        "script": bundle.get_url("inline.js"),
        "styles": bundle.get_stylesheet_urls("launcher.css", "panel.css", "inline.css"),
        "nonce": nonce,
    }
    return render_to_string("dddk_django/inline/editor.html", context)


class _EditableWidget(forms.Widget):
    def __init__(self, attrs: dict[str, Any] | None = None, *, agent: str = "") -> None:
        super().__init__({AGENT_ATTRIBUTE: agent, **(attrs or {})})

    @property
    def media(self) -> forms.Media:
        return forms.Media(js=[render_editor(self.attrs[AGENT_ATTRIBUTE])])


class InlineAgentInput(_EditableWidget, forms.TextInput):
    media = _EditableWidget.media


class InlineAgentTextarea(_EditableWidget, forms.Textarea):
    media = _EditableWidget.media


class InlineAgentMixin:
    """Enables editing in a `ModelAdmin` or `InlineModelAdmin` for users who may use the agent."""

    inline_agent = ""
    """The agent's alias. The default is the first `InlineAgent`."""
    inline_agent_fields: list[str] | tuple[str, ...] | None = None
    """None selects every plain text field, which excludes slugs, URLs, choices and JSON."""

    @property
    def media(self) -> forms.Media:
        editor = forms.Media(js=[render_editor(self.inline_agent)])
        return super().media + editor  # type: ignore[misc, no-any-return]

    def formfield_for_dbfield(
        self, db_field: models.Field[Any, Any], request: HttpRequest, **kwargs: Any
    ) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)  # type: ignore[misc]
        if self.inline_agent_fields is None:
            is_editable = type(field) is forms.CharField
        else:
            is_editable = field is not None and db_field.name in self.inline_agent_fields
        alias, agent = _resolve_agent(self.inline_agent)
        if is_editable and agent.is_accessible_to(request.user):
            field.widget.attrs[AGENT_ATTRIBUTE] = alias
        return field
