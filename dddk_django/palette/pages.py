"""Lists the pages that the palette offers to a user."""

from collections.abc import Iterable
from typing import Any

from django.utils.module_loading import import_string

from dddk_django.conf import get_config
from dddk_django.context import AgentContext
from dddk_django.sitemap import Sitemap
from dddk_django.tools import Tool


def get_palette_pages(ctx: AgentContext, tools: Iterable[Tool]) -> dict[str, str]:
    """Return titles by path, from the setting or else the sitemaps of the agent and delegates."""
    setting = get_config().palette.sitemap
    sitemaps: list[Any] = [import_string(setting) if isinstance(setting, str) else setting]
    if setting is None:
        agents = [ctx.agent, *(getattr(tool, "delegate", None) for tool in tools)]
        sitemaps = [getattr(agent, "sitemap", {}) for agent in agents]
    return {
        entry.path_template: entry.description
        for source in sitemaps
        for entry in Sitemap(source(ctx) if callable(source) else source, ctx.user).entries
        if "<" not in entry.path_template  # A template with arguments is not a single page.
    }
