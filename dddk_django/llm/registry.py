"""Resolves an alias in `DDDK["LLM"]` to its provider and prices."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from dddk_django.conf import LLMConfig, cache_until_setting_changed, get_config
from dddk_django.llm.base import Provider, Usage

DEFAULT_BACKEND = "dddk_django.llm.OpenAIProvider"
MESSAGES_BACKEND = "dddk_django.llm.AnthropicProvider"
_override: Provider | None = None


@contextmanager
def override_provider(provider: Provider) -> Iterator[None]:
    """Make `provider_for` return `provider` for every argument, in every thread.

    The override is global because a run does not inherit its caller's context variables.
    """
    global _override
    previous, _override = _override, provider
    try:
        yield
    finally:
        _override = previous


def provider_for(llm: str | Provider) -> Provider:
    """Return the provider for `llm`, which is an alias in `DDDK["LLM"]` or a provider."""
    return _override or (_create_provider(llm) if isinstance(llm, str) else llm)


@cache_until_setting_changed
def _create_provider(alias: str) -> Provider:
    if (entry := get_config().llm.get(alias)) is None:
        aliases = ", ".join(get_config().llm) or "none"
        raise ImproperlyConfigured(f'DDDK["LLM"] has no alias {alias!r}. It has: {aliases}.')
    kwargs = entry.model_dump(include={"model", "base_url", "api_key", "api"}, exclude_none=True)
    backend = entry.backend or (MESSAGES_BACKEND if entry.api == "messages" else DEFAULT_BACKEND)
    provider: Provider = import_string(backend)(**kwargs, **entry.options)
    return provider


def get_context_tokens(llm: str | Provider) -> int | None:
    """Return the context window of `llm`, or None unless it is an alias with `CONTEXT_TOKENS`."""
    entry = _get_entry(llm)
    return entry.context_tokens if entry else None


def _get_entry(llm: str | Provider) -> LLMConfig | None:
    return get_config().llm.get(llm) if isinstance(llm, str) else None


def cost(llm: str | Provider, usage: Usage) -> Decimal | None:
    """Return the price of `usage`, or None unless `llm` is an alias that has `PRICES`."""
    entry = _get_entry(llm)
    if entry is None or (prices := entry.prices) is None:
        return None
    if prices.output is None:  # It is optional only for embeddings, which `W102` checks.
        return None
    cached_price = prices.input if prices.cached_input is None else prices.cached_input
    write_price = prices.input if prices.cache_write is None else prices.cache_write
    return (
        (usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens) * prices.input
        + usage.cache_write_tokens * write_price
        + usage.cached_tokens * cached_price
        + usage.output_tokens * prices.output
    ) / 1_000_000
