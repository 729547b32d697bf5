"""Validation of the link and image URLs that a model supplies."""

import re
from collections.abc import Collection
from html import escape
from typing import Annotated

from django.http.request import validate_host
from django.utils.safestring import SafeString
from pydantic import AfterValidator, StringConstraints

from dddk_django.conf import get_config

type AllowedLinks = Collection[str] | None
"""The off-site URLs that may be links. None allows all, for text that the host wrote."""

# Browsers drop control characters and treat a backslash as a slash, so both are rejected.
_UNSAFE_CHARACTER = re.compile(r"[\x00-\x1f\x7f\\]|^\s")
_EXTERNAL_URL = re.compile(r"(?:https?:)?//", re.IGNORECASE)
_CONTACT_URL = re.compile(r"mailto:|tel:", re.IGNORECASE)
_RELATIVE_OR_CONTACT_URL = re.compile(r"mailto:|tel:|[^:/?#]*(?:[/?#]|$)", re.IGNORECASE)
# No query string: the request carries the visitor's cookies, so it must not reach a view.
_IMAGE_PATH = re.compile(r"/(?!/)[^?#;]*\.(?:avif|gif|jpe?g|png|svg|webp)", re.IGNORECASE)
_IMAGE_URL = re.compile(r"https?://([a-z0-9.-]+(?::[0-9]+)?)/", re.IGNORECASE | re.ASCII)


def is_external_url(url: str) -> bool:
    return bool(_EXTERNAL_URL.match(url) or _CONTACT_URL.match(url))


def build_link_attributes(url: str, allowed_links: AllowedLinks = None) -> SafeString | None:
    """Return the attributes of an `<a>` element for `url`, or None if it must not be a link."""
    if not url or _UNSAFE_CHARACTER.search(url):
        return None
    if allowed_links is not None and is_external_url(url) and url not in allowed_links:
        return None
    href = f'href="{escape(url)}"'
    if _EXTERNAL_URL.match(url):
        return SafeString(f'{href} target="_blank" rel="noopener noreferrer nofollow"')
    return SafeString(href) if _RELATIVE_OR_CONTACT_URL.match(url) else None


def _validate_link(url: str) -> str:
    if build_link_attributes(url) is None:
        raise ValueError("A link must be a path on this site or an http(s), mailto or tel URL")
    return url


def _validate_image(url: str) -> str:
    """Restrict the host: an image loads without a click, so `url` could leak the conversation."""
    hosts = get_config().image_hosts
    match = _IMAGE_URL.match(url)
    is_allowed = validate_host(match[1].lower(), hosts) if match else _IMAGE_PATH.fullmatch(url)
    if not is_allowed or _UNSAFE_CHARACTER.search(url):
        host_hint = f", or a URL on {', '.join(hosts)}" if hosts else ""
        raise ValueError(
            f"An image must be the path of an image file on this site, with no query{host_hint}"
        )
    return url


ImageSource = Annotated[str, StringConstraints(max_length=2_000), AfterValidator(_validate_image)]
LinkTarget = Annotated[str, StringConstraints(max_length=2_000), AfterValidator(_validate_link)]
