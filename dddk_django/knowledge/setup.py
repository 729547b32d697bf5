"""Connects the index's signal receivers, and loads nothing unless a knowledge base is listed."""

from typing import Any

from django.conf import settings
from django.core.signals import setting_changed

lazy from dddk_django.knowledge.receivers import connect_receivers, disconnect_receivers

_is_connected = False


def install_knowledge() -> None:
    _update_receivers(is_startup=True)
    setting_changed.connect(_update_receivers)


def _update_receivers(is_startup: bool = False, **kwargs: Any) -> None:
    global _is_connected
    config = getattr(settings, "DDDK", None)  # Not parsed, because it may be invalid.
    if isinstance(config, dict) and config.get("KNOWLEDGE"):
        connect_receivers(is_startup=is_startup)
        _is_connected = True
    elif _is_connected:
        disconnect_receivers()
        _is_connected = False
