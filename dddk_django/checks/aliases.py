"""Checks of the keys of an `LLM` alias that its provider does not receive."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured

from dddk_django.conf import Config
from dddk_django.llm.wire.dialect import OLLAMA_PORT_SUFFIX
lazy from dddk_django.knowledge.base import load_knowledge_base


def is_embedding_alias(config: Config, alias: str) -> bool:
    for path in config.knowledge.values():
        with suppress(ImportError, ImproperlyConfigured):  # `check_knowledge` reports it.
            if load_knowledge_base(path).embeddings == alias:
                return True
    # A knowledge base that is used only from Python is not in the settings.
    return "embed" in f"{alias} {config.llm[alias].model}".lower()


def check_alias(config: Config, alias: str, setting: str) -> Iterator[CheckMessage]:
    entry = config.llm[alias]
    other_aliases = [name for name in config.llm if name != alias]
    if entry.fallback is not None and entry.fallback not in other_aliases:
        yield Error(
            f'{setting}["FALLBACK"] is {entry.fallback!r}, which is not another alias.',
            f"The other aliases are: {', '.join(other_aliases) or 'none'}.",
            id="dddk_django.E003",
        )
    is_ollama = urlsplit(entry.base_url or "").netloc.endswith(OLLAMA_PORT_SUFFIX)
    if is_ollama and not entry.context_tokens and not is_embedding_alias(config, alias):
        yield Warning(
            f"{setting}: Ollama drops the oldest messages of a long request without an error.",
            'Set "CONTEXT_TOKENS" to the server\'s OLLAMA_CONTEXT_LENGTH, which may be only 4096.',
            id="dddk_django.W002",
        )
