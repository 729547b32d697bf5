"""Loads the agents that are listed in `DDDK["AGENTS"]`, which are those that browsers can use."""

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from dddk_django.conf import cache_until_setting_changed, get_config
from dddk_django.runs.interfaces import Agent, ChatAgent


def load_agent(alias: str, path: str) -> Agent:
    agent = import_string(path)
    if not isinstance(agent, Agent):
        raise ImproperlyConfigured(f"{path}, the agent {alias!r}, is {agent!r} and not an agent.")
    if isinstance(agent, ChatAgent) and agent.session is not None:
        raise ImproperlyConfigured(
            f"{path}, the agent {alias!r}, is built with session=, so every visitor would share"
            " one conversation."
        )
    return agent


@cache_until_setting_changed
def get_configured_agents() -> dict[str, Agent]:
    return {alias: load_agent(alias, path) for alias, path in get_config().agents.items()}


def get_agent_alias(agent: Agent) -> str:
    return next((alias for alias, other in get_configured_agents().items() if other is agent), "")
