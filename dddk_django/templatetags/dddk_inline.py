"""`{% dddk_inline %}`, which attaches an `InlineAgent` to the page's `data-dddk-edit` fields."""

from typing import Any

from django import template

from dddk_django.inline_agent.form_widgets import get_inline_agents, render_editor
from dddk_django.templatetags.dddk import get_csp_nonce

register = template.Library()


@register.simple_tag(takes_context=True)
def dddk_inline(context: template.Context, *, agent: str | None = None, user: Any = None) -> str:
    """With `user`, render the first matching agent that the user may access, or nothing."""
    if user is None:
        return render_editor(agent, get_csp_nonce(context))
    for alias, inline_agent in get_inline_agents().items():
        if user and agent in (None, alias) and inline_agent.is_accessible_to(user):
            return render_editor(alias, get_csp_nonce(context))
    return ""
