"""Checks of `DDDK["KNOWLEDGE"]` and of the agents that use it."""

from collections.abc import Iterator

from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured

from dddk_django.conf import Config
from dddk_django.runs.agent_registry import load_agent
lazy from dddk_django.knowledge.base import load_knowledge_base


def check_knowledge(config: Config) -> Iterator[CheckMessage]:
    for alias, path in config.knowledge.items():
        setting = f'DDDK["KNOWLEDGE"]["{alias}"]'
        try:
            knowledge_base = load_knowledge_base(path)
        except (ImportError, ImproperlyConfigured) as error:
            hint = "Give the dotted path of a KnowledgeBase, in a module that can be imported."
            message = f"{setting} is {path!r}, which cannot be used: {error}"
            yield Error(message, hint, id="dddk_django.E002")
            continue
        if (name := knowledge_base.embeddings) and name not in config.llm:
            message = f"{setting} uses the model alias {name!r}, which is not configured."
            hint = f'Add "{name}": {{"MODEL": "<an embedding model>"}} to DDDK["LLM"].'
            yield Error(message, hint, id="dddk_django.E003")
        for source in knowledge_base.sources.values():
            for problem in source.find_problems():
                hint = "Correct the source's arguments."
                yield Warning(f"{setting}: {problem}", hint, id="dddk_django.W030")
    for alias, path in config.agents.items():
        try:
            name = getattr(load_agent(alias, path), "knowledge", None)
        except ImportError, ImproperlyConfigured:
            continue  # `check_agents` reports it.
        if name and name not in config.knowledge:
            yield Error(
                f'DDDK["AGENTS"]["{alias}"] uses the knowledge base {name!r}, which is not listed.',
                f'Add "KNOWLEDGE": {{"{name}": "<the dotted path of a KnowledgeBase>"}} to DDDK.',
                id="dddk_django.E030",
            )
