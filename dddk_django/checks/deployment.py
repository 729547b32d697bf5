"""The checks that `check --deploy` adds."""

from collections.abc import Iterator
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.checks import CheckMessage, Warning
from django.utils.module_loading import import_string

from dddk_django.checks.aliases import is_embedding_alias
from dddk_django.conf import Config

PSYCOPG_POOL_SIZE = 4


def _is_local_host(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))


def _check_pool_sizes(config: Config) -> Iterator[CheckMessage]:
    databases: dict[str, Any] = settings.DATABASES
    for alias, database in databases.items():
        if pool := database.get("OPTIONS", {}).get("pool"):
            sizes = pool if isinstance(pool, dict) else {}
            size = sizes.get("max_size") or sizes.get("min_size", PSYCOPG_POOL_SIZE)
            if size <= config.tool_threads:
                yield Warning(
                    f"The pool of database {alias!r} has {size} connections, so that many slow"
                    " tools would block every conversation.",
                    f'Make its max_size larger than DDDK["TOOL_THREADS"] ({config.tool_threads}),'
                    " or lower that setting.",
                    id="dddk_django.W108",
                )


def check_deployment_settings(config: Config) -> Iterator[CheckMessage]:
    for alias, llm_config in config.llm.items():
        url = urlsplit(llm_config.base_url or "")
        if url.scheme == "http" and not _is_local_host(url.hostname or ""):
            yield Warning(
                f"The model alias {alias!r} sends conversations and its key unencrypted.",
                "Use an https:// BASE_URL.",
                id="dddk_django.W101",
            )
        has_prices = llm_config.prices and llm_config.prices.output is not None
        if not has_prices and not is_embedding_alias(config, alias):
            yield Warning(
                f"The model alias {alias!r} has no PRICES for INPUT and OUTPUT, so the dashboard"
                " cannot show its cost.",
                'Add "PRICES": {"INPUT": ..., "OUTPUT": ...}, per million tokens.',
                id="dddk_django.W102",
            )
    layer = getattr(settings, "CHANNEL_LAYERS", {}).get("default", {}).get("BACKEND", "")
    if layer.endswith("InMemoryChannelLayer"):
        yield Warning(
            "The in-memory channel layer reaches no other process, which must then poll.",
            'With several processes use "channels_redis.pubsub.RedisPubSubChannelLayer".',
            id="dddk_django.W103",
        )
    elif layer:
        try:
            import_string(layer)
        except ImportError:
            yield Warning(
                f"The channel layer {layer} cannot be imported, so updates arrive only by polling.",
                "Install it: pip install 'dddk_django[redis]'.",
                id="dddk_django.W107",
            )
    yield from _check_pool_sizes(config)
    if settings.SESSION_ENGINE.endswith("signed_cookies"):
        yield Warning(
            "A signed-cookie session cannot be revoked, so a copy of one keeps its chat.",
            "Use a database or cached_db SESSION_ENGINE.",
            id="dddk_django.W104",
        )
    cache_backend = settings.CACHES.get(settings.SESSION_CACHE_ALIAS, {}).get("BACKEND", "")
    if ".cache" in settings.SESSION_ENGINE and cache_backend.endswith("LocMemCache"):
        yield Warning(
            "Sessions are cached in each process's memory, so one does not see another's sign-out.",
            "Use a shared cache, or the database SESSION_ENGINE.",
            id="dddk_django.W105",
        )
    if config.agents and config.retention_days is None:
        yield Warning(
            "Conversations, which may hold personal data, are kept indefinitely.",
            'Set DDDK["RETENTION_DAYS"] and run manage.py dddk_maintain daily.',
            id="dddk_django.W106",
        )
