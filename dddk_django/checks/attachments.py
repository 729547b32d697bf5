"""Checks `DDDK["ATTACHMENTS"]`."""

from collections.abc import Iterator

from django.conf import settings
from django.core.checks import CheckMessage, Error

from dddk_django.attachments.validation import match_types
from dddk_django.conf import Config


def check_attachments(config: Config) -> Iterator[CheckMessage]:
    if (alias := config.attachments.storage) and alias not in settings.STORAGES:
        yield Error(
            f'DDDK["ATTACHMENTS"]["STORAGE"] is {alias!r}, which is not in STORAGES.',
            f"Add it to STORAGES, or use one of: {', '.join(settings.STORAGES)}.",
            id="dddk_django.E050",
        )
    for pattern in config.attachments.types:
        if not match_types(pattern):
            yield Error(
                f'DDDK["ATTACHMENTS"]["TYPES"] has {pattern!r}, whose content cannot be checked.',
                f"Use image/*, or any of: {', '.join(match_types('*'))}.",
                id="dddk_django.E051",
            )
