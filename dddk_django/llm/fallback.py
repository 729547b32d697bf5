"""The order in which to try an alias and its `FALLBACK` aliases."""

import time

from dddk_django.conf import cache_until_setting_changed, get_config
from dddk_django.dry_run import active_dry_run
from dddk_django.llm.base import Provider
from dddk_django.llm.registry import provider_for

COOLDOWN_SECONDS = 60
"""How long an alias that timed out is tried last, so that not every call waits for it."""


def get_fallback_chain(alias: str) -> list[str]:
    """Return `alias` and its fallbacks. The chain ends before an alias would repeat."""
    chain, entries = [alias], get_config().llm
    while (entry := entries.get(chain[-1])) and entry.fallback and entry.fallback not in chain:
        chain.append(entry.fallback)
    return chain


def get_candidates(llm: str | Provider) -> list[str | Provider]:
    """Return the models to try for `llm`, in order."""
    if not isinstance(llm, str) or len(chain := get_fallback_chain(llm)) == 1:
        return [llm]
    if active_dry_run.get():  # An evaluation must not credit an alias with its fallback's reply.
        return [llm]
    if provider_for(llm) is provider_for(chain[1]):  # `override_provider` is in effect.
        return [llm]
    now, deadlines = time.monotonic(), _get_cooldown_deadlines()
    return [*sorted(chain, key=lambda alias: deadlines.get(alias, 0) > now)]


def record_timeout(llm: str | Provider) -> None:
    if isinstance(llm, str):
        _get_cooldown_deadlines()[llm] = time.monotonic() + COOLDOWN_SECONDS


@cache_until_setting_changed
def _get_cooldown_deadlines() -> dict[str, float]:
    return {}
